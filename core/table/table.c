#include "core/table/table.h"

#include <stdlib.h>

static void take_blocks(struct table *table, const struct layout *layout, size_t shard)
{
    for (size_t i = 0; i < table->tensor_count; i++) {
        struct tensor *tensor = &table->tensors[i];
        struct block block = layout_block_in(layout, i, shard);
        *tensor = layout->tensors[i];
        tensor->first = block.first;
        tensor->count = block.count;
        tensor->first_chunk = table->chunk_count;
        tensor->chunks = divide_up(block.count, CHUNK);
        table->chunk_count += tensor->chunks;
        table->elements += tensor->count;
        table->length += divide_up(tensor->count, LINE_FLOATS) * LINE_FLOATS;
    }
}

static void cut_into_chunks(struct table *table, bool blank)
{
    size_t offset = 0;
    for (size_t t = 0; t < table->tensor_count; t++) {
        const struct tensor *tensor = &table->tensors[t];
        for (size_t i = 0; i < tensor->chunks; i++) {
            size_t count = min_size(CHUNK, tensor->count - i * CHUNK);
            table->chunks[tensor->first_chunk + i] =
                (struct chunk){offset, (uint32_t)t, (uint32_t)count, blank, 0, 0};
            offset += divide_up(count, LINE_FLOATS) * LINE_FLOATS;
        }
    }
}

/* Zeros take no room until they are written, so runs of them are left out. Adding to zeros, unlike copying,
 * turns -0 into 0. No sum brings it back, so equal replicas have equal bits. */
static int load_initial(struct table *table, const st_tensor *given, struct error *error)
{
    size_t step = table->device->kind->stretch_chunks;
    for (size_t t = 0; t < table->tensor_count; t++) {
        if (!given[t].initial)
            continue;
        const float *initial = given[t].initial + table->tensors[t].first;
        if (table_check_delta(table, t, initial, error))
            return error->code == ST_EIO ? ST_EIO : FAIL_IN(error, "bad initial value");
        for (size_t i = 0; i < table->tensors[t].chunks; i += step)
            if (table->kernels->peak(initial + i * CHUNK, table_chunks(table, t, i, step).count) > 0)
                table_exchange(table, t, i, step, initial, NULL);
    }
    return device_status(table->device, error);
}

static int build(struct table *table, const st_tensor *tensors, const struct options *options,
                 struct error *error)
{
    if (!table->device && device_open(&table->device, table->kernels, options, error))
        return error_code(error);
    table->device->users++;
    if (table->device->kind->new_array(table->device, table->length, false, &table->value, error))
        return error_code(error);
    table->chunks = calloc(table->chunk_count + 1, sizeof *table->chunks);
    if (!table->chunks)
        return FAIL(error, ST_ENOMEM, "out of memory for a table of %zu elements", table->elements);
    cut_into_chunks(table, table->device->spill != NULL);
    return load_initial(table, tensors, error);
}

int table_init_shard(struct table *table, const struct layout *layout, size_t shard, const st_tensor *given,
                     const struct options *options, struct device *device, struct error *error)
{
    *table = (struct table){.kernels = options->isa ? kernels_at(options->isa - 1) : kernels_best(),
                            .tensors = calloc(layout->tensor_count, sizeof *table->tensors),
                            .tensor_count = layout->tensor_count};
    if (!table->tensors)
        return FAIL_NO_MEMORY(error);
    table->device = device;
    take_blocks(table, layout, shard);
    int status = build(table, given, options, error);
    if (status)
        table_free(table);
    return status;
}

int table_init(struct table *table, const st_tensor *tensors, size_t count, const struct options *options,
               struct error *error)
{
    struct layout layout;
    *table = (struct table){0};
    int status = layout_init(&layout, tensors, count, 1, error);
    if (status == ST_OK)
        status = table_init_shard(table, &layout, 0, tensors, options, NULL, error);
    layout_free(&layout);
    return status;
}

void table_free(struct table *table)
{
    table_free_array(table, table->value);
    table_free_array(table, table->shown);
    if (table->device && --table->device->users == 0)
        table->device->kind->close(table->device);
    free(table->chunks);
    free(table->tensors);
    *table = (struct table){0};
}

void table_set_guard(struct table *table, struct guard guard)
{
    table->guard = table->device->guard = guard;
}

float *table_new_array(const struct table *table)
{
    float *array;
    struct error unused;
    return table->device->kind->new_array(table->device, table->length, true, &array, &unused) ? NULL : array;
}

void table_free_array(const struct table *table, float *array)
{
    if (array)
        table->device->kind->free_array(table->device, array, table->length);
}

int table_reserve(const struct table *table, size_t chunk, struct error *error)
{
    const struct chunk *place = &table->chunks[chunk];
    return table->device->spill ? spill_reserve(table->device->spill, place->offset, place->count, error)
                                : ST_OK;
}

void table_show(struct table *table, float *array)
{
    float *old = atomic_exchange(&table->shown, array);
    for (size_t chunk = 0; old && chunk < table->chunk_count; chunk++) { /* a copy may still be reading it */
        guard_lock(&table->guard, chunk);
        guard_unlock(&table->guard, chunk);
    }
    table_free_array(table, old);
}

void table_use(const struct table *table, size_t chunk, size_t chunks)
{
    struct device *device = table->device;
    struct error error;
    for (struct chunk *place = table->chunks + chunk; place < table->chunks + chunk + chunks; place++) {
        if (!place->blank)
            continue;
        if (spill_insist(device->spill, place->offset, place->count, &error) &&
            !atomic_flag_test_and_set(&device->failing)) {
            device->failure = error;
            atomic_store(&device->failed, true);
        }
        place->blank = false;
    }
}

float *table_fetch(const struct table *table, float *array, size_t chunk, float room[CHUNK])
{
    const struct chunk *place = &table->chunks[chunk];
    if (place->blank)
        return memset(room, 0, place->count * sizeof *room);
    return table->device->kind->fetch(table->device, array + place->offset, place->count, room);
}

void table_store(const struct table *table, float *array, size_t chunk, const float *from)
{
    const struct chunk *place = &table->chunks[chunk];
    if (place->blank && table->kernels->peak(from, place->count) == 0)
        return;
    table_use(table, chunk, 1);
    table->device->kind->store(table->device, array + place->offset, place->count, from);
}

void table_copy(const struct table *table, float *to, const float *from, size_t chunk)
{
    const struct chunk *place = &table->chunks[chunk];
    if (!place->blank)
        table->device->kind->copy(table->device, to + place->offset, from + place->offset, place->count);
}

void table_copy_all(const struct table *table, float *to, const float *from)
{
    bool at_once = table->device->kind->stretch_chunks > 1;
    for (size_t chunk = 0; chunk < (at_once ? 1 : table->chunk_count); chunk++) {
        guard_lock(&table->guard, chunk);
        if (at_once)
            table->device->kind->copy(table->device, to, from, table->length);
        else
            table_copy(table, to, from, chunk);
        guard_unlock(&table->guard, chunk);
    }
}

size_t table_measure(const struct table *table, const float *common, size_t chunk, size_t most, double *norms)
{
    const struct chunk *first = &table->chunks[chunk];
    if (first->blank) {
        norms[0] = 0;
        return 1;
    }
    size_t chunks = min_size(most, table->device->kind->stretch_chunks);
    guard_lock(&table->guard, chunk);
    table->device->kind->measure(table->device, table->value + first->offset,
                                 common ? common + first->offset : NULL, table_count(table, chunk, chunks),
                                 norms);
    guard_unlock(&table->guard, chunk);
    return chunks;
}

size_t table_span(const struct table *table, size_t *chunk, size_t span)
{
    const struct tensor *tensor = &table->tensors[table->chunks[*chunk].tensor];
    *chunk -= (*chunk - tensor->first_chunk) % span;
    return min_size(span, tensor->first_chunk + tensor->chunks - *chunk);
}
