/* A count sketch: a table folded, with random signs, into a few sums. It is linear, so the sketches of what
 * each member added sum to that of the truth, and it keeps the L2 norm to about 2%. */
#ifndef BASE_SKETCH_H
#define BASE_SKETCH_H

#include "base/base.h"

enum { SKETCH_BUCKETS = 1024, SKETCH_PICKS = 3 };

/* Sketches can be combined only if they have the same plan. */
struct sketch_plan {
    uint64_t seed;
    size_t elements; /* of all tensors, one after another */
};

/* All zeros is the sketch of a table of zeros. */
struct sketch {
    double buckets[SKETCH_BUCKETS];
    double picks[SKETCH_PICKS]; /* a few elements as they are, for plots */
};

/* Which element a pick is. */
static inline size_t sketch_pick(struct sketch_plan plan, size_t pick)
{
    return plan.elements / (2 * (size_t)SKETCH_PICKS) * (2 * pick + 1);
}

/* Enters `count` values, as the elements from `first` on. */
void sketch_add(struct sketch *sketch, struct sketch_plan plan, size_t first, const float *values,
                size_t count);
void sketch_add_doubles(struct sketch *sketch, struct sketch_plan plan, size_t first, const double *values,
                        size_t count);

/* sum += weight * term */
void sketch_combine(struct sketch *sum, double weight, const struct sketch *term);

/* Makes it a coarser one, with all in the first `width` buckets, a power of two. Its norm is then good to
 * about 1 / sqrt(2 * width). */
void sketch_fold(struct sketch *sketch, size_t width);

double sketch_norm(const struct sketch *sketch);

#endif
