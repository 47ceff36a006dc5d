/* The connections that a job's members would be dealt, and what the network leaves each of them. */
#ifndef STBENCH_PLAN_CONNECTIONS_H
#define STBENCH_PLAN_CONNECTIONS_H

#include "core/tree/deal.h"
#include "tools/stbench/plan/job.h"

#define PAYLOAD_SHARE ((double)PACKET_PAYLOAD / (PACKET_PAYLOAD + PACKET_HEADER))

/* The deal among all the job's nodes but `absent`, which may be NOBODY. Member i has the id i + 1, and the
 * first is the root of every tree. `previous` may be empty. Free it whatever the result. */
int connections_deal(struct deal *deal, const struct plan_job *job, size_t absent,
                     const struct deal *previous, struct error *error);

/* For each pair of nodes, [from][to]. All zeros is none. */
struct connections {
    unsigned links[PLAN_MAX_NODES][PLAN_MAX_NODES];
    double bps[PLAN_MAX_NODES][PLAN_MAX_NODES]; /* without TCP's headers */
};

/* Adds a deal's links. False if the network lets some pair of them have no connection. */
bool connections_link(struct connections *connections, const struct plan_job *job, const struct deal *deal);

/* What holds connections back beside the network. */
struct connection_limits {
    double lines;             /* how many times the job's bandwidths */
    bool is_paced;            /* as a trainer's steps are */
    struct codec_speed speed; /* zeros for no limit */
};

/* Fills in `bps`, as if all had something to send. */
int connections_share_lines(struct connections *connections, const struct plan_job *job,
                            struct connection_limits limits, struct error *error);

#endif
