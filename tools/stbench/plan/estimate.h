/* A plan for many members whose shards are dealt. Their connections grow as the square of their number, and
 * each needs many frames, so they cannot be rehearsed in seconds. Instead the engine deals them, the
 * network's model shares its lines among their connections, and two members rehearse the average hop. */
#ifndef STBENCH_PLAN_ESTIMATE_H
#define STBENCH_PLAN_ESTIMATE_H

#include "tools/stbench/plan/connections.h"
#include "tools/stbench/plan/plan.h"
#include "tools/stbench/plan/steady_state.h"

/* Up to so many members are rehearsed all together. */
enum { MOST_REHEARSED = 6 };

struct estimate {
    const struct plan_job *job;
    struct deal deal;
    struct connections *connections; /* NULL if the job is to be rehearsed after all */

    /* Of the two that rehearse. A pass is the time that one bit an element takes. */
    double passes_waited, passes_to_join, passes_to_close;
    double line_used, elements_a_byte;
};

/* Free it whatever the result. */
int estimate_open(struct estimate *estimate, const struct plan_job *job, size_t elements,
                  struct error *error);
void estimate_free(struct estimate *estimate);

int estimate_lags(const struct estimate *estimate, double lines, struct codec_speed speed, struct lags *lags,
                  struct error *error);

/* Fills in one for each node, on the lines of the last call for lags. */
void estimate_traffic(const struct estimate *estimate, struct traffic *traffic);

/* Fills in the members' places and memory, the bottleneck, and the times to join and to close. */
int estimate_shape(const struct estimate *estimate, struct job_plan *plan, struct error *error);

#endif
