/* Opening a GPU and closing it. */
#include "core/table/cuda/gpu.h"

#include <stdlib.h>

/* A frame's worth. */
enum { USUAL_BATCH = 64 };

static const char *const kernel_names_in_image[KERNELS] = {
    [KERNEL_SEND] = "st_send",       [KERNEL_DELIVER] = "st_deliver", [KERNEL_RECEIVE] = "st_receive",
    [KERNEL_MEASURE] = "st_measure", [KERNEL_CHECK] = "st_check",     [KERNEL_CHANGE] = "st_change",
    [KERNEL_TRAIN] = "st_train",     [KERNEL_TURN] = "st_turn"};

/* The primary context is the one that the CUDA runtime uses, so PyTorch's pointers and streams are good in
 * it. */
static int find_card(struct gpu *gpu, int wanted, struct error *error)
{
    int count = 0;
    CUdevice current = 0;
    bool follows = wanted < 0 && gpu->cu.cuCtxGetDevice(&current) == CUDA_SUCCESS;
    gpu->device.number = wanted < 0 ? 0 : wanted;
    if (GPU_CALL(gpu, cuDeviceGetCount, &count) && gpu->device.number >= count)
        return FAIL(error, ST_EDEVICE, "there is no GPU %d; this process sees %d", gpu->device.number, count);
    while (GPU_CALL(gpu, cuDeviceGet, &gpu->card, gpu->device.number) && follows && gpu->card != current)
        gpu->device.number++;
    GPU_CALL(gpu, cuDeviceGetName, gpu->device.name, (int)sizeof gpu->device.name, gpu->card);
    GPU_CALL(gpu, cuDevicePrimaryCtxRetain, &gpu->context, gpu->card);
    return device_status(&gpu->device, error);
}

/* The stream comes first when the GPU has a choice, since a link waits for every launch. */
static int load_kernels(struct gpu *gpu, bool timed, struct error *error)
{
    CUresult result = gpu->cu.cuModuleLoadData(&gpu->module, cuda_image);
    if (result != CUDA_SUCCESS)
        return FAIL(error, ST_EDEVICE,
                    "the kernels do not load on %s: %s; they need compute capability 7.5, and a driver for "
                    "CUDA %d.%d",
                    gpu->device.name, driver_words(&gpu->cu, result), CUDA_VERSION / 1000,
                    CUDA_VERSION % 1000 / 10);
    for (size_t i = 0; i < KERNELS; i++)
        GPU_CALL(gpu, cuModuleGetFunction, &gpu->kernels[i], gpu->module, kernel_names_in_image[i]);
    int lowest, highest = 0;
    GPU_CALL(gpu, cuCtxGetStreamPriorityRange, &lowest, &highest);
    GPU_CALL(gpu, cuStreamCreateWithPriority, &gpu->stream, CU_STREAM_NON_BLOCKING, highest);
    if (timed && GPU_CALL(gpu, cuEventCreate, &gpu->started, CU_EVENT_DEFAULT))
        GPU_CALL(gpu, cuEventCreate, &gpu->ended, CU_EVENT_DEFAULT);
    return device_status(&gpu->device, error);
}

/* Once and for all, since freeing memory may wait for the whole device. Slots are cleared because they are
 * delivered in whole lines. */
static int make_staging(struct gpu *gpu, struct error *error)
{
    size_t jobs = gpu->batch * sizeof(struct piece_job), slots = gpu->batch * sizeof(struct piece_slot);
    gpu->jobs = (struct staging){gpu_allocate(gpu, jobs, true), gpu_allocate(gpu, jobs, false)};
    gpu->data = (struct staging){gpu_allocate(gpu, max_size(slots, STAGED_FLOATS * sizeof(float)), true),
                                 gpu_allocate(gpu, slots, false)};
    gpu->results = gpu_allocate(gpu, max_size(gpu->batch, MAX_STRETCH) * sizeof(struct chunk_effect), true);
    gpu->unfit = gpu_allocate(gpu, sizeof *gpu->unfit, true);
    bool made = gpu->unfit && gpu->jobs.host && gpu->jobs.device && gpu->data.host && gpu->data.device &&
                gpu->results;
    if (made && GPU_CALL(gpu, cuMemsetD8Async, address_of(gpu->data.device), 0, slots, gpu->stream))
        gpu_finish(gpu);
    if (device_status(&gpu->device, error))
        return error_code(error);
    return made ? ST_OK : FAIL(error, ST_ENOMEM, "out of memory for staging pieces on %s", gpu->device.name);
}

static void unload(struct gpu *gpu)
{
    CUstreamCaptureMode mode = gpu_bind(gpu);
    gpu_release(gpu, gpu->jobs.host, true);
    gpu_release(gpu, gpu->jobs.device, false);
    gpu_release(gpu, gpu->data.host, true);
    gpu_release(gpu, gpu->data.device, false);
    gpu_release(gpu, gpu->results, true);
    gpu_release(gpu, gpu->unfit, true);
    gpu_free_turns(gpu);
    if (gpu->started)
        gpu->cu.cuEventDestroy(gpu->started);
    if (gpu->ended)
        gpu->cu.cuEventDestroy(gpu->ended);
    if (gpu->stream)
        gpu->cu.cuStreamDestroy(gpu->stream);
    if (gpu->module)
        gpu->cu.cuModuleUnload(gpu->module);
    gpu_unbind(gpu, mode);
    gpu->cu.cuDevicePrimaryCtxRelease(gpu->card);
}

static void gpu_close(struct device *device)
{
    if (gpu_of(device)->context)
        unload(gpu_of(device));
    free(device);
}

static int set_up(struct gpu *gpu, const struct options *options, struct error *error)
{
    if (options->spill[0])
        return FAIL(error, ST_EINVAL, "spill keeps the arrays in files, so it goes only with device=cpu");
    if (driver_load(&gpu->cu, error) || find_card(gpu, options->device.index, error))
        return error_code(error);
    CUstreamCaptureMode mode = gpu_bind(gpu);
    bool failed = load_kernels(gpu, options->device_timed, error) || make_staging(gpu, error);
    gpu_unbind(gpu, mode);
    return failed ? error_code(error) : ST_OK;
}

static int gpu_open(struct device **out, const struct kernels *kernels, const struct options *options,
                    struct error *error)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return FAIL_NO_MEMORY(error);
    gpu->device.kind = &device_cuda;
    gpu->host_kernels = kernels;
    gpu->batch = options->device_batch ? options->device_batch : USUAL_BATCH;
    gpu->reserve = options->device_reserve;
    if (set_up(gpu, options, error)) {
        gpu_close(&gpu->device);
        return FAIL_IN(error, "device=cuda");
    }
    *out = &gpu->device;
    return ST_OK;
}

const struct device_kind device_cuda = {
    .stretch_chunks = MAX_STRETCH,
    .open = gpu_open,
    .close = gpu_close,
    .new_array = gpu_new_array,
    .free_array = gpu_free_array,
    .fetch = gpu_fetch,
    .store = gpu_store,
    .copy = gpu_copy,
    .measure = gpu_measure,
    .admit = gpu_admit,
    .check = gpu_check,
    .change = gpu_change,
    .gather = gpu_gather,
    .turn = gpu_turn,
    .takes = gpu_takes,
    .send = gpu_send,
    .receive = gpu_receive,
    .train = gpu_train,
    .place = gpu_address,
    .offload = gpu_offload,
    .note_cache = gpu_note_cache,
};
