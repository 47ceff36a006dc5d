/* Building an st_table and taking it apart. */
#include "backends/runtime/handle.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/api/checkpoint.h"
#include "backends/api/wait.h"

static void lock_chunk(void *locks, size_t chunk)
{
    pthread_mutex_lock((pthread_mutex_t *)locks + chunk);
}

static void unlock_chunk(void *locks, size_t chunk)
{
    pthread_mutex_unlock((pthread_mutex_t *)locks + chunk);
}

static void lock_all(void *locks, size_t chunk)
{
    (void)chunk;
    lock_chunk(locks, 0);
}

static void unlock_all(void *locks, size_t chunk)
{
    (void)chunk;
    unlock_chunk(locks, 0);
}

/* A device that works on many chunks at once has one lock for them all, which it takes again itself. */
static void set_guard(struct table *table, pthread_mutex_t *locks)
{
    bool one = device_is_shared(table->device);
    pthread_mutexattr_t type;
    pthread_mutexattr_init(&type);
    pthread_mutexattr_settype(&type, one ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_DEFAULT);
    for (size_t i = 0; i <= table->chunk_count; i++)
        pthread_mutex_init(&locks[i], &type);
    pthread_mutexattr_destroy(&type);
    struct guard guard = {one ? lock_all : lock_chunk, one ? unlock_all : unlock_chunk, locks};
    table_set_guard(table, one && table->device->guard.lock ? table->device->guard : guard);
}

static int open_lanes(st_table *table, struct error *error)
{
    if (!(table->lanes = calloc(table->forest.count, sizeof *table->lanes)))
        return FAIL_NO_MEMORY(error);
    EACH_SHARD (shard, &table->forest) {
        struct lane *lane = handle_lane(table, shard);
        lane->slices_added = calloc(shard->table.chunk_count / SLICE_CHUNKS + 1, sizeof *lane->slices_added);
        lane->chunk_locks = calloc(shard->table.chunk_count + 1, sizeof(pthread_mutex_t));
        if (lane->chunk_locks)
            set_guard(&shard->table, lane->chunk_locks);
        if (!lane->slices_added || !lane->chunk_locks)
            return FAIL_NO_MEMORY(error);
        lane->lock_count = shard->table.chunk_count + 1;
    }
    return ST_OK;
}

static void close_lane(struct lane *lane)
{
    for (size_t i = 0; i < lane->lock_count; i++)
        pthread_mutex_destroy(&lane->chunk_locks[i]);
    free(lane->chunk_locks);
    free(lane->slices_added);
}

/* A save goes first, or adds that overlap one another would keep it waiting for ever. */
static int open_tensor_locks(st_table *table, struct error *error)
{
    size_t count = table->forest.layout.tensor_count + 1;
    if (!(table->tensor_locks = calloc(count, sizeof *table->tensor_locks)))
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        table->tensor_locks[i] = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return ST_OK;
}

static void run_on_pool(void *table, void (*task)(void *, size_t, size_t), void *argument, size_t count)
{
    pool_run(((st_table *)table)->pool, task, argument, count);
}

static void tell_observer(void *table, size_t first, const float *value, size_t count)
{
    const struct observer *observer = &((st_table *)table)->observer;
    observer->changed(observer->context, first, value, count);
}

static int build(st_table *table, const st_tensor *tensors, size_t count, struct error *error)
{
    if (forest_init(&table->forest, tensors, count, &table->options, error))
        return error_code(error);
    gethostname(table->forest.program.host, HOST_NAME_TEXT - 1);
    if (table->options.restore[0] && checkpoint_restore(&table->forest, table->options.restore, error))
        return error_code(error);
    if (open_lanes(table, error) || open_tensor_locks(table, error))
        return error_code(error);
    if (table->options.threads > 1 && pool_create(&table->pool, table->options.threads, error))
        return error_code(error);
    int status = uv_random(NULL, NULL, &table->id, sizeof table->id, 0, NULL);
    if (status)
        return FAIL(error, ST_ENOMEM, "cannot draw an id for this member: %s", uv_strerror(status));
    table->id |= 1;
    struct host host = {table, table->pool ? run_on_pool : NULL,
                        table->observer.changed ? tell_observer : NULL,
                        table->observer.measure_overshoot || table->options.overshoot, .news = log_news};
    return forest_start(&table->forest, table->id, host, error);
}

static void unbuild(st_table *table)
{
    size_t lanes = table->lanes ? table->forest.count : 0;
    forest_free(&table->forest);
    pool_destroy(table->pool);
    for (size_t i = 0; i < lanes; i++)
        close_lane(&table->lanes[i]);
    free(table->lanes);
    free(table->tensor_locks);
    table->tensor_locks = NULL;
    table->pool = NULL;
    table->lanes = NULL;
}

int handle_rebuild(st_table *table, const st_tensor *tensors, size_t count, const struct options *options,
                   struct error *error)
{
    unbuild(table);
    table->options = *options;
    return build(table, tensors, count, error);
}

static void take_apart(st_table *table)
{
    unbuild(table);
    record_close(table->record);
    tls_key_free(table->key);
    free(table);
}

int handle_new(st_table **out, const st_tensor *tensors, size_t count, const struct options *options,
               struct observer observer, struct error *error)
{
    st_table *table = calloc(1, sizeof *table);
    if (!table)
        return FAIL_NO_MEMORY(error);
    table->options = *options;
    table->limits = options->limits;
    table->adds_may_wait = options->limits.max_owed > 0;
    table->observer = observer;
    table->restore = options->restore[0] ? RESTORE_LOADED : RESTORE_NONE;
    table->process = getpid();
    if ((options->key_file[0] && tls_key_load(&table->key, options->key_file, error)) ||
        build(table, tensors, count, error) || loop_start(table, error)) {
        take_apart(table);
        return error_code(error);
    }
    *out = table;
    return ST_OK;
}

static bool step_leave(st_table *table, void *unused)
{
    (void)unused;
    forest_leave(&table->forest);
    return forest_departure(&table->forest) > LEAVING;
}

static bool step_quit(st_table *table, void *departure)
{
    listen_stop(table);
    peers_drop_strangers(table);
    forest_quit(&table->forest);
    *(enum departure *)departure = forest_departure(&table->forest);
    return !table->peers;
}

enum departure handle_hang_up(st_table *table, st_time deadline)
{
    enum departure departure = LEFT_ALONE;
    if (table->forest.started)
        wait_for(table, step_quit, &departure, deadline);
    return departure;
}

void handle_free(st_table *table)
{
    loop_stop(table);
    take_apart(table);
}

void handle_close(st_table *table, st_time deadline)
{
    int status = table->forest.started ? wait_for(table, step_leave, NULL, deadline) : ST_OK;
    handle_hang_up(table, status ? clock_now() : deadline);
    handle_free(table);
}

struct second_try {
    const st_tensor *tensors;
    size_t count;
    struct error *error;
    int status;
};

static bool step_take_shards(st_table *table, void *argument)
{
    struct second_try *again = argument;
    if (table->options.shards || !table->forest.shards_there || forest_is_member(&table->forest))
        return true;
    struct options options = table->options;
    options.shards_found = table->forest.shards_there;
    peers_drop_all(table);
    again->status = handle_rebuild(table, again->tensors, again->count, &options, again->error);
    return true;
}

/* A member that is given no `shards` takes those of the table that it finds. */
static int join_any_shards(st_table *table, const char *address, const st_tensor *tensors, size_t count,
                           struct error *error)
{
    struct second_try again = {tensors, count, error, join_or_create(table, address, error)};
    if (again.status != ST_EMISMATCH)
        return again.status;
    loop_await(table, step_take_shards, &again, NEVER);
    table->observer.only_joins = true;
    return again.status ? again.status : join_or_create(table, address, error);
}

int observed_open(st_table **out, const char *address, const st_tensor *tensors, size_t count,
                  const struct options *options, struct observer observer, struct error *error)
{
    st_table *table;
    if (handle_new(&table, tensors, count, options, observer, error))
        return error_code(error);
    if (record_open(&table->record, options, tensors, count, error) ||
        join_any_shards(table, address, tensors, count, error) || record_begin(table->record, table, error)) {
        handle_close(table, clock_now() + SECOND);
        return FAIL_IN(error, "cannot join %.200s", address[0] ? address : options->servers);
    }
    *out = table;
    return ST_OK;
}

static bool step_counters(st_table *table, void *out)
{
    *(struct counters *)out = forest_counters(&table->forest);
    forest_reset_overshoot(&table->forest);
    return true;
}

struct counters observed_counters(st_table *table)
{
    struct counters counters;
    loop_await(table, step_counters, &counters, NEVER);
    return counters;
}
