/* A member's replica of one shard: a block of each tensor, cut into chunks, and their `value`. A block may be
 * empty, and without shards it is the whole tensor.
 *
 * This is the only part of the engine that several threads share. Given a guard, any of them may add and
 * copy while one drives the node. */
#ifndef CORE_TABLE_TABLE_H
#define CORE_TABLE_TABLE_H

#include "base/floats.h"
#include "core/table/device.h"
#include "core/table/layout.h"

struct chunk {
    size_t offset; /* into `value` and every `common` */
    uint32_t tensor, count;

    /* Of a spilled table: all zeros in every array, as nothing has written to it. Reading a file's holes
     * takes seconds a gigabyte, for which a pass over the whole table would keep the peers waiting. */
    atomic_bool blank;

    /* Under the guard: */
    double added; /* bounds the norm of the adds that the node has not collected */
    double norm;  /* of `value` after the latest of them */
};

/* Under the guard, once a change has been made to it. */
void chunk_book(struct chunk *chunk, struct effect effect);

struct table {
    const struct kernels *kernels; /* for floats in the host's memory */
    struct guard guard;
    struct tensor *tensors;
    struct chunk *chunks;
    size_t tensor_count, chunk_count;
    size_t elements; /* in all tensors */
    size_t length;   /* of `value`, which pads each tensor to a cache line */
    struct device *device;
    float *value;         /* like every array, the device's: reach it only through this header and pieces.h */
    float *_Atomic shown; /* see table_show */
};

/* `given` are the whole tensors, for their initial values. The table shares `device` if that is not NULL.
 * The second is for a table without shards. */
int table_init_shard(struct table *table, const struct layout *layout, size_t shard, const st_tensor *given,
                     const struct options *options, struct device *device, struct error *error);
int table_init(struct table *table, const st_tensor *tensors, size_t count, const struct options *options,
               struct error *error);
void table_free(struct table *table);

/* Before other threads come. device.h says how many locks the guard needs. */
void table_set_guard(struct table *table, struct guard guard);

/* Zeros as long as `value`, kept where it is kept. They take no room until written. NULL if there is none. */
float *table_new_array(const struct table *table);
void table_free_array(const struct table *table, float *array);

/* Fails if a spilled table has no room on its disk to change the chunk. */
int table_reserve(const struct table *table, size_t chunk, struct error *error);

/* From now on plain copies read this array in place of `value`; NULL ends that. The table takes it over. */
void table_show(struct table *table, float *array);

/* Before writing to chunks of an array other than through this header. */
void table_use(const struct table *table, size_t chunk, size_t chunks);

/* A chunk of an array, where the host can read it: in place, or copied to `room`. To change it, write there
 * and then store it, which costs nothing in place. For these three the caller locks a chunk of `value`. */
float *table_fetch(const struct table *table, float *array, size_t chunk, float room[CHUNK]);
void table_store(const struct table *table, float *array, size_t chunk, const float *from);
void table_copy(const struct table *table, float *to, const float *from, size_t chunk);

/* A whole array. It takes the locks. */
void table_copy_all(const struct table *table, float *to, const float *from);

/* The norms of value - common, or of `value` if `common` is NULL, from `chunk` on. Returns for how many
 * chunks: as many as the device does in one go, from 1 to `most`, which are all in one tensor. Takes the
 * locks. */
size_t table_measure(const struct table *table, const float *common, size_t chunk, size_t most,
                     double *norms);

/* Consecutive elements of a tensor. */
struct range {
    size_t tensor, first, count;
};

static inline struct range table_whole(const struct table *table, size_t tensor)
{
    return (struct range){tensor, 0, table->tensors[tensor].count};
}

/* `count` of a tensor's chunks, or as many as it has, from its `first` on. */
static inline struct range table_chunks(const struct table *table, size_t tensor, size_t first, size_t count)
{
    return (struct range){tensor, first * CHUNK,
                          min_size(count * CHUNK, table->tensors[tensor].count - first * CHUNK)};
}

/* A range of a table. Those of one call follow one another in a change's arrays, and have one device. */
struct span {
    struct table *table;
    struct range range;
};

/* Whether a change can be made and leaves every element finite. */
int spans_check_change(const struct span *spans, size_t count, const struct change *change,
                       struct error *error);

/* Makes a checked change. Tell the nodes afterwards, with node_collect. */
void spans_change(const struct span *spans, size_t count, const struct change *change);

/* The same for one span. */
int table_check_change(struct table *table, struct range range, const struct change *change,
                       struct error *error);
void table_change(struct table *table, struct range range, const struct change *change);

/* Takes a trainer's turns, of which there is one for each whole tensor, on `count` chunks from `first`. Its
 * arrays are where the table's are, in the host's memory, and those are not spilled. Tell the node
 * afterwards, likewise. */
int table_train_chunks(struct table *table, const struct train_turn *turns, size_t first, size_t count,
                       struct error *error);

/* The same on all the chunks of tables that share a device, at once. */
int tables_train(struct table *const *tables, size_t count, const struct train_turn *turns,
                 struct error *error);

/* The same change for the elements after the first `done`. */
struct change change_after(struct change change, size_t done);

/* Short forms for an add, or a copy, or both, with host arrays that hold the whole tensor. Either may be
 * NULL. `first` and `count` say which of its chunks to do. */
int table_check_delta(struct table *table, size_t tensor, const float *delta, struct error *error);
void table_exchange(struct table *table, size_t tensor, size_t first, size_t count, const float *delta,
                    float *out);

/* Gives a chunk new values, which count as an add of the difference. The caller holds the chunk's lock, and
 * the values are finite and have no -0. */
void table_replace(struct table *table, size_t chunk, const float *values);

/* The elements in `chunks` chunks from `chunk` on, all in one tensor. */
static inline size_t table_count(const struct table *table, size_t chunk, size_t chunks)
{
    return (chunks - 1) * CHUNK + table->chunks[chunk + chunks - 1].count;
}

/* The chunks that a codec of this span takes together with `chunk`: moves it to the first, returns how many.
 */
size_t table_span(const struct table *table, size_t *chunk, size_t span);

#endif
