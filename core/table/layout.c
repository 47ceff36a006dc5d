#include "core/table/layout.h"

#include <stdlib.h>

/* A tensor gets a block for each this many elements, at most. */
enum { LEAST_BLOCK = 1024 };

/* Where the number of shards is left open, each is to have this many elements or more: a smaller one is
 * mostly headers. More than a few are of use only to many members, and so are for larger tables. */
enum { LEAST_SHARD = 8192, FEW_SHARDS = 16, MANY_SHARDS = 32, LEAST_OF_MANY = 16384 };

/* Each shard also has a record for each tensor. Beyond this many in all, it needs that many elements a
 * record. */
enum { FREE_RECORDS = 8192, ELEMENTS_A_RECORD = 4096 };

static int describe_tensor(struct tensor *tensor, const st_tensor *given, struct error *error)
{
    if (given->ndim < 0 || given->ndim > MAX_DIMENSIONS)
        return FAIL(error, ST_EINVAL, "ndim is %d, outside 0 to %d", given->ndim, MAX_DIMENSIONS);
    if (given->ndim > 0 && !given->shape)
        return FAIL(error, ST_EINVAL, "shape is NULL");
    tensor->ndim = (size_t)given->ndim;
    double count = 1;
    for (size_t i = 0; i < tensor->ndim; i++) {
        if (given->shape[i] < 0)
            return FAIL(error, ST_EINVAL, "dimension %zu is %lld", i, (long long)given->shape[i]);
        tensor->shape[i] = (uint64_t)given->shape[i];
        count *= (double)given->shape[i];
    }
    if (count > (double)MAX_ELEMENTS)
        return FAIL(error, ST_EINVAL, "it has more than 2^40 elements");
    tensor->count = (size_t)count;
    tensor->columns = tensor->ndim > 0 && tensor->count > 0 ? tensor->count / tensor->shape[0] : 1;
    return ST_OK;
}

static int describe_tensors(struct layout *layout, const st_tensor *given, struct error *error)
{
    for (size_t i = 0; i < layout->tensor_count; i++) {
        struct tensor *tensor = &layout->tensors[i];
        if (!given[i].name)
            return FAIL(error, ST_EINVAL, "tensor %zu has no name", i);
        if (!text_format(tensor->name, sizeof tensor->name, "%s", given[i].name))
            return FAIL(error, ST_EINVAL, "the name of tensor %zu is longer than %d bytes", i,
                        NAME_MAX_BYTES);
        if (describe_tensor(tensor, &given[i], error))
            return FAIL_IN(error, "tensor \"%s\"", tensor->name);
    }
    return ST_OK;
}

static int compare_names(const void *a, const void *b, void *tensors)
{
    size_t i = *(const size_t *)a, j = *(const size_t *)b;
    int order = strcmp(((struct tensor *)tensors)[i].name, ((struct tensor *)tensors)[j].name);
    return order ? order : (i > j) - (i < j);
}

static int check_names(const struct layout *layout, struct error *error)
{
    size_t *order = malloc(layout->tensor_count * sizeof *order);
    if (!order)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < layout->tensor_count; i++)
        order[i] = i;
    qsort_r(order, layout->tensor_count, sizeof *order, compare_names, layout->tensors);
    int status = ST_OK;
    for (size_t i = 1; i < layout->tensor_count && status == ST_OK; i++)
        if (strcmp(layout->tensors[order[i - 1]].name, layout->tensors[order[i]].name) == 0)
            status = FAIL(error, ST_EINVAL, "tensors %zu and %zu are both named \"%s\"", order[i - 1],
                          order[i], layout->tensors[order[i]].name);
    free(order);
    return status;
}

/* Rounding up to whole rows can leave fewer blocks than were aimed at. The deal goes on from one tensor to
 * the next, so that small tensors do not all land in the first shard. */
static void deal_blocks(struct layout *layout)
{
    layout->elements = 0;
    for (size_t i = 0, shard = 0; i < layout->tensor_count; i++) {
        const struct tensor *tensor = &layout->tensors[i];
        size_t aim = max_size(1, min_size(layout->shards, tensor->count / LEAST_BLOCK));
        size_t rows = max_size(1, divide_up(divide_up(tensor->count, aim), tensor->columns));
        size_t size = rows * tensor->columns, blocks = divide_up(tensor->count, size);
        layout->splits[i] = (struct split){layout->elements, blocks, size, shard};
        layout->elements += tensor->count;
        shard = (shard + blocks) % layout->shards;
    }
}

size_t layout_most_shards(size_t elements)
{
    size_t shards = elements / MANY_SHARDS >= LEAST_OF_MANY ? MANY_SHARDS : FEW_SHARDS;
    while (shards > 1 && elements / shards < LEAST_SHARD)
        shards /= 2;
    return shards;
}

/* Tensors of few rows can leave some shards nearly empty. */
static bool shards_are_worthwhile(const struct layout *layout)
{
    size_t records = layout->shards * layout->tensor_count;
    if (records > FREE_RECORDS && layout->elements / records < ELEMENTS_A_RECORD)
        return false;
    for (size_t shard = 0; shard < layout->shards; shard++)
        if (layout_shard_elements(layout, shard) < LEAST_SHARD / 2)
            return false;
    return true;
}

static void choose_shards(struct layout *layout)
{
    layout->shards = 1;
    deal_blocks(layout);
    for (layout->shards = layout_most_shards(layout->elements);; layout->shards /= 2) {
        deal_blocks(layout);
        if (layout->shards == 1 || shards_are_worthwhile(layout))
            return;
    }
}

int layout_init(struct layout *layout, const st_tensor *tensors, size_t count, size_t shards,
                struct error *error)
{
    *layout = (struct layout){.tensor_count = count, .shards = shards};
    if (!tensors || count == 0 || count > MAX_TENSORS)
        return FAIL(error, ST_EINVAL, "a table has 1 to %d tensors", MAX_TENSORS);
    layout->tensors = calloc(count, sizeof *layout->tensors);
    layout->splits = calloc(count, sizeof *layout->splits);
    if (!layout->tensors || !layout->splits)
        return FAIL_NO_MEMORY(error);
    if (describe_tensors(layout, tensors, error) || check_names(layout, error))
        return error_code(error);
    (shards == SHARDS_BY_SIZE ? choose_shards : deal_blocks)(layout);
    return ST_OK;
}

void layout_free(struct layout *layout)
{
    free(layout->tensors);
    free(layout->splits);
    *layout = (struct layout){0};
}

struct block layout_block(const struct layout *layout, size_t tensor, size_t index)
{
    const struct split *split = &layout->splits[tensor];
    size_t count = layout->tensors[tensor].count, first = min_size(count, index * split->size);
    return (struct block){(split->shard + index) % layout->shards, first,
                          min_size(split->size, count - first)};
}

struct block layout_block_at(const struct layout *layout, size_t tensor, size_t element)
{
    return layout_block(layout, tensor, element / layout->splits[tensor].size);
}

struct block layout_block_in(const struct layout *layout, size_t tensor, size_t shard)
{
    return layout_block(layout, tensor,
                        (shard + layout->shards - layout->splits[tensor].shard) % layout->shards);
}

size_t layout_shard_elements(const struct layout *layout, size_t shard)
{
    size_t elements = 0;
    for (size_t tensor = 0; tensor < layout->tensor_count; tensor++)
        elements += layout_block_in(layout, tensor, shard).count;
    return elements;
}

int layout_check_index(const struct layout *layout, size_t tensor, struct error *error)
{
    if (tensor >= layout->tensor_count)
        return FAIL(error, ST_EINVAL, "there is no tensor %zu in a table of %zu", tensor,
                    layout->tensor_count);
    return ST_OK;
}

int layout_check_size(const struct layout *layout, size_t tensor, size_t elements, struct error *error)
{
    if (layout_check_index(layout, tensor, error))
        return error_code(error);
    if (elements != layout->tensors[tensor].count)
        return FAIL(error, ST_EINVAL, "tensor \"%s\" has %zu elements, not %zu", layout->tensors[tensor].name,
                    layout->tensors[tensor].count, elements);
    return ST_OK;
}

const char *layout_print_shape(const struct tensor *tensor, char out[SHAPE_TEXT])
{
    text_format(out, SHAPE_TEXT, "[");
    for (size_t d = 0; d < tensor->ndim; d++)
        text_append(out, SHAPE_TEXT, "%s%llu", d ? "," : "", (unsigned long long)tensor->shape[d]);
    text_append(out, SHAPE_TEXT, "]");
    return tensor->ndim ? out : "a scalar";
}

void layout_put(struct buffer *out, const struct layout *layout)
{
    put_varint(out, layout->tensor_count);
    for (size_t i = 0; i < layout->tensor_count; i++) {
        const struct tensor *tensor = &layout->tensors[i];
        put_text(out, tensor->name);
        put_varint(out, tensor->ndim);
        for (size_t d = 0; d < tensor->ndim; d++)
            put_varint(out, tensor->shape[d]);
    }
}

void layout_get_tensor(struct reader *in, struct tensor *tensor)
{
    *tensor = (struct tensor){0};
    get_text(in, tensor->name, sizeof tensor->name);
    tensor->ndim = get_varint(in, MAX_DIMENSIONS);
    for (size_t d = 0; d < tensor->ndim; d++)
        tensor->shape[d] = get_varint(in, INT64_MAX);
}
