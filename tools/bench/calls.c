/* What st_add and st_copy take on 16M elements while a link is busy, beside plain loops that do the same. The
 * plain loops run between the calls, so they meet the same load. Usage: bench_calls OPTIONS */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/runtime/clock.h"
#include "base/floats.h"
#include "base/median.h"
#include "base/text.h"
#include "scenarios/workloads/distribution.h"

enum { ELEMENTS = 1 << 24, ROUNDS = 101 };
enum { LIBRARY_ADD, PLAIN_ADD, LIBRARY_COPY, PLAIN_COPY, KINDS };

struct arrays {
    float *delta, *plain, *out;
};

static __attribute__((noinline)) void plain_add(float *restrict value, const float *restrict delta)
{
    for (size_t i = 0; i < ELEMENTS; i++)
        value[i] += delta[i];
}

static __attribute__((noinline)) void plain_copy(float *restrict out, const float *restrict value)
{
    for (size_t i = 0; i < ELEMENTS; i++)
        out[i] = value[i];
}

static int call(size_t kind, st_table *table, const struct arrays *arrays)
{
    if (kind == LIBRARY_ADD)
        return st_add(table, 0, arrays->delta, ELEMENTS);
    if (kind == LIBRARY_COPY)
        return st_copy(table, 0, arrays->out, ELEMENTS);
    if (kind == PLAIN_ADD)
        plain_add(arrays->plain, arrays->delta);
    else
        plain_copy(arrays->out, arrays->plain);
    return ST_OK;
}

static int measure(st_table *table, const struct arrays *arrays, const char *options)
{
    double ms[KINDS][ROUNDS], sent = 0;
    st_time start = clock_now();
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t kind = 0; kind < KINDS; kind++) {
            st_time before = clock_now();
            if (call(kind, table, arrays))
                return 1;
            ms[kind][round] = 1000 * to_seconds(clock_now() - before);
        }
    }
    if (st_stat(table, "bytes_sent", &sent))
        return 1;
    printf("%s, sending %.0f Mbit/s\n", options, 8e-6 * sent / to_seconds(clock_now() - start));
    for (size_t kind = 0; kind < KINDS; kind += 2)
        printf("  %-7s %5.1f ms, plain %5.1f ms: %.2f times\n", kind == LIBRARY_ADD ? "st_add" : "st_copy",
               median_of(ms[kind], ROUNDS), median_of(ms[kind + 1], ROUNDS),
               median_of(ms[kind], ROUNDS) / median_of(ms[kind + 1], ROUNDS));
    return 0;
}

int main(int count, char **words)
{
    const char *options = count > 1 ? words[1] : "codec=auto";
    char address[64];
    text_format(address, sizeof address, "unix:/tmp/st-calls-%d", getpid());
    struct arrays arrays = {floats_new(ELEMENTS), floats_new(ELEMENTS), floats_new(ELEMENTS)};
    if (!arrays.delta || !arrays.plain || !arrays.out)
        return 1;
    distribution_fill(0, &(struct random){1}, 1, arrays.delta, ELEMENTS);
    st_tensor tensor = {"w", 2, (int64_t[]){ELEMENTS / 4096, 4096}, NULL};
    st_table *peer = NULL, *table = NULL;
    int failed = st_create_or_fetch(&peer, address, &tensor, 1, options) ||
                 st_create_or_fetch(&table, address, &tensor, 1, options) || measure(table, &arrays, options);
    if (failed)
        fprintf(stderr, "%s\n", st_last_error());
    st_close(table, 0);
    st_close(peer, 0);
    return failed;
}
