/* What the host and the CUDA kernels agree on. Every kernel gives a chunk to each block of threads, takes one
 * struct as its argument, and gets to the bit what the scalar code would. */
#ifndef CODECS_CUDA_JOBS_H
#define CODECS_CUDA_JOBS_H

#include "codecs/auto.h"
#include "codecs/kernels/training.h"
#include "sharedtensor.h"

/* In a block: one for each 32 elements of a chunk, so that a thread can keep a set of its own in one word. */
enum { BLOCK_THREADS = CHUNK / 32 };

enum kernel_method {
    METHOD_RAW,
    METHOD_FP16,
    METHOD_BF16,
    METHOD_BLOCKS, /* sign and the int family */
    METHOD_TOPK,
    METHOD_LOSSLESS, /* only sends, as METHOD_RAW or METHOD_TOPK */
    METHOD_AUTO,
};

/* One piece to send or to receive. */
struct piece_job {
    uint64_t offset;       /* into `value` and `common` */
    struct auto_plan plan; /* sending METHOD_AUTO */
    uint64_t at;           /* receiving: where its checked bytes are */
    uint32_t size;
    uint16_t count;
    uint16_t number; /* sending: the length of a block, or topk's k */
    uint8_t method;
    uint8_t bits; /* METHOD_BLOCKS: the grid */
    bool with_zero;
    bool measures_overshoot;
};

/* A sent piece. Only the head and `size` bytes cross to the host. */
struct piece_slot {
    alignas(16) uint32_t size;
    uint16_t method; /* that decodes it */
    bool settled;
    float left, overshoot;
    uint8_t bytes[ST_CODEC_CAPACITY(CHUNK)];
};

struct send_launch {
    const float *value;
    float *common;
    const struct piece_job *jobs;
    struct piece_slot *slots;
};

struct deliver_launch {
    const struct piece_slot *from;
    struct piece_slot *to; /* in the host's memory */
};

struct receive_launch {
    float *value, *common;
    const struct piece_job *jobs;
    const uint8_t *bytes;
    float *energies;
};

/* The rest work on `count` consecutive elements, and have a result for each chunk of them. */

struct measure_launch {
    const float *value, *common; /* without `common`, the norms are those of `value` */
    double *norms;
    uint32_t count;
};

struct chunk_unfit {
    uint32_t at; /* among the launch's elements; their count if all in this chunk fit */
    float operand;
};

struct chunk_effect {
    double moved, norm;
};

enum { LAUNCH_STRETCHES = 32 };

/* Elements [skip, skip + count) of `length`, which take a block for each chunk. */
struct launch_stretch {
    uint32_t length, skip, count;
};

/* The operand and `out` hold the `count` elements of the stretches, end to end. */
struct change_launch {
    float *values[LAUNCH_STRETCHES];
    const float *operand; /* NULL: `scalar` */
    float *out;           /* may be NULL */
    void *results;        /* chunk_unfit from a check, and chunk_effect from a change */
    struct launch_stretch stretches[LAUNCH_STRETCHES];
    uint32_t count;
    float scalar;
    st_operation operation;
    bool is_add; /* what it moves is measured on the operand */
};

/* A trainer's turn over the blocks from `first` until the next job's. */
struct turn_job {
    struct train_turn turn;
    float *value;
    uint32_t first;
};

struct turn_launch {
    const struct turn_job *jobs;
    struct chunk_effect *effects;
    uint32_t count; /* of jobs */
};

#endif
