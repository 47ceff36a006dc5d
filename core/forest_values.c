/* Whole tensors, block by block. */
#include <math.h>

#include "core/forest.h"

int forest_check_change(const struct forest *forest, size_t tensor, const struct change *change,
                        struct error *error)
{
    /* A tensor without elements has no block, and the change is still vetted. */
    for (size_t i = 0; i < max_size(1, forest->layout.splits[tensor].blocks); i++) {
        struct block block = layout_block(&forest->layout, tensor, i);
        const struct shard *shard = forest_shard(forest, block.shard);
        struct change part = change_after(*change, block.first);
        if (shard && table_check_change(&shard->table, table_whole(&shard->table, tensor), &part, error))
            return error_code(error);
    }
    return ST_OK;
}

void forest_change(const struct forest *forest, struct range range, const struct change *change)
{
    for (size_t done = 0, count; done < range.count; done += count) {
        struct block block = layout_block_at(&forest->layout, range.tensor, range.first + done);
        struct shard *shard = forest_shard(forest, block.shard);
        struct change part = change_after(*change, done);
        size_t skip = range.first + done - block.first;
        count = min_size(range.count - done, block.count - skip);
        if (shard)
            table_change(&shard->table, (struct range){range.tensor, skip, count}, &part);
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
