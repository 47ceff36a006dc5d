/* A trainer's turns beside the replica: a chunk at a time on the processor, and all at once on a GPU. */
#include <stdlib.h>

#include "core/table/table.h"

/* Returns how many tasks there are: one for each tensor among the chunks. `before` chunks come before them.
 */
static size_t describe(const struct table *table, const struct train_turn *turns, size_t first, size_t count,
                       size_t before, struct turn_task *tasks)
{
    size_t made = 0;
    float *shown = table->shown;
    for (size_t done = 0, chunks; done < count; done += chunks) {
        const struct chunk *chunk = &table->chunks[first + done];
        const struct tensor *block = &table->tensors[chunk->tensor];
        struct train_turn turn = turns[chunk->tensor];
        size_t skipped = first + done - block->first_chunk;
        chunks = min_size(count - done, block->chunks - skipped);
        turn.job = train_job_part(turn.job, block->first + skipped * CHUNK,
                                  table_count(table, first + done, chunks));
        tasks[made++] = (struct turn_task){turn, (shown && !turn.adds ? shown : table->value) + chunk->offset,
                                           before + done};
    }
    return made;
}

int table_train_chunks(struct table *table, const struct train_turn *turns, size_t first, size_t count,
                       struct error *error)
{
    int status = ST_OK;
    for (size_t chunk = first; chunk < first + count && status == ST_OK; chunk++) {
        struct turn_task task;
        struct effect effect = {0};
        guard_lock(&table->guard, chunk);
        describe(table, turns, chunk, 1, 0, &task);
        status = table->device->kind->turn(table->device, &task, 1, 1, &effect, error);
        chunk_book(&table->chunks[chunk], effect);
        guard_unlock(&table->guard, chunk);
    }
    return status;
}

static int turn_together(struct table *const *tables, size_t count, const struct train_turn *turns,
                         struct turn_task *tasks, struct effect *effects, struct error *error)
{
    struct device *device = tables[0]->device;
    size_t made = 0, chunks = 0;
    guard_lock(&device->guard, 0);
    for (size_t i = 0; i < count; chunks += tables[i++]->chunk_count)
        made += describe(tables[i], turns, 0, tables[i]->chunk_count, chunks, tasks + made);
    int status = device->kind->turn(device, tasks, made, chunks, effects, error);
    for (size_t i = 0; i < count && status == ST_OK; i++)
        for (size_t chunk = 0; chunk < tables[i]->chunk_count; chunk++)
            chunk_book(&tables[i]->chunks[chunk], *effects++);
    guard_unlock(&device->guard, 0);
    return status;
}

int tables_train(struct table *const *tables, size_t count, const struct train_turn *turns,
                 struct error *error)
{
    size_t most_tasks = 0, chunks = 0;
    for (size_t i = 0; i < count; i++) {
        most_tasks += min_size(tables[i]->tensor_count, tables[i]->chunk_count);
        chunks += tables[i]->chunk_count;
    }
    if (chunks == 0 || most_tasks == 0)
        return ST_OK;
    struct turn_task *tasks = malloc(most_tasks * sizeof *tasks);
    struct effect *effects = malloc(chunks * sizeof *effects);
    int status =
        tasks && effects ? turn_together(tables, count, turns, tasks, effects, error) : FAIL_NO_MEMORY(error);
    free(tasks);
    free(effects);
    return status;
}
