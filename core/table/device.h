/* Where a table's arrays live, and the loops that run over them: the processor, or a GPU.
 *
 * An array is a `float *` wherever it lives, so offsets work as usual. But only a device may look behind one,
 * and on a GPU any other access faults. A call is complete when it returns. Callers lock the chunks of
 * `value` that they change or read. */
#ifndef CORE_TABLE_DEVICE_H
#define CORE_TABLE_DEVICE_H

#include <stdatomic.h>

#include "base/spill.h"
#include "codecs/kernels/training.h"
#include "core/options.h"

enum { MAX_STRETCH = 1024, MAX_STRETCHES = 32 };

/* What a caller does to some elements of `value`. */
struct change {
    enum { CHANGE_NOTHING, CHANGE_ADD, CHANGE_APPLY } kind;
    st_operation operation; /* CHANGE_APPLY: it counts as an add of the difference that it makes */
    const float *operand;   /* one for each element; NULL: `scalar` for all */
    float scalar;
    float *out; /* gets the elements afterwards; may be NULL, or the operand */

    bool on_device; /* the two arrays are in the device's memory, and `stream` is at work on them */
    void *stream;

    float *difference; /* in the host's memory: gets what the change did to each element; may be NULL */
};

/* Elements [skip, skip + count) of some whole chunks of one tensor, which hold `length`. */
struct stretch {
    float *value;
    size_t chunk, length, skip, count;
};

/* What a device takes at once: stretches of any of its tables, of at most `stretch_chunks` in all. A change's
 * arrays hold their `elements` end to end. */
struct stretches {
    size_t count, chunks, elements;
    struct stretch each[MAX_STRETCHES];
};

/* What a change did to one chunk: the norms of the difference and of the result. */
struct effect {
    double moved, norm;
};

/* The first element of some stretches that a change would not leave finite, and its operand. */
struct unfit {
    size_t at; /* their `elements` if there is none */
    float operand;
};

/* A trainer's turn over some whole chunks of one tensor, which begin at `value`. */
struct turn_task {
    struct train_turn turn;
    float *value;
    size_t first; /* the chunks of the tasks before it */
};

/* A piece to send or to receive. */
struct piece_task {
    const struct codec *codec;
    size_t chunk, chunks;
    size_t offset, count; /* in the arrays; pieces.h fills these in */

    const struct advice *advice; /* sending */
    uint8_t *out;
    struct sent sent;
    float overshoot;

    float energy; /* receiving */
    const uint8_t *in;
    size_t size;

    bool measures_overshoot;
    bool failed; /* sending: memory ran out. Checking: the bytes are malformed */
};

/* Bytes of arrays, and elements of pieces that went through the host for want of a kernel. */
struct device_figures {
    uint64_t device_bytes, pinned_bytes, host_elements;
    double kernel_seconds; /* only with options.device.timed */
};

struct device {
    const struct device_kind *kind;
    char name[256];
    int number;         /* of a GPU; else -1 */
    size_t users;       /* tables */
    struct guard guard; /* theirs */
    struct device_figures figures;
    struct spill *spill; /* NULL unless the arrays are in files */

    /* Once a device has failed, its arrays are lost: calls change nothing, and give zeros. */
    atomic_bool failed;
    atomic_flag failing; /* taken by the thread that records a spill's failure */
    struct error failure;
};

struct device_kind {
    /* The most chunks in a call. Unless that is 1, a member's shards share the device, and the guard must be
     * one lock for all their chunks, which a thread can take twice. */
    size_t stretch_chunks;
    bool in_host_memory;

    int (*open)(struct device **out, const struct kernels *kernels, const struct options *options,
                struct error *error);
    void (*close)(struct device *device);

    /* Zeros. One that `may_move` goes to the host's memory, unnoticed, when the device runs short. */
    int (*new_array)(struct device *device, size_t count, bool may_move, float **out, struct error *error);
    void (*free_array)(struct device *device, float *array, size_t count);

    /* Where the host can read these elements: the array itself, or else `room`, with a copy. */
    float *(*fetch)(struct device *device, float *array, size_t count, float *room);
    void (*store)(struct device *device, float *array, size_t count, const float *from);
    void (*copy)(struct device *device, float *to, const float *from, size_t count);

    /* For each chunk of a stretch, the norm of value - common, or of `value` if `common` is NULL. */
    void (*measure)(struct device *device, const float *value, const float *common, size_t count,
                    double *norms);

    /* Whether a change's arrays on the device are fit for use, once its stream has made them. Takes no lock.
     */
    int (*admit)(struct device *device, const struct change *change, size_t count, struct error *error);
    struct unfit (*check)(struct device *device, const struct stretches *stretches,
                          const struct change *change); /* locks */
    void (*change)(struct device *device, const struct stretches *stretches, const struct change *change,
                   struct effect *effects);

    /* Where the host can read their elements, until the next call. */
    const float *(*gather)(struct device *device, const struct stretches *stretches);

    /* Has an effect for each of the tasks' `chunks`, of which a device in the host's memory takes just one.
     * The trainer's arrays are on the device, and no stream is at work on them. */
    int (*turn)(struct device *device, const struct turn_task *tasks, size_t count, size_t chunks,
                struct effect *effects, struct error *error);

    /* The rest may be NULL. `send` and `receive` do, all at once, the jobs whose codec it `takes`. */
    bool (*takes)(const struct codec *codec);
    void (*send)(struct device *device, const float *value, float *common, struct piece_task *piece_tasks,
                 size_t count);
    void (*receive)(struct device *device, float *value, float *common, struct piece_task *piece_tasks,
                    size_t count);

    /* For a trainer whose weights are on the device: a pass, in turn with the stream; and where an array that
     * never moves really is, for a change `on_device`. */
    void (*train)(struct device *device, const struct train_job *job, void *stream);
    float *(*place)(struct device *device, float *array);

    /* Moves all arrays that may move, now and from now on. */
    int (*offload)(struct device *device, struct error *error);
    void (*note_cache)(struct device *device, size_t bytes); /* see st_note_device_cache */
};

extern const struct device_kind device_cpu, device_cuda;

/* The one that the options name. Its kind closes it. */
int device_open(struct device **out, const struct kernels *kernels, const struct options *options,
                struct error *error);

static inline bool device_is_shared(const struct device *device)
{
    return device->kind->stretch_chunks > 1;
}

static inline bool device_takes(const struct device *device, const struct codec *codec)
{
    return device->kind->takes && device->kind->takes(codec);
}

/* ST_OK, or why the device has failed. Any thread may ask. */
static inline int device_status(struct device *device, struct error *why)
{
    if (!atomic_load(&device->failed))
        return ST_OK;
    *why = device->failure;
    return error_code(why);
}

#endif
