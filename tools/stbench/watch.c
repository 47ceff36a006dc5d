#include "tools/stbench/watch.h"

#include <stdlib.h>

#include "codecs/codec.h"
#include "codecs/norm.h"
#include "tools/stbench/roles.h"

struct watched_chunk {
    size_t first;
    double error; /* squared */
};

static struct watched_chunk *chunks_of(const struct watch *watch, size_t *count)
{
    *count = watch->chunks.size / sizeof(struct watched_chunk);
    return (struct watched_chunk *)(void *)watch->chunks.data;
}

static void sum_afresh(struct watch *watch)
{
    size_t count;
    const struct watched_chunk *chunks = chunks_of(watch, &count);
    watch->total = 0;
    for (size_t i = 0; i < count; i++)
        watch->total += chunks[i].error;
    watch->summed_at = watch->total;
}

static void watch_block(struct watch *watch, size_t first, size_t count, double target, bool has_it)
{
    for (size_t end = first + count; first < end; first += CHUNK) {
        double norm = norm_of(watch->kernels, watch->truth + first, min_size(CHUNK, end - first));
        struct watched_chunk chunk = {first, has_it ? 0 : norm * norm};
        put_bytes(&watch->chunks, &chunk, sizeof chunk);
        watch->limit += target * target * norm * norm;
    }
}

int watch_init(struct watch *watch, const struct run *run, const struct model *model, size_t node,
               const float *truth, struct error *error)
{
    struct layout layout;
    *watch = (struct watch){.kernels = kernels_best(), .truth = truth};
    int status = run_layout(run, model, &layout, error);
    for (size_t tensor = 0; status == ST_OK && tensor < layout.tensor_count; tensor++) {
        for (size_t i = 0; i < layout.splits[tensor].blocks; i++) {
            struct block block = layout_block(&layout, tensor, i);
            watch_block(watch, layout.splits[tensor].offset + block.first, block.count, run->target_error,
                        run_worker_at(run, node) == 0);
        }
    }
    layout_free(&layout);
    sum_afresh(watch);
    return status == ST_OK && watch->chunks.failed ? FAIL_NO_MEMORY(error) : status;
}

void watch_free(struct watch *watch)
{
    buffer_free(&watch->chunks);
}

static int by_first(const void *first, const void *chunk)
{
    size_t a = *(const size_t *)first, b = ((const struct watched_chunk *)chunk)->first;
    return (a > b) - (a < b);
}

void watch_update(struct watch *watch, size_t first, const float *value, size_t count)
{
    size_t chunk_count;
    struct watched_chunk *chunks = chunks_of(watch, &chunk_count);
    struct watched_chunk *chunk = bsearch(&first, chunks, chunk_count, sizeof *chunks, by_first);
    double error = norm_owed(watch->kernels, watch->truth + first, value, count);
    watch->total += error * error - chunk->error;
    chunk->error = error * error;
    watch->summed_at = fmax(watch->summed_at, watch->total);
    if (watch->total < watch->summed_at / 1024) /* before the running sum's own rounding shows */
        sum_afresh(watch);
}
