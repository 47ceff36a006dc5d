/* Building a forest and taking it apart. */
#include "core/forest.h"

#include <math.h>
#include <stdlib.h>

#include "core/sync/mux.h"

static int check_limits(const struct forest *forest, const struct limits *limits, struct error *error)
{
    if (limits_check(limits, error))
        return error_code(error);
    if (options_name_shards(forest->options) && limits->bitrate_bps > 0 &&
        limits->bitrate_bps < LEAST_BITRATE_BPS * (double)forest->count)
        return FAIL(error, ST_EINVAL,
                    "a bitrate under %zukbit/s leaves no room beside the heartbeats of %zu shards",
                    forest->count, forest->count);
    return ST_OK;
}

int forest_init(struct forest *forest, const st_tensor *tensors, size_t count, const struct options *options,
                struct error *error)
{
    *forest = (struct forest){
        .options = options, .servers = options_servers(options), .program.loss = NAN, .stands_for = 1};
    if (options_check_servers(options, error) ||
        layout_init(&forest->layout, tensors, count, options_shards(options), error))
        return error_code(error);
    if (!(forest->shards = calloc(forest->layout.shards, sizeof *forest->shards)))
        return FAIL_NO_MEMORY(error);
    size_t first = options->serves ? options->server : 0, step = options->serves ? forest->servers : 1;
    for (size_t index = first; index < forest->layout.shards; index += step) {
        struct shard *shard = &forest->shards[forest->count];
        shard->index = index;
        struct device *shared =
            forest->count > 0 && device_is_shared(forest_device(forest)) ? forest_device(forest) : NULL;
        if (table_init_shard(&shard->table, &forest->layout, index, tensors, options, shared, error))
            return error_code(error);
        forest->count++;
    }
    return check_limits(forest, &options->limits, error);
}

int forest_start(struct forest *forest, uint64_t id, struct host host, struct error *error)
{
    EACH_SHARD (shard, forest)
        if (node_create(forest, shard, id, host, error))
            return error_code(error);
    forest->started = true;
    return ST_OK;
}

void forest_free(struct forest *forest)
{
    EACH_SHARD (shard, forest) {
        node_destroy(shard->node);
        table_free(&shard->table);
    }
    mux_free_all(forest);
    dealer_free(&forest->dealer);
    free(forest->shards);
    layout_free(&forest->layout);
    *forest = (struct forest){0};
}

size_t forest_elements(const struct forest *forest)
{
    size_t elements = 0;
    EACH_SHARD (shard, forest)
        elements += shard->table.elements;
    return elements;
}

int forest_status(const struct forest *forest, struct error *why)
{
    EACH_SHARD (shard, forest)
        if (device_status(shard->table.device, why))
            return error_code(why);
    return ST_OK;
}

int forest_set_limits(struct forest *forest, const struct limits *limits, struct error *error)
{
    if (check_limits(forest, limits, error))
        return error_code(error);
    if (forest->pacer.rate > 0 &&
        limits->bitrate_bps != 8 * forest->pacer.rate) /* it may have been the limit */
        forest->capacity.is_limit = false;
    EACH_SHARD (shard, forest)
        node_set_limits(shard->node, limits);
    return ST_OK;
}

void forest_set_encode_rate(struct forest *forest, double elements_per_second)
{
    EACH_SHARD (shard, forest)
        node_set_encode_rate(shard->node, elements_per_second);
}

void forest_note_steps(struct forest *forest, uint64_t steps)
{
    forest->steps = steps;
}
