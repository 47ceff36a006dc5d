#include "tools/stbench/plan/plan.h"

#include "codecs/auto.h"
#include "core/training/trainer.h"
#include "scenarios/workloads/distribution.h"
#include "tools/stbench/check/speed.h"
#include "tools/stbench/config/roles.h"
#include "tools/stbench/plan/bottleneck.h"
#include "tools/stbench/plan/join_and_close.h"
#include "tools/stbench/plan/lag_curve.h"
#include "tools/stbench/plan/steady_state.h"
#include "tools/stbench/plan/waiting.h"

/* The rehearsed table has as many elements as take a second or two for all the nodes together. But lag comes
 * out too long unless there are some chunks for each shard, or where those share connections, for each
 * member. */
enum {
    ALL_NODES_ELEMENTS = 1 << 20,
    MOST_ELEMENTS = 1 << 17,
    SHARD_CHUNKS = 8,
    MEMBER_CHUNKS = 16,
    MOST_ALL_NODES_ELEMENTS = 1 << 25,
};

/* The best of many short passes, since on a busy machine every long one is interrupted. */
enum { TIMED_ELEMENTS = 1 << 19 };
#define TIMED_FOR (60 * MILLISECOND)

#define DAY_S 86400

/* Beyond this share of its threads, the encoder compresses less to keep up. */
#define ENCODER_SHARE (1.0 / 3)

static size_t elements_to_rehearse(const struct plan_job *job, size_t divisor)
{
    size_t nodes = job->run.network.nodes;
    size_t shards = run_shards(&job->run, job->elements);
    size_t chunks = options_give_seats(&job->run.engine) ? shards * SHARD_CHUNKS
                    : shards > 1                         ? min_size(nodes, MOST_REHEARSED) * MEMBER_CHUNKS
                                                         : 0;
    size_t least = min_size(chunks * CHUNK, MOST_ALL_NODES_ELEMENTS / nodes);
    size_t elements = max_size(min_size(ALL_NODES_ELEMENTS / nodes, MOST_ELEMENTS), least) / divisor;
    elements = shards > 1 ? divide_up(elements, shards * CHUNK) * shards * CHUNK : elements;
    return min_size(job->elements, elements / CHUNK * CHUNK);
}

double plan_trainer_memory_bytes(const struct plan_job *job)
{
    struct training training = {method_at(job->run.method), job->run.tuning};
    size_t floats = job_trains(job) ? trainer_floats(&training) : 0;
    return (double)(floats * sizeof(float)) * (double)job->elements;
}

double plan_least_memory_bytes(const struct plan_job *job)
{
    return 2 * sizeof(float) * (double)job->elements + plan_trainer_memory_bytes(job);
}

/* The replica, and as much again for each link. */
static double memory_of(const struct sim *sim, size_t node)
{
    double elements = 0;
    EACH_SHARD (shard, &sim->members[node].forest)
        elements += (double)shard->table.elements * (double)(1 + node_counters(shard->node)->links);
    return elements * sizeof(float) * sim->scale.bytes;
}

/* `auto` is timed at the bits that it had on the busiest links. */
static int time_codec(const struct plan_job *job, const struct traffic *traffic, struct codec_speed *out,
                      struct error *error)
{
    struct codec_choice choice = job->run.engine.codec;
    if (choice.codec.id == codec_auto.id && choice.params[0] == 0)
        choice.params[0] = clamp(8 * traffic->of[BYTES_OUT] / traffic->of[ELEMENTS_ENCODED], 0.1, 32);
    struct drawn drawn;
    struct speed speed = {0};
    bool failed = distribution_draw(&drawn, 0, min_size(job->elements, TIMED_ELEMENTS), error) ||
                  speed_measure(&choice, kernels_best(), &drawn.tensor, 1, TIMED_FOR, &speed, error);
    floats_free(drawn.values);
    *out = (struct codec_speed){speed.encode, speed.decode};
    return failed ? error_code(error) : ST_OK;
}

static int book_training(struct job_plan *plan, const struct lags *lags, const struct traffic *traffic,
                         struct codec_speed *speed, struct error *error)
{
    size_t nodes = plan->job->run.network.nodes;
    double step_s = to_seconds(plan->job->step_time);
    plan->lag_steps = lags->mean_s / step_s;
    plan->worst_lag_steps = lags->worst_s / step_s;
    for (size_t node = 0; node < nodes; node++) {
        if (traffic[node].of[ELEMENTS_ENCODED] > traffic[plan->busiest].of[ELEMENTS_ENCODED])
            plan->busiest = node;
        if (plan->members[node].memory_bytes > plan->members[plan->largest].memory_bytes)
            plan->largest = node;
    }
    if (speed->encode_per_s == 0 && time_codec(plan->job, &traffic[plan->busiest], speed, error))
        return error_code(error);

    for (size_t node = 0; node < nodes; node++) {
        struct member_plan *member = &plan->members[node];
        const double *of = traffic[node].of;
        member->lag_steps = lags->of_s[node] / step_s;
        member->encoder_cores = of[ELEMENTS_ENCODED] / speed->encode_per_s;
        member->cores = member->encoder_cores + of[ELEMENTS_DECODED] / speed->decode_per_s;
        member->bytes_out_per_day = of[BYTES_OUT] * DAY_S;
        member->bytes_in_per_day = of[BYTES_IN] * DAY_S;
    }
    return ST_OK;
}

static int describe_trees(struct job_plan *plan, const struct sim *sim, struct error *error)
{
    struct buffer ways = {0};
    for (size_t node = 0; node < sim->network.settings.nodes; node++)
        plan->members[node] = (struct member_plan){sim->members[node].parent, sim_counters(sim, node).links,
                                                   .memory_bytes = memory_of(sim, node)};
    bottleneck_list_ways(sim, &ways);
    int status = bottleneck_find(&plan->bottleneck, plan->job, &ways, error);
    buffer_free(&ways);
    return status;
}

static int rehearse(struct job_plan *plan, struct codec_speed *speed, struct error *error)
{
    const struct plan_job *job = plan->job;
    struct rehearsal rehearsal;
    struct lags lags;
    struct traffic traffic[PLAN_MAX_NODES];
    plan->rehearsed_elements = elements_to_rehearse(job, 1);
    bool failed = rehearsal_open(&rehearsal, job, plan->rehearsed_elements, 1, job->calibration, error) ||
                  describe_trees(plan, rehearsal.sim, error) || steady_state_lag(&rehearsal, &lags) ||
                  steady_state_traffic(&rehearsal, traffic) ||
                  book_training(plan, &lags, traffic, speed, error) ||
                  join_and_close_time(&plan->times, &rehearsal);
    rehearsal_free(&rehearsal);
    return failed ? error_code(error) : ST_OK;
}

static int work_out(struct job_plan *plan, const struct estimate *estimate, struct codec_speed *speed,
                    struct error *error)
{
    struct lags lags;
    struct traffic traffic[PLAN_MAX_NODES];
    if (estimate_shape(estimate, plan, error) ||
        estimate_lags(estimate, 1, plan->job->calibration, &lags, error))
        return error_code(error);
    estimate_traffic(estimate, traffic);
    return book_training(plan, &lags, traffic, speed, error);
}

/* The simulator's codecs take no time, unless the scenario has a calibration. Where that flatters, this says
 * by how much. */
static int check_threads(struct job_plan *plan, struct lag_source source, struct codec_speed speed,
                         struct error *error)
{
    const struct plan_job *job = plan->job;
    double threads = (double)job->run.engine.threads;
    double needed = ceil(plan->members[plan->busiest].encoder_cores / ENCODER_SHARE);
    if (job->calibration.encode_per_s > 0 || needed <= threads)
        return ST_OK;
    plan->threads_needed = (size_t)needed;
    speed = (struct codec_speed){speed.encode_per_s * threads, speed.decode_per_s * threads};
    return lag_on_lines(source, 1, speed, &plan->lag_steps_without, error);
}

int plan_make(struct job_plan *plan, const struct plan_job *job, double goal_steps, struct error *error)
{
    struct codec_speed speed = job->calibration;
    struct estimate estimate;
    struct lag_source source = {&estimate, elements_to_rehearse(job, 2)};
    *plan = (struct job_plan){job, .rehearsed_elements = min_size(job->elements, MOST_ELEMENTS)};
    bool failed =
        estimate_open(&estimate, job, plan->rehearsed_elements, error) ||
        (estimate.connections ? work_out(plan, &estimate, &speed, error) : rehearse(plan, &speed, error)) ||
        check_threads(plan, source, speed, error) ||
        lag_curve_measure(&plan->curve, source, plan->lag_steps, goal_steps, error) ||
        waiting_time_allreduce(job, &plan->allreduce_s, error);
    estimate_free(&estimate);
    return failed ? error_code(error) : ST_OK;
}
