/* Adds, operations, copies and norms on the GPU. Operands in the host's memory go through pinned staging. */
#include "codecs/kernels/element.h"
#include "core/table/cuda/gpu.h"

void gpu_measure(struct device *device, const float *value, const float *common, size_t count, double *norms)
{
    struct gpu *gpu = gpu_of(device);
    size_t chunks = divide_up(count, CHUNK);
    if (gpu_measure_mirrored(gpu, value, common, count, norms))
        return;
    CUstreamCaptureMode mode = gpu_enter(gpu);
    struct measure_launch launch = {gpu_place(gpu, value), gpu_place(gpu, common), gpu->results,
                                    (uint32_t)count};
    gpu_launch(gpu, KERNEL_MEASURE, chunks, &launch);
    bool good = gpu_finish(gpu);
    for (size_t i = 0; i < chunks; i++)
        norms[i] = good ? launch.norms[i] : 0;
    gpu_leave(gpu, mode);
}

/* A kernel that meets a bad pointer ends all use of the GPU in the process, so they are vetted first. */
static int validate_array(struct gpu *gpu, const float *array, size_t count, const char *name,
                          struct error *error)
{
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    if ((uintptr_t)array % sizeof(float) != 0)
        return FAIL(error, ST_EINVAL, "%s is not aligned as a float is", name);
    for (size_t end = 0; array && end < 2; end++) {
        unsigned type = 0;
        int ordinal = -1;
        CUdeviceptr address = address_of(array) + end * (count - 1) * sizeof(float);
        gpu->cu.cuPointerGetAttributes(COUNT_OF(questions), questions, (void *[]){&type, &ordinal}, address);
        if (type != CU_MEMORYTYPE_DEVICE)
            return FAIL(error, ST_EINVAL, "%s %s", name,
                        end ? "ends before its last element" : "is not in a GPU's memory");
        if (ordinal != gpu->device.number)
            return FAIL(error, ST_EINVAL, "%s is on GPU %d, and the table on GPU %d", name, ordinal,
                        gpu->device.number);
    }
    return ST_OK;
}

/* An add has to say whether it is refused, so it waits for the stream that makes its operand. It does so
 * here, without the lock, and the table's own stream is so never held up by the program's. */
static int await_stream(struct gpu *gpu, const struct change *change, struct error *error)
{
    CUcontext context = gpu->context;
    CUresult result = gpu->cu.cuStreamGetCtx(change->stream, &context);
    if (context != gpu->context)
        return FAIL(error, ST_EINVAL, "the stream is not one of GPU %d's", gpu->device.number);
    if (result == CUDA_SUCCESS && change->kind != CHANGE_NOTHING)
        result = gpu->cu.cuStreamSynchronize(change->stream);
    if (result != CUDA_SUCCESS)
        return FAIL(error, ST_EDEVICE, "cannot use the stream: %s", driver_words(&gpu->cu, result));
    return ST_OK;
}

int gpu_admit(struct device *device, const struct change *change, size_t count, struct error *error)
{
    struct gpu *gpu = gpu_of(device);
    if (device_status(device, error) || count == 0)
        return device_status(device, error);
    CUstreamCaptureMode mode = gpu_bind(gpu);
    bool failed = await_stream(gpu, change, error) ||
                  validate_array(gpu, change->operand, count,
                                 change->kind == CHANGE_ADD ? "delta" : "the operand", error) ||
                  validate_array(gpu, change->out, count, "out", error);
    gpu_unbind(gpu, mode);
    return failed ? error_code(error) : ST_OK;
}

_Static_assert((int)MAX_STRETCHES == (int)LAUNCH_STRETCHES, "a launch takes all that a device is given");

/* A host operand and its `out` share the staging, since a block reads its chunk before it writes. */
static struct change_launch prepare(struct gpu *gpu, const struct stretches *stretches,
                                    const struct change *change)
{
    struct change_launch launch = {.operand = change->operand,
                                   .out = change->out,
                                   .results = gpu->results,
                                   .count = (uint32_t)stretches->elements,
                                   .scalar = change->scalar,
                                   .operation = change->kind == CHANGE_ADD ? ST_ADD : change->operation,
                                   .is_add = change->kind == CHANGE_ADD};
    for (size_t i = 0; i < stretches->count; i++) {
        struct stretch stretch = stretches->each[i];
        launch.values[i] = gpu_place(gpu, stretch.value);
        launch.stretches[i] = (struct launch_stretch){(uint32_t)stretch.length, (uint32_t)stretch.skip,
                                                      (uint32_t)stretch.count};
    }
    if (!change->on_device && change->operand)
        launch.operand = memcpy(gpu->data.host, change->operand, stretches->elements * sizeof(float));
    if (!change->on_device && change->out)
        launch.out = gpu->data.host;
    return launch;
}

struct unfit gpu_check(struct device *device, const struct stretches *stretches, const struct change *change)
{
    struct gpu *gpu = gpu_of(device);
    struct unfit unfit = {.at = stretches->elements};
    if (change->kind == CHANGE_ADD && !change->on_device &&
        gpu->host_kernels->peak(change->operand, stretches->elements) < HARMLESS_ADDEND)
        return unfit;

    CUstreamCaptureMode mode = gpu_enter(gpu);
    struct change_launch launch = prepare(gpu, stretches, change);
    gpu_launch(gpu, KERNEL_CHECK, stretches->chunks, &launch);
    const struct chunk_unfit *found = gpu->results;
    for (size_t i = gpu_finish(gpu) ? stretches->chunks : 0; i-- > 0;)
        if (found[i].at < stretches->elements)
            unfit = (struct unfit){found[i].at, found[i].operand};
    gpu_leave(gpu, mode);
    return unfit;
}

static void queue_copies(struct gpu *gpu, const struct stretches *stretches, float *to, CUstream stream)
{
    for (const struct stretch *stretch = stretches->each; stretch < stretches->each + stretches->count;
         to += stretch++->count)
        GPU_CALL(gpu, cuMemcpyAsync, address_of(to),
                 address_of(gpu_place(gpu, stretch->value + stretch->skip)), stretch->count * sizeof(float),
                 stream);
}

const float *gpu_gather(struct device *device, const struct stretches *stretches)
{
    struct gpu *gpu = gpu_of(device);
    CUstreamCaptureMode mode = gpu_enter(gpu);
    queue_copies(gpu, stretches, gpu->data.host, gpu->stream);
    if (!gpu_finish(gpu))
        memset(gpu->data.host, 0, stretches->elements * sizeof(float));
    gpu_leave(gpu, mode);
    return gpu->data.host;
}

/* A copy on the device needs no answer, so the caller's stream makes it in its own time. Kernels write each
 * element of `value` once, so it sees every element from before a frame or from after it. */
static void copy_out(struct gpu *gpu, const struct stretches *stretches, const struct change *change)
{
    gpu->lent |= change->on_device;
    if (change->on_device)
        queue_copies(gpu, stretches, change->out, change->stream);
    else
        memcpy(change->out, gpu_gather(&gpu->device, stretches), stretches->elements * sizeof(float));
}

static void make_change(struct gpu *gpu, const struct stretches *stretches, const struct change *change,
                        struct effect *effects)
{
    struct change_launch launch = prepare(gpu, stretches, change);
    gpu_launch(gpu, KERNEL_CHANGE, stretches->chunks, &launch);
    bool good = gpu_finish(gpu);
    const struct chunk_effect *made = gpu->results;
    for (size_t i = 0; i < stretches->chunks; i++)
        effects[i] = good ? (struct effect){made[i].moved, made[i].norm} : (struct effect){0};
    if (good && change->out && !change->on_device)
        memcpy(change->out, launch.out, stretches->elements * sizeof(float));
    gpu_note_added(gpu, stretches->elements);
}

void gpu_change(struct device *device, const struct stretches *stretches, const struct change *change,
                struct effect *effects)
{
    struct gpu *gpu = gpu_of(device);
    CUstreamCaptureMode mode = gpu_enter(gpu);
    if (change->kind != CHANGE_NOTHING)
        make_change(gpu, stretches, change, effects);
    else if (change->out)
        copy_out(gpu, stretches, change);
    gpu_leave(gpu, mode);
}
