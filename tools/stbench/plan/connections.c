#include "tools/stbench/plan/connections.h"

#include <limits.h>
#include <stdlib.h>

#include "core/sync/capacity.h"
#include "core/sync/stream.h"
#include "netsim/flow.h"
#include "tools/stbench/config/roles.h"

static double bitrate_of(const struct plan_job *job)
{
    return job->run.engine.limits.bitrate_bps > 0 ? job->run.engine.limits.bitrate_bps : NO_LIMIT_BPS;
}

/* As the member would measure itself. */
static struct profile profile_of(const struct plan_job *job, size_t node)
{
    const struct network *network = &job->network;
    struct profile profile = {node + 1, .is_limited = true};
    double down_rate = 0;
    for (size_t other = network->settings.nodes; other-- > 0;) {
        bool is_dialled = other != node && network_connects(network, other, node);
        if (!is_dialled && (other == node || !network_connects(network, node, other)))
            continue;
        double rate =
            fmin(fmin(network_bandwidth(network, node, other), flow_loss_ceiling(network, node, other)),
                 bitrate_of(job)) /
            8;
        down_rate = fmax(down_rate, network_bandwidth(network, other, node) / 8);
        profile.is_reachable |= is_dialled;
        profile.rate = fmax(profile.rate, rate);
        if (deal_is_local(network_latency(network, node, other) + network_latency(network, other, node),
                          rate))
            profile.mate = other + 1;
    }
    profile.rate = capacity_to_relay(
        &(struct capacity){profile.rate, .down_rate = down_rate, .two_way_surveys = UINT_MAX});
    return profile;
}

int connections_deal(struct deal *deal, const struct plan_job *job, size_t absent,
                     const struct deal *previous, struct error *error)
{
    size_t nodes = job->run.network.nodes, shards = run_shards(&job->run, job->elements);
    double shares[MOST_DEALT_SHARDS];
    if (!deal_init(deal, nodes - (absent != NOBODY), shards))
        return FAIL_NO_MEMORY(error);
    for (size_t node = 0, i = 0; node < nodes; node++)
        if (node != absent)
            deal->members[i++] = profile_of(job, node);
    deal->members[0].roots = UINT64_MAX;
    for (size_t shard = 0; shard < shards; shard++)
        shares[shard] = 1 / (double)shards;
    deal_make(deal, previous, shares, 1);
    return ST_OK;
}

bool connections_link(struct connections *connections, const struct plan_job *job, const struct deal *deal)
{
    bool can_all = true;
    for (size_t shard = 0; shard < deal->shards; shard++) {
        for (size_t i = 0; i < deal->count; i++) {
            size_t a = deal->members[i].id - 1, b = deal->members[deal->up[shard][i]].id - 1;
            if (a == b)
                continue;
            connections->links[b][a] = ++connections->links[a][b];
            can_all &= network_connects(&job->network, a, b) || network_connects(&job->network, b, a);
        }
    }
    return can_all;
}

/* A connection's claim is on its path, on its sender's own limit, and on a channel that it has to itself. */
struct sharing {
    struct network network;
    struct channel senders[PLAN_MAX_NODES];
    struct pair_claim {
        struct claim claim;
        struct channel own;
        struct share shares[];
    } * claims[PLAN_MAX_NODES][PLAN_MAX_NODES];
};

static void ignore_change(void *owner, double old_bps)
{
    (void)owner, (void)old_bps;
}

/* The lines stay as they are, so the other limits shrink in their place. */
static double on_the_wire(double bps, struct connection_limits limits)
{
    return fmin(bps / PAYLOAD_SHARE / limits.lines, NO_LIMIT_BPS);
}

static double mean_bps(const struct line *line)
{
    return line->trace ? trace_mean_bps(line->trace) : 0;
}

/* A sender that waits for its processor sends a bit for each element, and decodes about as many. */
static void limit_senders(struct sharing *sharing, const struct plan_job *job,
                          struct connection_limits limits)
{
    struct codec_speed speed = limits.speed;
    double coded_bps =
        speed.encode_per_s > 0 ? 1 / (1 / speed.encode_per_s + 1 / speed.decode_per_s) : INFINITY;
    for (size_t node = 0; node < job->run.network.nodes; node++) {
        const struct station *station = &sharing->network.stations[node];
        network_set_bandwidth(&sharing->network, node, mean_bps(&station->uplink),
                              mean_bps(&station->downlink));
        channel_set_capacity(&sharing->senders[node],
                             on_the_wire(fmin(bitrate_of(job) * limits.lines, coded_bps), limits));
    }
}

static bool claim_path(struct sharing *sharing, size_t from, size_t to, double most_bps)
{
    size_t count = network_route(&sharing->network, from, to, NULL);
    struct pair_claim *pair = sharing->claims[from][to] =
        calloc(1, sizeof *pair + (count + 2) * sizeof *pair->shares);
    if (!pair)
        return false;
    network_route(&sharing->network, from, to, pair->shares);
    channel_set_capacity(&pair->own, most_bps);
    pair->shares[count].channel = &sharing->senders[from];
    pair->shares[count + 1].channel = &pair->own;
    pair->claim = (struct claim){pair->shares, count + 2, .changed = ignore_change};
    claim_hold(&pair->claim);
    return true;
}

static bool claim_paths(struct sharing *sharing, const struct connections *connections,
                        const struct plan_job *job, struct connection_limits limits)
{
    size_t nodes = job->run.network.nodes;
    double link_bits =
        STREAM_MOST_BITS * (double)job->elements / (double)run_shards(&job->run, job->elements);
    for (size_t from = 0; from < nodes; from++) {
        double link_bps = limits.is_paced ? link_bits / to_seconds(job_step_time(job, from)) : INFINITY;
        for (size_t to = 0; to < nodes; to++) {
            size_t links = connections->links[from][to];
            if (links > 0 && !claim_path(sharing, from, to,
                                         on_the_wire(fmin((double)links * link_bps,
                                                          flow_loss_ceiling(&sharing->network, from, to)),
                                                     limits)))
                return false;
        }
    }
    return true;
}

int connections_share_lines(struct connections *connections, const struct plan_job *job,
                            struct connection_limits limits, struct error *error)
{
    size_t nodes = job->run.network.nodes;
    struct sharing *sharing = calloc(1, sizeof *sharing);
    if (!sharing)
        return FAIL_NO_MEMORY(error);
    int status = network_init(&sharing->network, &job->run.network, job->run.seed, error);
    if (status == ST_OK) {
        limit_senders(sharing, job, limits);
        status = claim_paths(sharing, connections, job, limits) ? ST_OK : FAIL_NO_MEMORY(error);
    }
    for (size_t from = 0; from < nodes; from++) {
        for (size_t to = 0; to < nodes; to++) {
            struct pair_claim *pair = sharing->claims[from][to];
            connections->bps[from][to] = pair ? pair->claim.rate_bps * PAYLOAD_SHARE * limits.lines : 0;
            free(pair);
        }
    }
    network_free(&sharing->network);
    free(sharing);
    return status;
}
