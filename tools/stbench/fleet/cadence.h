/* Which samples a node takes. Only those that all nodes took count, so one that is too slow for them all
 * takes every second, or fourth, and so on: the slowest node's samples are then among everyone's. */
#ifndef STBENCH_FLEET_CADENCE_H
#define STBENCH_FLEET_CADENCE_H

#include "tools/stbench/run.h"

/* It starts as zeros. */
struct cadence {
    st_time spacing;
};

/* When the next sample is due, given that the one due at `due_t` was done at `done_t`. */
st_time cadence_next(struct cadence *cadence, const struct run *run, st_time due_t, st_time done_t);

#endif
