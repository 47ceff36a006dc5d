/* The entry points of the CUDA kernels. core/table/cuda/ finds them by name. */
#include "codecs/cuda/auto.cuh"
#include "codecs/cuda/blocks.cuh"
#include "codecs/cuda/changes.cuh"
#include "codecs/cuda/topk.cuh"
#include "codecs/cuda/turns.cuh"

/* Shared memory lets five blocks onto a multiprocessor at most, so registers should too. */
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 5)

DEVICE written encode(staged &chunk, const piece_job &job, uint8_t *out)
{
    if (job.method == METHOD_BLOCKS)
        return send_blocks(chunk, job, out);
    if (job.method == METHOD_RAW)
        return send_raw(chunk, job.count, out);
    if (job.method == METHOD_FP16 || job.method == METHOD_BF16)
        return send_halves(chunk, job.count, job.method, out);
    magnitudes owed(chunk, job.count);
    if (job.method == METHOD_AUTO && !job.plan.lossless) {
        float peak = owed.peak();
        if (auto_takes(peak))
            return send_auto(chunk, job.count, owed, peak, job.plan, out);
    }
    return send_topk(chunk, job.count, owed, job.method == METHOD_TOPK ? job.number : 0, out);
}

KERNEL st_send(send_launch launch)
{
    const piece_job job = launch.jobs[blockIdx.x];
    piece_slot &slot = launch.slots[blockIdx.x];
    float *common = launch.common + job.offset;
    staged &chunk = stage(launch.value + job.offset, common, job.count);
    written sent = encode(chunk, job, slot.bytes);
    float overshoot = 0;
    if (sent.size > 0) {
        if (!isfinite(sent.left))
            saturate_staged(chunk.common, job.count);
        if (job.measures_overshoot && sent.method != METHOD_RAW)
            overshoot = block_team().peak(job.count, [&](unsigned i) {
                return overshoot_at(common[i], chunk.common[i], chunk.value[i]);
            });
        move_floats(common, chunk.common, job.count);
    }
    bool settled = sent.left == 0 && peak_owed(block_team(), chunk, 0, job.count) == 0;
    if (threadIdx.x == 0) {
        slot.size = sent.size;
        slot.method = (uint16_t)sent.method;
        slot.settled = settled;
        slot.left = sent.size > 0 ? sent.left : INFINITY;
        slot.overshoot = overshoot;
    }
}

/* The formats write single bytes, which would crawl over PCIe. So they write to device memory, and this
 * carries what they used to the host in whole lines. */
KERNEL st_deliver(deliver_launch launch)
{
    const piece_slot *from = &launch.from[blockIdx.x];
    unsigned size = (unsigned)offsetof(piece_slot, bytes) + from->size;
    EACH_SHARE (i, block_team(), divide_up(size, sizeof(uint4)))
        reinterpret_cast<uint4 *>(&launch.to[blockIdx.x])[i] = reinterpret_cast<const uint4 *>(from)[i];
}

DEVICE float decode(staged &chunk, const piece_job &job, const uint8_t *in)
{
    if (job.method == METHOD_BLOCKS)
        return receive_blocks(chunk, job, in);
    if (job.method == METHOD_TOPK)
        return receive_topk(chunk, in, in + job.size);
    if (job.method == METHOD_AUTO)
        return receive_auto(chunk, job.count, in, in + job.size);
    return receive_floats(chunk, job.count, job.method, in);
}

KERNEL st_receive(receive_launch launch)
{
    const piece_job job = launch.jobs[blockIdx.x];
    float *value = launch.value + job.offset, *common = launch.common + job.offset;
    staged &chunk = stage(value, common, job.count);
    float energy = decode(chunk, job, launch.bytes + job.at);
    __syncthreads();
    if (!isfinite(energy)) {
        saturate_staged(chunk.value, job.count);
        saturate_staged(chunk.common, job.count);
    }
    move_floats(value, chunk.value, job.count);
    move_floats(common, chunk.common, job.count);
    if (threadIdx.x == 0)
        launch.energies[blockIdx.x] = energy;
}

KERNEL st_measure(measure_launch launch)
{
    unsigned at = blockIdx.x * CHUNK, n = min((unsigned)CHUNK, launch.count - at);
    staged &chunk = stage(launch.value + at, launch.common ? launch.common + at : nullptr, n);
    double norm = norm_between(chunk.value, launch.common ? chunk.common : nullptr, n);
    if (threadIdx.x == 0)
        launch.norms[blockIdx.x] = norm;
}

KERNEL st_check(const __grid_constant__ change_launch launch)
{
    chunk_unfit unfit = first_unfit(launch, part(launch));
    if (threadIdx.x == 0)
        static_cast<chunk_unfit *>(launch.results)[blockIdx.x] = unfit;
}

KERNEL st_change(const __grid_constant__ change_launch launch)
{
    chunk_effect effect = make_change(launch, part(launch));
    if (threadIdx.x == 0)
        static_cast<chunk_effect *>(launch.results)[blockIdx.x] = effect;
}

KERNEL st_train(train_job job)
{
    size_t first = (size_t)blockIdx.x * CHUNK;
    EACH_SHARE (i, block_team(), min_size(CHUNK, job.count - first))
        train_element(job, first + i);
}

KERNEL st_turn(turn_launch launch)
{
    chunk_effect effect = take_turn(job_of_block(launch));
    if (threadIdx.x == 0)
        launch.effects[blockIdx.x] = effect;
}
