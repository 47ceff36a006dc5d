/* Tries the job on faster and slower lines, to find the least that give a lag. */
#ifndef STBENCH_PLAN_LAG_CURVE_H
#define STBENCH_PLAN_LAG_CURVE_H

#include "tools/stbench/plan/estimate.h"

/* Where lags come from: the estimate if it has connections, and else rehearsals with so many elements. */
struct lag_source {
    const struct estimate *estimate;
    size_t elements;
};

/* `lag_steps` is the job's on its own lines. */
int lag_curve_measure(struct lag_curve *curve, struct lag_source source, double lag_steps, double goal_steps,
                      struct error *error);

/* The members' mean. */
int lag_on_lines(struct lag_source source, double lines, struct codec_speed speed, double *lag_steps,
                 struct error *error);

#endif
