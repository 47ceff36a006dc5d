#include "tools/stbench/plan/rehearsal.h"

#include <stdlib.h>

#include "codecs/norm.h"
#include "netsim/sim_scale.h"
#include "scenarios/workloads/distribution.h"
#include "tools/stbench/config/roles.h"

/* An add is a stretch of one array of Gaussians, from one of this many places. Drawing each afresh would take
 * longer than all the rest. */
enum { NOISE_OFFSETS = 1 << 16 };

/* On the engine's clock, which is slowed to match. In a longer step it would mostly send heartbeats. */
#define LONGEST_STEP_S 300

static st_time interval_of(const struct rehearsal *rehearsal, const struct random_walker *walker)
{
    return later(walker->step_time, rehearsal->add_every);
}

/* Each step has a variance of 1. */
static void add_steps(struct rehearsal *rehearsal, size_t node, double steps)
{
    const float *noise = rehearsal->noise + random_below(&rehearsal->random, NOISE_OFFSETS);
    float size = (float)sqrt(steps), *update = rehearsal->scratch, *truth = rehearsal->truth;
    for (size_t i = 0, count = rehearsal->elements; i < count; i++) {
        update[i] = size * noise[i];
        truth[i] += update[i];
    }
    rehearsal->walkers[node].steps += steps;
    if (job_trains(rehearsal->job))
        forest_note_steps(&rehearsal->sim->members[node].forest, (uint64_t)rehearsal->walkers[node].steps);
    if (rehearsal->status == ST_OK)
        rehearsal->status = sim_add(rehearsal->sim, node, 0, update, rehearsal->error);
}

static void on_add(void *context, size_t unused);

static void add_after(struct random_walker *walker, st_time time)
{
    struct events *events = &walker->rehearsal->sim->network.events;
    walker->add_at = events->now + time;
    timer_set(events, &walker->next_add, walker->add_at, on_add, walker);
}

static void on_add(void *context, size_t unused)
{
    (void)unused;
    struct random_walker *walker = context;
    struct rehearsal *rehearsal = walker->rehearsal;
    st_time interval = interval_of(rehearsal, walker);
    if (interval > walker->step_time) /* or all would add at once, in bursts that real steps do not have */
        interval = later(walker->step_time,
                         (st_time)((double)interval * (0.5 + random_uniform(&rehearsal->random))));
    add_steps(rehearsal, (size_t)(walker - rehearsal->walkers), (double)interval / (double)walker->step_time);
    add_after(walker, interval);
}

void rehearsal_start_training(struct rehearsal *rehearsal, size_t node)
{
    add_after(&rehearsal->walkers[node], 0);
}

void rehearsal_stop_training(struct rehearsal *rehearsal, size_t node)
{
    timer_cancel(&rehearsal->sim->network.events, &rehearsal->walkers[node].next_add);
}

static void on_decoded(void *context, size_t node, size_t first, const float *value, size_t count)
{
    (void)first, (void)value;
    ((struct rehearsal *)context)->walkers[node].decoded += count;
}

/* Of the job's options, those that bear on the network. Its tensors, files and GPU are not here. */
static void choose_options(const struct rehearsal *rehearsal, size_t node, struct options *options)
{
    run_member_options(&rehearsal->job->run, node, NULL, options);
    options->rule_count = 0;
    options->device = (struct device_choice){0};
    options->spill[0] = '\0';
    options->threads = 1;
    options->shards_found = run_shards(&rehearsal->job->run, rehearsal->job->elements);
    options->trains = node >= rehearsal->servers;
}

int rehearsal_start_member(struct rehearsal *rehearsal, size_t node)
{
    size_t columns = squarish_columns(rehearsal->elements);
    int64_t shape[] = {(int64_t)(rehearsal->elements / columns), (int64_t)columns};
    struct options *options = &rehearsal->options[min_size(node, rehearsal->servers)];
    choose_options(rehearsal, node, options);
    return sim_start(rehearsal->sim, node, &(st_tensor){"model", 2, shape, NULL}, 1, options,
                     rehearsal->error);
}

static void set_pace(struct rehearsal *rehearsal)
{
    const struct plan_job *job = rehearsal->job;
    struct rate_range rates =
        sim_tree_rates(&job->network, rehearsal->sim->scale.lines, job->run.engine.limits.bitrate_bps);
    rehearsal->pass_s = (double)job->elements / rates.slowest_bps;
    rehearsal->add_every = from_seconds(rehearsal->pass_s / 8);

    struct network_scale *scale = &rehearsal->sim->scale;
    scale->time = fmax(scale->time, to_seconds(job->step_time) / LONGEST_STEP_S);
    for (size_t node = 0; node < rehearsal->nodes; node++)
        rehearsal->walkers[node] = (struct random_walker){rehearsal, .step_time = job_step_time(job, node)};
}

int rehearsal_open(struct rehearsal *rehearsal, const struct plan_job *job, size_t elements, double lines,
                   struct codec_speed speed, struct error *error)
{
    const struct run *run = &job->run;
    *rehearsal = (struct rehearsal){job,
                                    .options = calloc(run_servers(run) + 1, sizeof(struct options)),
                                    .nodes = run->network.nodes,
                                    .servers = run_servers(run),
                                    .elements = elements,
                                    .noise = floats_new(elements + NOISE_OFFSETS),
                                    .truth = floats_new(elements),
                                    .scratch = floats_new(elements),
                                    .random = {run->seed},
                                    .error = error};
    if (!rehearsal->options || !rehearsal->noise || !rehearsal->truth || !rehearsal->scratch)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < elements + NOISE_OFFSETS; i++)
        rehearsal->noise[i] = (float)random_gaussian(&rehearsal->random);
    struct sim_observer observer = {rehearsal, .changed = on_decoded};
    if (sim_create(&rehearsal->sim, &run->network, run->seed, observer, error))
        return error_code(error);

    struct sim *sim = rehearsal->sim;
    sim->encode_per_s = speed.encode_per_s;
    sim->decode_per_s = speed.decode_per_s;
    sim_stand_for(sim, elements, (double)job->elements, lines, run->engine.limits.bitrate_bps);
    set_pace(rehearsal);
    for (size_t node = 0; node < rehearsal->nodes; node++)
        if (rehearsal_start_member(rehearsal, node))
            return error_code(error);
    if (sim_join_all(sim, error))
        return error_code(error);
    for (size_t node = rehearsal->servers; node < rehearsal->nodes; node++)
        rehearsal_start_training(rehearsal, node);
    return ST_OK;
}

void rehearsal_free(struct rehearsal *rehearsal)
{
    sim_destroy(rehearsal->sim);
    free(rehearsal->options);
    floats_free(rehearsal->noise);
    floats_free(rehearsal->truth);
    floats_free(rehearsal->scratch);
}

int rehearsal_run_for(struct rehearsal *rehearsal, st_time time)
{
    if (sim_now(rehearsal->sim) > NEVER / 4 || time > NEVER / 4)
        return FAIL(rehearsal->error, ST_ERANGE, "the job would go on for more than 70 years");
    int status = sim_run_until(rehearsal->sim, sim_now(rehearsal->sim) + time, rehearsal->error);
    return status ? status : rehearsal->status;
}

st_time rehearsal_longest_interval(const struct rehearsal *rehearsal)
{
    st_time longest = 0;
    for (size_t node = rehearsal->servers; node < rehearsal->nodes; node++)
        longest = later(longest, interval_of(rehearsal, &rehearsal->walkers[node]));
    return longest;
}

st_time rehearsal_until_add(const struct rehearsal *rehearsal)
{
    st_time next = NEVER;
    for (size_t node = rehearsal->servers; node < rehearsal->nodes; node++)
        next = earlier(next, rehearsal->walkers[node].add_at);
    return next - rehearsal->sim->network.events.now;
}

double rehearsal_lack_s(struct rehearsal *rehearsal, size_t node)
{
    float *lack = rehearsal->scratch;
    const float *truth = rehearsal->truth;
    double steps_per_s = 0;
    for (size_t other = rehearsal->servers; other < rehearsal->nodes; other++)
        steps_per_s += other == node ? 0 : 1 / to_seconds(rehearsal->walkers[other].step_time);
    sim_copy(rehearsal->sim, node, 0, lack);
    for (size_t i = 0, count = rehearsal->elements; i < count; i++)
        lack[i] -= truth[i];
    double norm = norm_of(kernels_best(), lack, rehearsal->elements);
    return norm * norm / (double)rehearsal->elements / steps_per_s;
}
