/* The processor as a device. It works a chunk at a time, which its caches hold, and it has no use for batches
 * of pieces: pieces.c gives them to the codecs one by one. */
#include <stdlib.h>

#include "base/floats.h"
#include "codecs/kernels/element.h"
#include "codecs/norm.h"
#include "core/table/device.h"

struct cpu {
    struct device device;
    const struct kernels *kernels;
};

static struct cpu *cpu_of(struct device *device)
{
    return (struct cpu *)device;
}

static int cpu_open(struct device **out, const struct kernels *kernels, const struct options *options,
                    struct error *error)
{
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu || (options->spill[0] && !(cpu->device.spill = spill_new(options->spill)))) {
        free(cpu);
        return FAIL_NO_MEMORY(error);
    }
    cpu->device.kind = &device_cpu;
    cpu->device.number = -1;
    cpu->kernels = kernels;
    text_format(cpu->device.name, sizeof cpu->device.name, "%s", kernels->name);
    *out = &cpu->device;
    return ST_OK;
}

static void cpu_close(struct device *device)
{
    spill_free(device->spill);
    free(device);
}

static int cpu_new_array(struct device *device, size_t count, bool may_move, float **out, struct error *error)
{
    (void)may_move;
    if (device->spill)
        return spill_new_array(device->spill, count, out, error);
    *out = floats_new(count);
    return *out ? ST_OK : FAIL(error, ST_ENOMEM, "out of memory for a table of %zu elements", count);
}

static void cpu_free_array(struct device *device, float *array, size_t count)
{
    (void)count;
    if (device->spill)
        spill_free_array(device->spill, array);
    else
        floats_free(array);
}

static float *cpu_fetch(struct device *device, float *array, size_t count, float *room)
{
    (void)device, (void)count, (void)room;
    return array;
}

static void cpu_store(struct device *device, float *array, size_t count, const float *from)
{
    (void)device;
    if (array != from)
        memcpy(array, from, count * sizeof *array);
}

static void cpu_copy(struct device *device, float *to, const float *from, size_t count)
{
    if (memcmp(to, from, count * sizeof *to) != 0) /* pages that have never been written stay so */
        cpu_store(device, to, count, from);
}

static void cpu_measure(struct device *device, const float *value, const float *common, size_t count,
                        double *norms)
{
    const struct kernels *kernels = cpu_of(device)->kernels;
    *norms = common ? norm_owed(kernels, value, common, count) : norm_of(kernels, value, count);
}

static int cpu_admit(struct device *device, const struct change *change, size_t count, struct error *error)
{
    (void)device, (void)change, (void)count;
    return FAIL(error, ST_EINVAL, "arrays in a GPU's memory need a table with device=cuda");
}

/* Inlined for each operation, so that its loops vectorise. */
static inline __attribute__((always_inline)) void
compute_as(st_operation operation, float *restrict out, const float *x, const struct change *change, size_t n)
{
    const float *operand = change->operand, scalar = change->scalar;
    for (size_t i = 0; operand && i < n; i++)
        out[i] = operate(operation, x[i], operand[i]);
    for (size_t i = 0; !operand && i < n; i++)
        out[i] = operate(operation, x[i], scalar);
}

static void compute(float *restrict out, struct stretch stretch, const struct change *change)
{
    const float *x = stretch.value + stretch.skip;
    if (change->kind == CHANGE_ADD || change->operation == ST_ADD)
        compute_as(ST_ADD, out, x, change, stretch.count);
    else if (change->operation == ST_SUBTRACT)
        compute_as(ST_SUBTRACT, out, x, change, stretch.count);
    else if (change->operation == ST_MULTIPLY)
        compute_as(ST_MULTIPLY, out, x, change, stretch.count);
    else
        compute_as(ST_DIVIDE, out, x, change, stretch.count);
}

static struct unfit cpu_check(struct device *device, const struct stretches *stretches,
                              const struct change *change)
{
    struct stretch stretch = stretches->each[0];
    const struct kernels *kernels = cpu_of(device)->kernels;
    float peak = change->operand ? kernels->peak(change->operand, stretch.count) : fabsf(change->scalar);
    if (change->kind == CHANGE_ADD && peak < HARMLESS_ADDEND)
        return (struct unfit){.at = stretch.count};

    float results[CHUNK];
    guard_lock(&device->guard, stretch.chunk);
    compute(results, stretch, change);
    guard_unlock(&device->guard, stretch.chunk);
    bool all_fit = isfinite(peak) && isfinite(kernels->peak(results, stretch.count));
    for (size_t i = 0; !all_fit && i < stretch.count; i++) {
        float operand = change->operand ? change->operand[i] : change->scalar;
        if (!isfinite(operand) || !isfinite(results[i]))
            return (struct unfit){i, operand};
    }
    return (struct unfit){.at = stretch.count};
}

/* Another add may have come between the check and either of these two, so they saturate. */

static struct effect add(const struct kernels *kernels, struct stretch stretch, const float *delta)
{
    struct added added = kernels->add(stretch.value + stretch.skip, delta, stretch.count);
    if (!isfinite(added.delta))
        saturate(stretch.value + stretch.skip, stretch.count);
    double moved = norm_of_energy(added.delta);
    double norm = stretch.count == stretch.length ? norm_of_energy(added.value) : INFINITY;
    return (struct effect){isfinite(moved) ? moved : norm_of(kernels, delta, stretch.count),
                           isfinite(norm) ? norm : norm_of(kernels, stretch.value, stretch.length)};
}

static struct effect apply(const struct kernels *kernels, struct stretch stretch, const struct change *change)
{
    float results[CHUNK];
    compute(results, stretch, change);
    saturate(results, stretch.count);
    double moved = norm_owed(kernels, results, stretch.value + stretch.skip, stretch.count);
    if (moved == 0) /* pages that have never been written stay so */
        return (struct effect){0};
    memcpy(stretch.value + stretch.skip, results, stretch.count * sizeof *results);
    return (struct effect){moved, norm_of(kernels, stretch.value, stretch.length)};
}

static const float *cpu_gather(struct device *device, const struct stretches *stretches)
{
    (void)device;
    return stretches->each[0].value + stretches->each[0].skip;
}

static void cpu_change(struct device *device, const struct stretches *stretches, const struct change *change,
                       struct effect *effects)
{
    struct stretch stretch = stretches->each[0];
    if (change->kind == CHANGE_ADD)
        *effects = add(cpu_of(device)->kernels, stretch, change->operand);
    if (change->kind == CHANGE_APPLY)
        *effects = apply(cpu_of(device)->kernels, stretch, change);
    if (change->out)
        memcpy(change->out, stretch.value + stretch.skip, stretch.count * sizeof *change->out);
}

static bool add_fits(const struct kernels *kernels, const float *value, const float *delta, size_t count)
{
    bool is_harmless = kernels->peak(delta, count) < HARMLESS_ADDEND, fits = true;
    for (size_t i = 0; !is_harmless && i < count; i++)
        fits &= isfinite(value[i] + delta[i]) != 0;
    return fits;
}

static void run_pass(struct train_job job, enum train_pass pass, float *exchanged)
{
    job.pass = pass;
    job.exchanged = exchanged;
    train_on_host(&job);
}

static int cpu_turn(struct device *device, const struct turn_task *task, size_t count, size_t chunks,
                    struct effect *effect, struct error *error)
{
    (void)count, (void)chunks, (void)error;
    const struct kernels *kernels = cpu_of(device)->kernels;
    const struct train_job *job = &task->turn.job;
    _Alignas(64) float delta[CHUNK];
    *effect = (struct effect){0};
    if (task->turn.checks)
        run_pass(*job, TRAIN_CHECK, NULL);
    if (task->turn.adds) {
        if (plan_reads_replica(*job))
            memcpy(delta, task->value, job->count * sizeof *delta);
        run_pass(*job, TRAIN_PLAN, delta);
        if (!add_fits(kernels, task->value, delta, job->count)) {
            *job->unfit = 1;
            return ST_OK;
        }
        *effect =
            add(kernels, (struct stretch){task->value, .length = job->count, .count = job->count}, delta);
    }
    if (task->turn.commits)
        run_pass(*job, TRAIN_COMMIT, task->turn.adds && !job->rule.follows ? delta : task->value);
    if (task->turn.resets)
        run_pass(*job, TRAIN_RESET, task->value);
    return ST_OK;
}

const struct device_kind device_cpu = {
    .stretch_chunks = 1,
    .in_host_memory = true,
    .open = cpu_open,
    .close = cpu_close,
    .new_array = cpu_new_array,
    .free_array = cpu_free_array,
    .fetch = cpu_fetch,
    .store = cpu_store,
    .copy = cpu_copy,
    .measure = cpu_measure,
    .admit = cpu_admit,
    .check = cpu_check,
    .change = cpu_change,
    .gather = cpu_gather,
    .turn = cpu_turn,
};
