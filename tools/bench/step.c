/* What a trainer's step takes on 100M elements in 150 tensors, beside a memcpy of the model, and what the
 * engine takes meanwhile. The other trainer is another process. Usage: bench_step OPTIONS [fp32|bf16] */
#include <sharedtensor/trainer.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/runtime/clock.h"
#include "base/floats.h"
#include "base/median.h"
#include "base/text.h"
#include "codecs/kernels/training.h"
#include "scenarios/workloads/distribution.h"

enum { TENSORS = 150, EACH = 666667, ELEMENTS = TENSORS * EACH, WARM_UP = 6, ROUNDS = 11, STEP_MS = 1000 };

struct model {
    st_type type;
    size_t bytes;
    char *weights;
    float *noise; /* twice as long as a tensor */
    st_trainer *trainer;
};

static int open_model(struct model *model, const char *address, const char *options)
{
    static char names[TENSORS][8];
    st_tensor tensors[TENSORS];
    st_array arrays[TENSORS];
    const int64_t shape[] = {EACH};
    if (!(model->weights = (char *)floats_new(model->bytes / sizeof(float))) ||
        !(model->noise = floats_new((size_t)2 * EACH)))
        return 1;
    distribution_fill(0, &(struct random){(uint64_t)getpid()}, 1e-3F, model->noise, (size_t)2 * EACH);
    for (size_t i = 0; i < TENSORS; i++) {
        text_format(names[i], sizeof names[i], "w%zu", i);
        tensors[i] = (st_tensor){names[i], 1, shape, NULL};
        arrays[i] = (st_array){model->weights + i * (model->bytes / TENSORS), .type = model->type};
    }
    return st_trainer_open(&model->trainer, address, tensors, arrays, TENSORS, options);
}

static void optimize(struct model *model, size_t round)
{
    for (size_t tensor = 0; tensor < TENSORS; tensor++) {
        const float *noise = model->noise + (round * TENSORS + tensor) * 4099 % EACH;
        for (size_t i = 0, at = tensor * EACH; i < EACH; i++, at++)
            weight_set(model->weights, model->type, at,
                       weight_at(model->weights, model->type, at) + noise[i]);
    }
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double engine_seconds(void)
{
    return seconds_of(CLOCK_PROCESS_CPUTIME_ID) - seconds_of(CLOCK_THREAD_CPUTIME_ID);
}

struct timings {
    double steps[ROUNDS], copies[ROUNDS];
};

/* The lag is only a few such steps, so each of them is a whole turn. */
static int take_steps(struct model *model, size_t count, char *copy, struct timings *timings)
{
    st_time start = clock_now();
    for (size_t round = 0; round < count; round++) {
        optimize(model, count + round);
        double before = seconds_of(CLOCK_THREAD_CPUTIME_ID);
        if (st_trainer_step(model->trainer))
            return 1;
        timings->steps[round] = seconds_of(CLOCK_THREAD_CPUTIME_ID) - before;
        if (copy)
            memcpy(copy, model->weights, model->bytes);
        timings->copies[round] = seconds_of(CLOCK_THREAD_CPUTIME_ID) - before - timings->steps[round];
        clock_sleep_until(start + (st_time)(round + 1) * STEP_MS * MILLISECOND);
    }
    return 0;
}

static double bits_sent(const struct model *model)
{
    double bytes = 0;
    st_stat(st_trainer_table(model->trainer), "bytes_sent", &bytes);
    return 8 * bytes;
}

/* The first steps touch the pages, and are not timed. */
static int measure(struct model *model, char *copy)
{
    struct timings timings;
    struct rusage usage;
    if (take_steps(model, WARM_UP, copy, &timings))
        return 1;
    double sent = bits_sent(model), engine = engine_seconds(), seconds = ROUNDS * STEP_MS / 1e3;
    if (take_steps(model, ROUNDS, copy, &timings) || getrusage(RUSAGE_SELF, &usage))
        return 1;
    double held = 1024 * (double)usage.ru_maxrss - 2 * (double)model->bytes;
    if (copy)
        printf(
            "%s: a step takes %.0f ms, %.1f times a memcpy. The engine sends %.0f Mbit/s on %.2f of a core. "
            "Together they hold %.2f floats an element\n",
            model->type == ST_FLOAT32 ? "fp32" : "bf16", 1000 * median_of(timings.steps, ROUNDS),
            median_of(timings.steps, ROUNDS) / median_of(timings.copies, ROUNDS),
            1e-6 * (bits_sent(model) - sent) / seconds, (engine_seconds() - engine) / seconds,
            held / sizeof(float) / ELEMENTS);
    return 0;
}

int main(int count, char **words)
{
    const char *options = count > 1 ? words[1] : "bitrate=100Mbit/s";
    bool is_narrow = count > 2 && strcmp(words[2], "bf16") == 0;
    struct model model = {is_narrow ? ST_BFLOAT16 : ST_FLOAT32,
                          .bytes = (size_t)ELEMENTS * (is_narrow ? 2 : 4)};
    char address[64];
    text_format(address, sizeof address, "unix:/tmp/st-step-%d", getpid());
    pid_t other = fork();
    int failed = other < 0 || open_model(&model, address, options);
    if (!failed && other == 0) /* so that the two take their steps in turn */
        usleep(STEP_MS * 500);
    float *copy = other > 0 ? floats_new(model.bytes / sizeof(float)) : NULL;
    if ((failed = failed || measure(&model, (char *)copy)))
        fprintf(stderr, "%s\n", st_last_error());
    if (other > 0)
        waitpid(other, NULL, 0);
    st_trainer_free(model.trainer);
    floats_free(copy);
    return failed;
}
