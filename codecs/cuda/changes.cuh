/* Adds and element-wise operations, as core/table/cpu.c has them. */
#ifndef CODECS_CUDA_CHANGES_CUH
#define CODECS_CUDA_CHANGES_CUH

#include "codecs/cuda/chunk.cuh"

/* This block's part of a change: `count` of its chunk's `length` elements, after the first `skip`. */
struct part {
    float *value;
    unsigned length, skip, count;
    unsigned done; /* by the blocks before it */
    const float *operand;
    float scalar;

    DEVICE explicit part(const change_launch &launch)
    {
        unsigned start = blockIdx.x * CHUNK, before = 0, index = 0;
        for (; start >= launch.stretches[index].length; index++) {
            start -= (unsigned)divide_up(launch.stretches[index].length, CHUNK) * CHUNK;
            before += launch.stretches[index].count;
        }
        const launch_stretch stretch = launch.stretches[index];
        value = launch.values[index] + start;
        length = min((unsigned)CHUNK, stretch.length - start);
        skip = start == 0 ? stretch.skip : 0;
        unsigned within = start + skip - stretch.skip;
        count = min(length - skip, stretch.count - within);
        done = before + within;
        operand = launch.operand ? launch.operand + done : nullptr;
        scalar = launch.scalar;
    }

    DEVICE float operand_at(unsigned i) const
    {
        return operand ? operand[i] : scalar;
    }
};

/* An add reads `value` only for a delta so large that it might overflow. */
DEVICE chunk_unfit first_unfit(const change_launch &launch, const part &part)
{
    block_team team;
    uint32_t most = 0;
    if (launch.is_add) {
#pragma unroll 16
        EACH_SHARE (i, team, part.count)
            most = larger_magnitude(most, part.operand[i]);
    }
    unsigned from_end = 0;
    if (!launch.is_add || !(float_of_bits(most) < HARMLESS_ADDEND)) {
#pragma unroll 4
        EACH_SHARE (i, team, part.count) {
            float y = part.operand_at(i);
            bool fits = isfinite(y) && isfinite(operate(launch.operation, part.value[part.skip + i], y));
            from_end = max(from_end, fits ? 0 : part.count - i);
        }
    }
    unsigned at = part.count - team.largest(from_end).all;
    if (at == part.count)
        return {launch.count, 0};
    return {part.done + at, part.operand_at(at)};
}

/* The staged `common` holds first the operands and then the results. Another add may have come since the
 * check, so they saturate. */
DEVICE chunk_effect make_change(const change_launch &launch, const part &part)
{
    block_team team;
    bool whole = part.operand && part.count == part.length;
    staged &chunk = stage(part.value, whole ? part.operand : nullptr, part.length);
    float *old = chunk.value + part.skip, *fresh = chunk.common + part.skip;
    if (!whole) {
        EACH_SHARE (i, team, part.length)
            chunk.common[i] = i - part.skip < part.count ? part.operand_at(i - part.skip) : chunk.value[i];
    }
    double moved = launch.is_add ? norm_between(fresh, nullptr, part.count) : 0;
    team.sync();
    EACH_SHARE (i, team, part.count)
        fresh[i] = saturated(operate(launch.operation, old[i], fresh[i]));
    if (!launch.is_add)
        moved = norm_between(fresh, old, part.count);
    double norm = norm_between(chunk.common, nullptr, part.length);

    move_floats(part.value + part.skip, fresh, part.count);
    if (launch.out)
        move_floats(launch.out + part.done, fresh, part.count);
    return {moved, norm};
}

#endif
