/* A GPU as a device: what the files of core/table/cuda/ share.
 *
 * All work goes to one stream of its own, which is idle between calls. Memory is addressed in one space, so a
 * pointer to pinned memory is good on both sides. */
#ifndef CORE_TABLE_CUDA_GPU_H
#define CORE_TABLE_CUDA_GPU_H

#include "codecs/cuda/jobs.h"
#include "core/table/cuda/driver.h"
#include "core/table/device.h"

enum kernel {
    KERNEL_SEND,
    KERNEL_DELIVER,
    KERNEL_RECEIVE,
    KERNEL_MEASURE,
    KERNEL_CHECK,
    KERNEL_CHANGE,
    KERNEL_TRAIN,
    KERNEL_TURN,
    KERNELS
};

/* The engine knows an array by a range of addresses that is reserved and never mapped. The array can then
 * move without the engine's pointers going stale, and a stray access by the host faults at once. */
struct gpu_array {
    struct gpu_array *next;
    float *name, *place;
    size_t size;
    bool may_move, pinned;
};

/* The same room in pinned memory and on the device. */
struct staging {
    void *host, *device;
};

/* Elements [first, first + count) of an array, as the host has them. See mirrors.c. */
struct mirror {
    const struct gpu_array *array; /* NULL for none */
    size_t first, count;
    uint64_t used_at;
    bool is_dirty;
};

enum { MIRRORS = 8 };

struct gpu {
    struct device device;
    struct driver cu;
    const struct kernels *host_kernels;
    CUdevice card;
    CUcontext context;
    CUmodule module;
    CUfunction kernels[KERNELS];
    CUstream stream;
    CUevent started, ended; /* NULL unless kernels are timed */
    bool timing;            /* they have been recorded, and not yet read */
    bool lent;              /* a caller's stream has been given a copy to make */

    size_t batch; /* pieces in a launch */
    struct staging jobs, data;
    void *results;   /* pinned */
    uint32_t *unfit; /* pinned: the trainer's, which takes no lock */

    struct staging turns;              /* for a trainer's first launch, and all that are no larger */
    struct chunk_effect *turn_effects; /* pinned */
    size_t most_turns, most_turn_chunks;

    struct mirror mirrors[MIRRORS]; /* in `data.host` */
    uint64_t mirror_uses;           /* since they were last dropped */

    struct gpu_array *arrays;
    size_t reserve; /* bytes of the device's memory to leave to others */
    size_t cached;  /* bytes that the program holds and does not need, and so as good as free */
    size_t look_every,
        added; /* elements: `value`'s length, and the adds since the last look at free memory */
};

/* The floats that `data.host` holds at least. */
enum { STAGED_FLOATS = MAX_STRETCH * CHUNK };

static inline struct gpu *gpu_of(struct device *device)
{
    return (struct gpu *)device;
}

static inline CUdeviceptr address_of(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

/* calls.c */

/* Makes the GPU this thread's for a while, without disturbing the program's own use of CUDA. `hold` takes
 * the table's lock as well, and `enter` then drops the mirrors. `leave` ends either. */
CUstreamCaptureMode gpu_bind(struct gpu *gpu);
void gpu_unbind(struct gpu *gpu, CUstreamCaptureMode mode);
CUstreamCaptureMode gpu_hold(struct gpu *gpu);
CUstreamCaptureMode gpu_enter(struct gpu *gpu);
void gpu_leave(struct gpu *gpu, CUstreamCaptureMode mode);

/* Calls the driver unless the device has failed, and is true on success. Any failure is the device's last. */
#define GPU_CALL(gpu, function, ...) \
    gpu_note(gpu, #function,         \
             atomic_load(&(gpu)->device.failed) ? CUDA_ERROR_UNKNOWN : (gpu)->cu.function(__VA_ARGS__))
bool gpu_note(struct gpu *gpu, const char *function, CUresult result);

/* These queue work on the stream, and gpu_finish waits for it. */
void gpu_launch(struct gpu *gpu, enum kernel kernel, size_t blocks, void *argument);
void gpu_move(struct gpu *gpu, void *to, const void *from, size_t size);
void gpu_start_timing(struct gpu *gpu);
void gpu_stop_timing(struct gpu *gpu);
bool gpu_finish(struct gpu *gpu);

/* arrays.c */

/* NULL if there is not enough, which is no failure of the device. */
void *gpu_allocate(struct gpu *gpu, size_t size, bool pinned);
void gpu_release(struct gpu *gpu, void *memory, bool pinned);

struct gpu_array *gpu_array_of(const struct gpu *gpu, const float *element);

/* Where an element of an array is now; NULL for NULL. */
float *gpu_place(const struct gpu *gpu, const float *element);

/* Counts elements that were added to. About twice a training step, arrays then move to pinned memory until
 * the reserve is free. */
void gpu_note_added(struct gpu *gpu, size_t count);

int gpu_new_array(struct device *device, size_t count, bool may_move, float **out, struct error *error);
void gpu_free_array(struct device *device, float *name, size_t count);
int gpu_offload(struct device *device, struct error *error);
void gpu_note_cache(struct device *device, size_t bytes);

/* mirrors.c */

void gpu_drop_mirrors(struct gpu *gpu);
float *gpu_fetch(struct device *device, float *array, size_t count, float *room);
void gpu_store(struct device *device, float *array, size_t count, const float *from);
void gpu_copy(struct device *device, float *to, const float *from, size_t count);

/* Measures a single chunk on the host, if that is in the midst of a pass. Otherwise it is false. */
bool gpu_measure_mirrored(struct gpu *gpu, const float *value, const float *common, size_t count,
                          double *norm);

/* changes.c */

void gpu_measure(struct device *device, const float *value, const float *common, size_t count, double *norms);
int gpu_admit(struct device *device, const struct change *change, size_t count, struct error *error);
struct unfit gpu_check(struct device *device, const struct stretches *stretches, const struct change *change);
void gpu_change(struct device *device, const struct stretches *stretches, const struct change *change,
                struct effect *effects);

const float *gpu_gather(struct device *device, const struct stretches *stretches);

/* training.c */

void gpu_train(struct device *device, const struct train_job *job, void *stream);
int gpu_turn(struct device *device, const struct turn_task *tasks, size_t count, size_t chunks,
             struct effect *effects, struct error *error);
void gpu_free_turns(struct gpu *gpu);
float *gpu_address(struct device *device, float *array);

/* piece_tasks.c */

bool gpu_takes(const struct codec *codec);
void gpu_send(struct device *device, const float *value, float *common, struct piece_task *piece_tasks,
              size_t count);
void gpu_receive(struct device *device, float *value, float *common, struct piece_task *piece_tasks,
                 size_t count);

#endif
