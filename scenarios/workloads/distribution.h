/* The shapes of synthetic updates. */
#ifndef SCENARIOS_WORKLOADS_DISTRIBUTION_H
#define SCENARIOS_WORKLOADS_DISTRIBUTION_H

#include "base/error.h"
#include "base/random.h"

const char *distribution_names(const void *context, size_t index);
void distribution_fill(size_t index, struct random *random, double magnitude, float *out, size_t n);

/* A row length that makes n elements a matrix, as near square as a power of two can. */
size_t squarish_columns(size_t n);

/* An update to time codecs on, as a matrix's initial values. Free `values` with floats_free. */
struct drawn {
    st_tensor tensor;
    int64_t shape[2];
    float *values;
};

int distribution_draw(struct drawn *drawn, size_t index, size_t n, struct error *error);

#endif
