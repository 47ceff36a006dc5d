#include "tools/stbench/plan/estimate.h"

#include <stdlib.h>

#include "tools/stbench/config/roles.h"
#include "tools/stbench/plan/bottleneck.h"
#include "tools/stbench/plan/join_and_close.h"

/* A join or a close has about this many crossings of the network, whatever the model's size. */
enum { CROSSINGS = 8 };

/* All of a member's connections send at once, each slowly, and each has a second frame waiting. */
enum { FRAMES_ON_THE_LINE = 2 };

static double pass_s(const struct estimate *estimate, const struct connections *connections, size_t from,
                     size_t to)
{
    double elements = (double)estimate->job->elements / (double)estimate->deal.shards;
    return elements * connections->links[from][to] / connections->bps[from][to];
}

/* What a hop costs: so many of its passes, of its latency, and of the time that a frame takes. */
struct hop_cost {
    double passes, latencies, frames;
};

static double hop_s(const struct estimate *estimate, struct hop_cost cost, size_t from, size_t to)
{
    const struct connections *connections = estimate->connections;
    double elements =
        (double)estimate->job->elements / (double)estimate->deal.shards * connections->links[from][to];
    return cost.passes * pass_s(estimate, connections, from, to) +
           cost.frames * 8 * uplink_least_frame(elements) / connections->bps[from][to] +
           cost.latencies * to_seconds(network_latency(&estimate->job->network, from, to));
}

/* Adds to each member what the ways from all the others to it cost in one tree. A way to a member is that to
 * the centre and on from there, less what the two have in common. */
static void add_ways(const struct estimate *estimate, const uint8_t *up, struct hop_cost cost, double *sums)
{
    size_t count = estimate->deal.count;
    double beyond[MOST_DEALT] = {0}, to_centre = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t at = i; up[at] != at; at = up[at])
            beyond[at]++;
    for (size_t i = 0; i < count; i++)
        to_centre += up[i] != i ? beyond[i] * hop_s(estimate, cost, i, up[i]) : 0;
    for (size_t i = 0; i < count; i++) {
        sums[i] += to_centre;
        for (size_t at = i; up[at] != at; at = up[at])
            sums[i] += ((double)count - beyond[at]) * hop_s(estimate, cost, up[at], at) -
                       beyond[at] * hop_s(estimate, cost, at, up[at]);
    }
}

static void mean_ways(const struct estimate *estimate, struct hop_cost cost, struct lags *lags)
{
    const struct deal *deal = &estimate->deal;
    *lags = (struct lags){0};
    for (size_t shard = 0; shard < deal->shards; shard++)
        add_ways(estimate, deal->up[shard], cost, lags->of_s);
    for (size_t i = 0; i < deal->count; i++) {
        lags->of_s[i] /= (double)(deal->shards * (deal->count - 1));
        lags->mean_s += lags->of_s[i] / (double)deal->count;
        lags->worst_s = fmax(lags->worst_s, lags->of_s[i]);
    }
}

static int share_lines(const struct estimate *estimate, double lines, struct codec_speed speed,
                       struct error *error)
{
    struct connection_limits limits = {lines, job_trains(estimate->job), speed};
    return connections_share_lines(estimate->connections, estimate->job, limits, error);
}

int estimate_lags(const struct estimate *estimate, double lines, struct codec_speed speed, struct lags *lags,
                  struct error *error)
{
    if (share_lines(estimate, lines, speed, error))
        return error_code(error);
    mean_ways(estimate, (struct hop_cost){estimate->passes_waited, 1, FRAMES_ON_THE_LINE}, lags);
    return ST_OK;
}

/* Over the connections, by how much of the table each has. */
static void find_usual_hop(const struct estimate *estimate, double *pass, double *latency)
{
    const struct deal *deal = &estimate->deal;
    double links = (double)(2 * deal->shards * (deal->count - 1));
    *pass = *latency = 0;
    for (size_t from = 0; from < deal->count; from++) {
        for (size_t to = 0; to < deal->count; to++) {
            double share = estimate->connections->links[from][to] / links;
            *pass += share > 0 ? share * hop_s(estimate, (struct hop_cost){.passes = 1}, from, to) : 0;
            *latency += share > 0 ? share * hop_s(estimate, (struct hop_cost){.latencies = 1}, from, to) : 0;
        }
    }
}

static int measure_pair(struct estimate *estimate, struct rehearsal *rehearsal, double pass, double latency)
{
    struct lags lags;
    struct traffic traffic[2];
    struct join_and_close times;
    if (steady_state_lag(rehearsal, &lags) || steady_state_traffic(rehearsal, traffic) ||
        join_and_close_time(&times, rehearsal))
        return error_code(rehearsal->error);
    double bytes = traffic[0].of[BYTES_OUT] + traffic[1].of[BYTES_OUT];
    estimate->passes_waited = fmax(0, lags.mean_s - latency) / pass;
    estimate->passes_to_join = (times.join_s - fmin(CROSSINGS * latency, times.join_s / 2)) / pass;
    estimate->passes_to_close = (times.close_s - fmin(CROSSINGS * latency, times.close_s / 2)) / pass;
    estimate->line_used = fmin(1, 8 * bytes / 2 * pass / (double)estimate->job->elements);
    estimate->elements_a_byte =
        (traffic[0].of[ELEMENTS_ENCODED] + traffic[1].of[ELEMENTS_ENCODED]) / fmax(bytes, DBL_MIN);
    return ST_OK;
}

/* They have the whole table between them, on a line that is faster in proportion. */
static int rehearse_pair(struct estimate *estimate, size_t elements, struct error *error)
{
    double pass, latency;
    struct plan_job pair = *estimate->job;
    struct rehearsal rehearsal = {0};
    find_usual_hop(estimate, &pass, &latency);
    pair.run.network = (struct network_settings){
        2, .latency = from_seconds(latency), .bandwidth_bps = (double)pair.elements / pass / PAYLOAD_SHARE};
    pair.run.engine.shards = 1;
    pair.run.engine.limits.bitrate_bps = 0;
    bool failed = network_init(&pair.network, &pair.run.network, pair.run.seed, error) ||
                  rehearsal_open(&rehearsal, &pair, elements, 1, (struct codec_speed){0}, error) ||
                  measure_pair(estimate, &rehearsal, pass, latency);
    rehearsal_free(&rehearsal);
    network_free(&pair.network);
    return failed ? error_code(error) : ST_OK;
}

static bool is_worth_estimating(const struct plan_job *job)
{
    size_t nodes = job->run.network.nodes, shards = run_shards(&job->run, job->elements);
    return nodes > MOST_REHEARSED && nodes <= MOST_DEALT && shards > 1 && shards <= MOST_DEALT_SHARDS &&
           run_servers(&job->run) == 0 && !options_give_seats(&job->run.engine);
}

int estimate_open(struct estimate *estimate, const struct plan_job *job, size_t elements, struct error *error)
{
    *estimate = (struct estimate){.job = job};
    if (!is_worth_estimating(job))
        return ST_OK;
    if (connections_deal(&estimate->deal, job, NOBODY, &(struct deal){0}, error))
        return error_code(error);
    if (!(estimate->connections = calloc(1, sizeof *estimate->connections)))
        return FAIL_NO_MEMORY(error);
    if (connections_link(estimate->connections, job, &estimate->deal))
        return share_lines(estimate, 1, job->calibration, error) ? error_code(error)
                                                                 : rehearse_pair(estimate, elements, error);
    free(estimate->connections);
    estimate->connections = NULL;
    return ST_OK;
}

void estimate_free(struct estimate *estimate)
{
    deal_free(&estimate->deal);
    free(estimate->connections);
}

void estimate_traffic(const struct estimate *estimate, struct traffic *traffic)
{
    memset(traffic, 0, estimate->deal.count * sizeof *traffic);
    for (size_t from = 0; from < estimate->deal.count; from++) {
        for (size_t to = 0; to < estimate->deal.count; to++) {
            double bytes = estimate->line_used * estimate->connections->bps[from][to] / 8;
            traffic[from].of[BYTES_OUT] += bytes;
            traffic[to].of[BYTES_IN] += bytes;
            traffic[from].of[ELEMENTS_ENCODED] += bytes * estimate->elements_a_byte;
            traffic[to].of[ELEMENTS_DECODED] += bytes * estimate->elements_a_byte;
        }
    }
}

static int describe_members(const struct estimate *estimate, struct job_plan *plan, struct error *error)
{
    const struct deal *deal = &estimate->deal;
    struct buffer ways = {0};
    uint8_t parents[MOST_DEALT];
    deal_parents(deal, 0, parents);
    for (size_t from = 0; from < deal->count; from++) {
        size_t links = 0, neighbours = 0;
        for (size_t to = 0; to < deal->count; to++) {
            struct way way = {from, to, estimate->connections->links[from][to]};
            put_bytes(&ways, &way, way.links > 0 ? sizeof way : 0);
            neighbours += way.links > 0;
            links += way.links;
        }
        double tables = 1 + (double)links / (double)deal->shards;
        plan->members[from] =
            (struct member_plan){parents[from] == NOBODY ? NO_PARENT : parents[from], neighbours,
                                 .memory_bytes = tables * sizeof(float) * (double)estimate->job->elements};
    }
    int status = bottleneck_find(&plan->bottleneck, estimate->job, &ways, error);
    buffer_free(&ways);
    return status;
}

/* What is owed goes to the root hop by hop, and the model comes back. */
static double time_close(const struct estimate *estimate)
{
    struct hop_cost cost = {estimate->passes_to_close / 2, CROSSINGS / 2.0, 0};
    double longest = 0;
    for (size_t shard = 0; shard < estimate->deal.shards; shard++) {
        uint8_t parents[MOST_DEALT];
        deal_parents(&estimate->deal, shard, parents);
        for (size_t i = 0; i < estimate->deal.count; i++) {
            double seconds = 0;
            for (size_t at = i; parents[at] != NOBODY; at = parents[at])
                seconds += hop_s(estimate, cost, at, parents[at]) + hop_s(estimate, cost, parents[at], at);
            longest = fmax(longest, seconds);
        }
    }
    return isnan(cost.passes) ? NAN : longest;
}

/* The last of the slowest. */
static size_t choose_newcomer(const struct deal *deal)
{
    size_t chosen = 1;
    for (size_t i = 2; i < deal->count; i++)
        chosen = deal->members[i].rate <= deal->members[chosen].rate ? i : chosen;
    return chosen;
}

/* The others have dealt the relaying among themselves, and it gets each shard from that one's centre. */
static int time_join(const struct estimate *estimate, struct connections *connections,
                     struct join_and_close *times, struct error *error)
{
    const struct plan_job *job = estimate->job;
    size_t node = times->node = choose_newcomer(&estimate->deal);
    struct deal others;
    int status = connections_deal(&others, job, node, &estimate->deal, error);
    if (status == ST_OK)
        connections_link(connections, job, &others);
    for (size_t shard = 0; status == ST_OK && shard < others.shards; shard++)
        for (size_t i = 0; i < others.count; i++)
            connections->links[others.members[i].id - 1][node] += others.up[shard][i] == i;
    deal_free(&others);
    if (status || connections_share_lines(connections, job,
                                          (struct connection_limits){1, .speed = job->calibration}, error))
        return error_code(error);
    times->join_s = isnan(estimate->passes_to_join) ? NAN : 0;
    for (size_t from = 0; from < estimate->deal.count && !isnan(times->join_s); from++)
        if (connections->links[from][node] > 0)
            times->join_s =
                fmax(times->join_s, estimate->passes_to_join * pass_s(estimate, connections, from, node) +
                                        CROSSINGS * to_seconds(network_latency(&job->network, from, node)));
    return ST_OK;
}

/* Neither a join nor a close is paced. */
int estimate_shape(const struct estimate *estimate, struct job_plan *plan, struct error *error)
{
    const struct plan_job *job = estimate->job;
    if (describe_members(estimate, plan, error) ||
        connections_share_lines(estimate->connections, job,
                                (struct connection_limits){1, .speed = job->calibration}, error))
        return error_code(error);
    plan->times.close_s = time_close(estimate);
    struct connections *without = calloc(1, sizeof *without);
    int status = without ? time_join(estimate, without, &plan->times, error) : FAIL_NO_MEMORY(error);
    free(without);
    return status;
}
