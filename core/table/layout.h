/* A whole table's tensors, and the blocks into which they are cut for its shards. */
#ifndef CORE_TABLE_LAYOUT_H
#define CORE_TABLE_LAYOUT_H

#include "base/bytes.h"
#include "core/options.h"

enum { MAX_DIMENSIONS = 16, MAX_TENSORS = 32768, SHAPE_TEXT = 21 * MAX_DIMENSIONS + 3 };
#define MAX_ELEMENTS ((size_t)1 << 40)

struct tensor {
    char name[NAME_MAX_BYTES + 1];
    size_t ndim;
    uint64_t shape[MAX_DIMENSIONS];
    size_t count, columns;

    /* In a shard's table, where it stands for one block: */
    size_t first; /* element of the whole tensor */
    size_t first_chunk, chunks;
};

/* How one tensor is cut. It has no more blocks than there are shards, so no shard gets two. */
struct split {
    size_t offset; /* of the tensor, were all laid end to end */
    size_t blocks;
    size_t size;  /* of each but the last: whole rows */
    size_t shard; /* of the first; the others follow round */
};

struct layout {
    struct tensor *tensors;
    struct split *splits;
    size_t tensor_count, elements, shards;
};

struct block {
    size_t shard;
    size_t first, count; /* elements of the tensor */
};

/* `shards` may be SHARDS_BY_SIZE. Free it whatever the result. */
int layout_init(struct layout *layout, const st_tensor *tensors, size_t count, size_t shards,
                struct error *error);
void layout_free(struct layout *layout);

/* What SHARDS_BY_SIZE gives a table of that size, unless its tensors are very many or cannot be cut. */
size_t layout_most_shards(size_t elements);

/* One of a tensor's blocks: by its number, by an element of it, and by its shard, which may have none. */
struct block layout_block(const struct layout *layout, size_t tensor, size_t index);
struct block layout_block_at(const struct layout *layout, size_t tensor, size_t element);
struct block layout_block_in(const struct layout *layout, size_t tensor, size_t shard);

size_t layout_shard_elements(const struct layout *layout, size_t shard);

/* Whether the tensor exists, and whether it has that many elements. */
int layout_check_index(const struct layout *layout, size_t tensor, struct error *error);
int layout_check_size(const struct layout *layout, size_t tensor, size_t elements, struct error *error);

/* "[28,784]", or "a scalar". */
const char *layout_print_shape(const struct tensor *tensor, char out[SHAPE_TEXT]);

/* The tensors as bytes: their number, then each one's name, rank and dimensions. */
void layout_put(struct buffer *out, const struct layout *layout);

/* Fills in the name and shape of the next tensor, and zeroes the rest. */
void layout_get_tensor(struct reader *in, struct tensor *tensor);

#endif
