/* Finds the line that leaves the links of the members' trees least. */
#ifndef STBENCH_PLAN_BOTTLENECK_H
#define STBENCH_PLAN_BOTTLENECK_H

#include "netsim/sim.h"
#include "tools/stbench/plan/plan.h"

/* One direction of a connection or link, and how many shards it carries. */
struct way {
    size_t from, to, links;
};

void bottleneck_list_ways(const struct sim *sim, struct buffer *ways);
int bottleneck_find(struct bottleneck *bottleneck, const struct plan_job *job, const struct buffer *ways,
                    struct error *error);

#endif
