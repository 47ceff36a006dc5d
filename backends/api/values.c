/* The functions of sharedtensor.h that read and change the replica. They run on the caller's thread. */
#include "backends/api/api.h"
#include "backends/api/checkpoint.h"
#include "backends/api/wait.h"
#include "backends/instrument/meter.h"
#include "backends/instrument/simulated.h"

static int check_array(const st_table *table, size_t tensor, const float *array, size_t elements,
                       const char *name)
{
    if (api_check_table(table) || layout_check_size(&table->forest.layout, tensor, elements, api_error()))
        return error_code(api_error());
    return array || elements == 0 ? ST_OK : FAIL(api_error(), ST_EINVAL, "%s is NULL", name);
}

static bool step_owes_little(st_table *table, void *tensor)
{
    return table->limits.max_owed == 0 ||
           forest_owed(&table->forest, *(size_t *)tensor) <= table->limits.max_owed;
}

static int await_room(st_table *table, size_t tensor)
{
    if (api_check_staying(table))
        return error_code(api_error());
    int status =
        atomic_load(&table->adds_may_wait) ? wait_for(table, step_owes_little, &tensor, NEVER) : ST_OK;
    return status ? wait_failure(table, status, api_error()) : ST_OK;
}

static int refuse(const st_table *table, const struct change *change)
{
    static const char *const names[] = {
        [CHANGE_NOTHING] = "copy", [CHANGE_ADD] = "add", [CHANGE_APPLY] = "operation"};
    meter_note_refusal(table, api_error());
    return FAIL_IN(api_error(), "the %s is refused", names[change->kind]);
}

enum { CHUNKS_PER_REPORT = (1 << 20) / CHUNK };

/* The loop hears of each stretch as it is done, so a large tensor is on its way before the call returns. Told
 * of less, it would fill a link's window with fine detail of those chunks, and the others would wait behind
 * that. */
static void change_block(st_table *table, struct shard *shard, size_t tensor, const struct change *change)
{
    struct table *replica = &shard->table;
    const struct tensor *block = &replica->tensors[tensor];
    for (size_t first = 0, reported = 0; first < block->chunks; first += SLICE_CHUNKS) {
        struct range slice = table_chunks(replica, tensor, first, SLICE_CHUNKS);
        struct change part = change_after(*change, block->first + slice.first);
        table_change(replica, slice, &part);
        size_t done = min_size(first + SLICE_CHUNKS, block->chunks);
        if (change->kind == CHANGE_NOTHING || done < min_size(reported + CHUNKS_PER_REPORT, block->chunks))
            continue;
        loop_report_add(table, shard, block->first_chunk + reported, done - reported);
        reported = done;
    }
}

/* A GPU takes all the blocks together. */
static void change_blocks(st_table *table, size_t tensor, const struct change *change)
{
    const struct forest *forest = &table->forest;
    bool is_together = device_is_shared(forest_device(forest));
    if (is_together)
        forest_change(forest, forest_whole(forest, tensor), change);
    EACH_SHARD (shard, forest) {
        const struct tensor *block = &shard->table.tensors[tensor];
        if (!is_together)
            change_block(table, shard, tensor, change);
        else if (change->kind != CHANGE_NOTHING && block->chunks > 0)
            loop_report_add(table, shard, block->first_chunk, block->chunks);
    }
}

static int make_change(st_table *table, size_t tensor, struct change change)
{
    const struct forest *forest = &table->forest;
    size_t elements = forest->layout.tensors[tensor].count;
    if (forest_check_change(forest, tensor, &change, api_error()) ||
        (change.kind != CHANGE_NOTHING && await_room(table, tensor)) ||
        change_listeners_before(&table->change_listeners, tensor, elements, &change, api_error()))
        return refuse(table, &change);
    if (change.kind != CHANGE_NOTHING)
        pthread_rwlock_rdlock(&table->tensor_locks[tensor]);
    change_blocks(table, tensor, &change);
    if (change.kind != CHANGE_NOTHING)
        pthread_rwlock_unlock(&table->tensor_locks[tensor]);
    change_listeners_after(&table->change_listeners, tensor, elements, &change);
    return forest_status(forest, api_error());
}

bool table_can_train(const st_table *table, bool on_device)
{
    const struct device *device = forest_device(&table->forest);
    return table->change_listeners.count == 0 && !device->spill && device->kind->in_host_memory != on_device;
}

static int train_on_device(st_table *table, const struct train_turn *turns, bool adds)
{
    struct table *tables[MAX_SHARDS];
    for (size_t i = 0; i < table->forest.count; i++)
        tables[i] = &table->forest.shards[i].table;
    if (tables_train(tables, table->forest.count, turns, api_error()))
        return error_code(api_error());
    EACH_SHARD (shard, &table->forest)
        if (adds)
            loop_report_add(table, shard, 0, shard->table.chunk_count);
    return ST_OK;
}

static int train_shards(st_table *table, const struct train_turn *turns, bool adds)
{
    if (device_is_shared(forest_device(&table->forest)))
        return train_on_device(table, turns, adds);
    EACH_SHARD (shard, &table->forest) {
        for (size_t first = 0, count; first < shard->table.chunk_count; first += count) {
            count = min_size(CHUNKS_PER_REPORT, shard->table.chunk_count - first);
            if (table_train_chunks(&shard->table, turns, first, count, api_error()))
                return error_code(api_error());
            if (adds)
                loop_report_add(table, shard, first, count);
        }
    }
    return ST_OK;
}

int table_train(st_table *table, const struct train_turn *turns, void *stream)
{
    struct device *device = forest_device(&table->forest);
    struct change add = {CHANGE_ADD, .on_device = true, .stream = stream};
    size_t count = table->forest.layout.tensor_count;
    bool adds = false;
    if (!device->kind->in_host_memory && device->kind->admit(device, &add, 1, api_error()))
        return refuse(table, &add);
    for (size_t tensor = 0; tensor < count; tensor++) {
        if (turns[tensor].adds && await_room(table, tensor))
            return refuse(table, &add);
        adds |= turns[tensor].adds;
    }
    pthread_rwlock_rdlock(&table->tensor_locks[count]);
    int status = train_shards(table, turns, adds);
    pthread_rwlock_unlock(&table->tensor_locks[count]);
    return status ? status : forest_status(&table->forest, api_error());
}

struct turn_request {
    size_t tensor;
    bool has_claimed;
};

/* Another of this member's threads may have to end its turn first. */
static bool step_take_turn(st_table *table, void *argument)
{
    struct turn_request *request = argument;
    request->has_claimed = request->has_claimed || forest_claim_turn(&table->forest, request->tensor);
    return (request->has_claimed && forest_has_turn(&table->forest)) || atomic_load(&table->is_leaving);
}

static bool step_end_turn(st_table *table, void *unused)
{
    (void)unused;
    forest_end_turn(&table->forest);
    uv_async_send(&table->wake); /* that thread may have had its look in this turn of the loop already */
    return true;
}

int table_change_tensor(st_table *table, size_t tensor, struct change change)
{
    if (change.kind != CHANGE_APPLY || (change.operation != ST_MULTIPLY && change.operation != ST_DIVIDE))
        return make_change(table, tensor, change);
    struct turn_request request = {.tensor = tensor};
    int status = wait_for(table, step_take_turn, &request, NEVER);
    status = status ? wait_failure(table, status, api_error()) : make_change(table, tensor, change);
    if (request.has_claimed)
        loop_await(table, step_end_turn, NULL, NEVER);
    return status;
}

int st_copy(st_table *table, size_t tensor, float *out, size_t elements)
{
    if (check_array(table, tensor, out, elements, "out") || simulated_look(table, tensor, api_error()))
        return error_code(api_error());
    return table_change_tensor(table, tensor, (struct change){.out = out});
}

int st_add(st_table *table, size_t tensor, const float *delta, size_t elements)
{
    if (check_array(table, tensor, delta, elements, "delta"))
        return error_code(api_error());
    return table_change_tensor(table, tensor, (struct change){CHANGE_ADD, .operand = delta});
}

int st_exchange(st_table *table, size_t tensor, const float *delta, float *out, size_t elements)
{
    if (check_array(table, tensor, delta, elements, "delta") ||
        check_array(table, tensor, out, elements, "out"))
        return error_code(api_error());
    return table_change_tensor(table, tensor, (struct change){CHANGE_ADD, .operand = delta, .out = out});
}

int st_apply(st_table *table, size_t tensor, st_operation operation, const float *operand, size_t elements)
{
    if (check_array(table, tensor, operand, elements, "the operand"))
        return error_code(api_error());
    return table_change_tensor(table, tensor, (struct change){CHANGE_APPLY, operation, .operand = operand});
}

int st_apply_scalar(st_table *table, size_t tensor, st_operation operation, float operand)
{
    if (api_check_table(table) || layout_check_index(&table->forest.layout, tensor, api_error()))
        return error_code(api_error());
    return table_change_tensor(table, tensor, (struct change){CHANGE_APPLY, operation, .scalar = operand});
}

static int change_on_device(st_table *table, size_t tensor, struct change change, void *stream)
{
    change.on_device = true;
    change.stream = stream;
    return table_change_tensor(table, tensor, change);
}

int st_copy_device(st_table *table, size_t tensor, float *out, size_t elements, void *stream)
{
    if (check_array(table, tensor, out, elements, "out") || simulated_look(table, tensor, api_error()))
        return error_code(api_error());
    return change_on_device(table, tensor, (struct change){.out = out}, stream);
}

int st_add_device(st_table *table, size_t tensor, const float *delta, size_t elements, void *stream)
{
    if (check_array(table, tensor, delta, elements, "delta"))
        return error_code(api_error());
    return change_on_device(table, tensor, (struct change){CHANGE_ADD, .operand = delta}, stream);
}

int st_exchange_device(st_table *table, size_t tensor, const float *delta, float *out, size_t elements,
                       void *stream)
{
    if (check_array(table, tensor, delta, elements, "delta") ||
        check_array(table, tensor, out, elements, "out"))
        return error_code(api_error());
    return change_on_device(table, tensor, (struct change){CHANGE_ADD, .operand = delta, .out = out}, stream);
}

int st_apply_device(st_table *table, size_t tensor, st_operation operation, const float *operand,
                    size_t elements, void *stream)
{
    if (check_array(table, tensor, operand, elements, "the operand"))
        return error_code(api_error());
    return change_on_device(table, tensor, (struct change){CHANGE_APPLY, operation, .operand = operand},
                            stream);
}

int st_note_device_cache(st_table *table, size_t bytes)
{
    if (api_check_table(table))
        return error_code(api_error());
    struct device *device = forest_device(&table->forest);
    if (device->kind->note_cache)
        device->kind->note_cache(device, bytes);
    return ST_OK;
}

int st_offload(st_table *table)
{
    if (api_check_table(table))
        return error_code(api_error());
    struct device *device = forest_device(&table->forest);
    return device->kind->offload ? device->kind->offload(device, api_error()) : ST_OK;
}

static size_t row_width(const struct tensor *tensor)
{
    return tensor->count > 0 ? tensor->columns : 0;
}

static int check_rows(const st_table *table, size_t index, const int64_t *rows, size_t count,
                      const float *array, size_t elements)
{
    struct error *error = api_error();
    if (api_check_table(table) || layout_check_index(&table->forest.layout, index, error))
        return error_code(error);
    const struct tensor *tensor = &table->forest.layout.tensors[index];
    size_t width = row_width(tensor), expected;
    if (tensor->ndim == 0)
        return FAIL(error, ST_EINVAL, "tensor \"%s\" is a scalar, and has no rows", tensor->name);
    if ((!rows && count > 0) || (!array && elements > 0))
        return FAIL(error, ST_EINVAL, "%s is NULL", !rows && count > 0 ? "rows" : "the array");
    for (size_t i = 0; i < count; i++)
        if (rows[i] < 0 || (uint64_t)rows[i] >= tensor->shape[0])
            return FAIL(error, ST_EINVAL, "there is no row %lld in \"%s\", which has %zu", (long long)rows[i],
                        tensor->name, (size_t)tensor->shape[0]);
    if (__builtin_mul_overflow(count, width, &expected) || expected != elements)
        return FAIL(error, ST_EINVAL, "%zu rows of \"%s\", of %zu elements each, are not %zu elements", count,
                    tensor->name, width, elements);
    return ST_OK;
}

/* Blocks are whole rows, so a row lies in one shard. */
struct row {
    struct shard *shard;
    struct range range;
};

static struct row find_row(const st_table *table, size_t tensor, int64_t row)
{
    const struct layout *layout = &table->forest.layout;
    size_t width = row_width(&layout->tensors[tensor]), first = (size_t)row * width;
    struct block block = layout_block_at(layout, tensor, first);
    return (struct row){&table->forest.shards[block.shard], {tensor, first - block.first, width}};
}

int st_copy_rows(st_table *table, size_t tensor, const int64_t *rows, size_t count, float *out,
                 size_t elements)
{
    if (check_rows(table, tensor, rows, count, out, elements))
        return error_code(api_error());
    for (size_t i = 0; i < count && elements > 0; i++) {
        struct row row = find_row(table, tensor, rows[i]);
        table_change(&row.shard->table, row.range, &(struct change){.out = out + i * row.range.count});
    }
    return forest_status(&table->forest, api_error());
}

int st_add_rows(st_table *table, size_t tensor, const int64_t *rows, size_t count, const float *delta,
                size_t elements)
{
    if (check_rows(table, tensor, rows, count, delta, elements))
        return error_code(api_error());
    for (size_t i = 0; i < count && elements > 0; i++) {
        struct row row = find_row(table, tensor, rows[i]);
        struct change add = {CHANGE_ADD, .operand = delta + i * row.range.count};
        if (table_check_change(&row.shard->table, row.range, &add, api_error()))
            return refuse(table, &add);
    }
    if (await_room(table, tensor))
        return FAIL_IN(api_error(), "the add is refused");
    change_listeners_enter(&table->change_listeners);
    change_listeners_tell(&table->change_listeners, &(struct addition){tensor, rows, count, delta, elements});
    pthread_rwlock_rdlock(&table->tensor_locks[tensor]);
    for (size_t i = 0; i < count && elements > 0; i++) {
        struct row row = find_row(table, tensor, rows[i]);
        table_change(&row.shard->table, row.range,
                     &(struct change){CHANGE_ADD, .operand = delta + i * row.range.count});
        size_t first = row.range.first / CHUNK, end = divide_up(row.range.first + row.range.count, CHUNK);
        loop_report_add(table, row.shard, row.shard->table.tensors[tensor].first_chunk + first, end - first);
    }
    pthread_rwlock_unlock(&table->tensor_locks[tensor]);
    change_listeners_leave(&table->change_listeners);
    return forest_status(&table->forest, api_error());
}

int st_save(st_table *table, const char *path)
{
    if (api_check_table(table))
        return error_code(api_error());
    if (!path || !path[0])
        return FAIL(api_error(), ST_EINVAL, "the path is %s", path ? "empty" : "NULL");
    return checkpoint_save(&table->forest, table->tensor_locks, path, api_error());
}
