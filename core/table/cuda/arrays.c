/* Arrays in the GPU's memory, or in pinned host memory, which the same kernels reach over the bus. */
#include <stdlib.h>
#include <sys/mman.h>

#include "core/table/cuda/gpu.h"

void *gpu_allocate(struct gpu *gpu, size_t size, bool pinned)
{
    void *memory = NULL;
    CUdeviceptr address = 0;
    if (atomic_load(&gpu->device.failed))
        return NULL;
    CUresult result = pinned ? gpu->cu.cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_DEVICEMAP)
                             : gpu->cu.cuMemAlloc(&address, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY ||
        !gpu_note(gpu, pinned ? "cuMemHostAlloc" : "cuMemAlloc", result))
        return NULL;
    if (!pinned)
        memcpy(&memory, &address, sizeof memory);
    return memory;
}

void gpu_release(struct gpu *gpu, void *memory, bool pinned)
{
    if (memory && pinned)
        gpu->cu.cuMemFreeHost(memory);
    else if (memory)
        gpu->cu.cuMemFree(address_of(memory));
}

struct gpu_array *gpu_array_of(const struct gpu *gpu, const float *element)
{
    struct gpu_array *array = gpu->arrays;
    while ((uintptr_t)element - (uintptr_t)array->name >= array->size)
        array = array->next;
    return array;
}

float *gpu_place(const struct gpu *gpu, const float *element)
{
    if (!element)
        return NULL;
    const struct gpu_array *array = gpu_array_of(gpu, element);
    return array->place + (element - array->name);
}

static uint64_t *figure_for(struct gpu *gpu, const struct gpu_array *array)
{
    return array->pinned ? &gpu->device.figures.pinned_bytes : &gpu->device.figures.device_bytes;
}

static size_t free_bytes(struct gpu *gpu)
{
    size_t unused = 0, total;
    GPU_CALL(gpu, cuMemGetInfo, &unused, &total);
    return unused;
}

static bool keeps_reserve(const struct gpu *gpu, size_t unused)
{
    return unused >= gpu->reserve - min_size(gpu->reserve, gpu->cached);
}

static bool move_to_host(struct gpu *gpu, struct gpu_array *array)
{
    float *pinned = gpu_allocate(gpu, array->size, true);
    if (!pinned)
        return false;
    gpu_move(gpu, pinned, array->place, array->size);
    gpu_finish(gpu);
    gpu_release(gpu, array->place, false);
    *figure_for(gpu, array) -= array->size;
    array->place = pinned;
    array->pinned = true;
    *figure_for(gpu, array) += array->size;
    return true;
}

/* False if the host has no room for an array. */
static bool relieve(struct gpu *gpu)
{
    for (struct gpu_array *array = gpu->arrays; array; array = array->next) {
        if (!array->may_move || array->pinned)
            continue;
        if (keeps_reserve(gpu, free_bytes(gpu)))
            break;
        if (!move_to_host(gpu, array))
            return false;
    }
    return true;
}

void gpu_note_added(struct gpu *gpu, size_t count)
{
    gpu->added += count;
    if (gpu->added >= gpu->look_every / 2) {
        gpu->added = 0;
        relieve(gpu);
    }
}

void gpu_note_cache(struct device *device, size_t bytes)
{
    guard_lock(&device->guard, 0);
    gpu_of(device)->cached = min_size(bytes, SIZE_MAX / 2); /* so that an offload stays one */
    guard_unlock(&device->guard, 0);
}

int gpu_offload(struct device *device, struct error *error)
{
    struct gpu *gpu = gpu_of(device);
    CUstreamCaptureMode mode = gpu_enter(gpu);
    gpu->reserve = SIZE_MAX;
    bool moved = relieve(gpu);
    gpu_leave(gpu, mode);
    if (device_status(device, error))
        return error_code(error);
    return moved ? ST_OK : FAIL(error, ST_ENOMEM, "the host has too little memory left to pin");
}

/* The reserve is a wish: where the host has no room, an array takes what the device has. */
static int find_room(struct gpu *gpu, struct gpu_array *array, struct error *error)
{
    size_t unused = free_bytes(gpu);
    array->pinned = array->may_move && (unused < array->size || !keeps_reserve(gpu, unused - array->size));
    array->place = gpu_allocate(gpu, array->size, array->pinned);
    if (!array->place && array->may_move) {
        array->pinned = !array->pinned;
        array->place = gpu_allocate(gpu, array->size, array->pinned);
    }
    if (!array->place && !device_status(&gpu->device, error))
        return FAIL(error, ST_ENOMEM, "out of memory for an array of %.1f MB on %s, which has %.1f MB free",
                    (double)array->size / 1e6, gpu->device.name, (double)unused / 1e6);
    if (array->place && array->pinned)
        memset(array->place, 0, array->size);
    else if (GPU_CALL(gpu, cuMemsetD8Async, address_of(array->place), 0, array->size, gpu->stream))
        gpu_finish(gpu);
    return device_status(&gpu->device, error);
}

static void discard(struct gpu *gpu, struct gpu_array *array)
{
    gpu_release(gpu, array->place, array->pinned);
    if (array->name != MAP_FAILED)
        munmap(array->name, array->size);
    free(array);
}

int gpu_new_array(struct device *device, size_t count, bool may_move, float **out, struct error *error)
{
    struct gpu *gpu = gpu_of(device);
    struct gpu_array *array = malloc(sizeof *array);
    if (!array)
        return FAIL_NO_MEMORY(error);
    *array = (struct gpu_array){.size = max_size(count, 1) * sizeof(float), .may_move = may_move};
    array->name = mmap(NULL, array->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    CUstreamCaptureMode mode = gpu_enter(gpu);
    int status = array->name == MAP_FAILED ? FAIL_NO_MEMORY(error) : find_room(gpu, array, error);
    if (status == ST_OK) {
        *out = array->name;
        *figure_for(gpu, array) += array->size;
        gpu->look_every = max_size(gpu->look_every, count);
        array->next = gpu->arrays;
        gpu->arrays = array;
    } else {
        discard(gpu, array);
    }
    gpu_leave(gpu, mode);
    return status;
}

/* A copy that a caller's stream has yet to make reads `value`, the array that never moves. */
void gpu_free_array(struct device *device, float *name, size_t count)
{
    (void)count;
    struct gpu *gpu = gpu_of(device);
    CUstreamCaptureMode mode = gpu_enter(gpu);
    struct gpu_array *array = gpu_array_of(gpu, name), **at = &gpu->arrays;
    while (*at != array)
        at = &(*at)->next;
    *at = array->next;
    *figure_for(gpu, array) -= array->size;
    if (gpu->lent && !array->may_move)
        gpu->cu.cuCtxSynchronize();
    discard(gpu, array);
    gpu_leave(gpu, mode);
}
