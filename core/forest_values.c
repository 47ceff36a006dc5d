/* Whole tensors, block by block. */
#include <math.h>

#include "core/forest.h"

/* The next blocks of a range that can go to a device together, and how many elements they and those that the
 * member does not hold take up. */
struct block_run {
    struct span spans[MAX_STRETCHES];
    size_t count, elements;
};

static void find_run(struct block_run *run, const struct forest *forest, struct range range, size_t done)
{
    size_t most = device_is_shared(forest_device(forest)) && !forest->options->serves ? MAX_STRETCHES : 1;
    run->count = run->elements = 0;
    for (size_t blocks = 0; blocks < most && done + run->elements < range.count; blocks++) {
        size_t first = range.first + done + run->elements;
        struct block block = layout_block_at(&forest->layout, range.tensor, first);
        struct shard *shard = forest_shard(forest, block.shard);
        struct range part = {range.tensor, first - block.first,
                             min_size(range.first + range.count, block.first + block.count) - first};
        if (shard)
            run->spans[run->count++] = (struct span){&shard->table, part};
        run->elements += part.count;
    }
}

int forest_check_change(const struct forest *forest, size_t tensor, const struct change *change,
                        struct error *error)
{
    struct range whole = forest_whole(forest, tensor);
    struct block_run run;
    if (whole.count == 0) /* it has no block, and the change is still vetted */
        return table_check_change(&forest->shards[0].table, whole, change, error);
    for (size_t done = 0; done < whole.count; done += run.elements) {
        struct change part = change_after(*change, done);
        find_run(&run, forest, whole, done);
        if (run.count > 0 && spans_check_change(run.spans, run.count, &part, error))
            return error_code(error);
    }
    return ST_OK;
}

void forest_change(const struct forest *forest, struct range range, const struct change *change)
{
    struct block_run run;
    for (size_t done = 0; done < range.count; done += run.elements) {
        struct change part = change_after(*change, done);
        find_run(&run, forest, range, done);
        if (run.count > 0)
            spans_change(run.spans, run.count, &part);
    }
}

void forest_collect(struct forest *forest, size_t tensor)
{
    EACH_SHARD (shard, forest)
        node_collect(shard->node, shard->table.tensors[tensor].first_chunk,
                     shard->table.tensors[tensor].chunks);
}

double forest_owed(const struct forest *forest, size_t tensor)
{
    double owed = 0, norm = 0;
    EACH_SHARD (shard, forest)
        owed = hypot(owed, node_owed(shard->node, tensor));
    if (owed == 0)
        return 0;
    EACH_SHARD (shard, forest)
        norm = hypot(norm, node_norm(shard->node, tensor));
    return norm > 0 ? owed / norm : 1;
}
