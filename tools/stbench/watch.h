/* Follows one replica's distance from an impulse frame by frame, to catch the moment it meets the target. */
#ifndef STBENCH_WATCH_H
#define STBENCH_WATCH_H

#include "codecs/kernels/kernels.h"
#include "tools/stbench/run.h"

struct watch {
    const struct kernels *kernels;
    const float *truth;
    struct buffer chunks; /* where each begins, and its error */
    double total, summed_at, limit;
};

/* The replica starts as zeros, or at the node that adds the impulse as the truth. Free it whatever the
 * result. */
int watch_init(struct watch *watch, const struct run *run, const struct model *model, size_t node,
               const float *truth, struct error *error);
void watch_free(struct watch *watch);

/* With what `changed` in struct host is given. */
void watch_update(struct watch *watch, size_t first, const float *value, size_t count);

static inline bool watch_is_there(const struct watch *watch)
{
    return watch->total <= watch->limit;
}

#endif
