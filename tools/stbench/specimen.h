/* The update that `stbench codecs` measures on: a random one, or one of the user's. */
#ifndef STBENCH_SPECIMEN_H
#define STBENCH_SPECIMEN_H

#include "scenarios/updates/updates.h"
#include "scenarios/workloads/distribution.h"
#include "tools/stbench/commands.h"

struct specimen {
    const st_tensor *tensors; /* whose initial values are the update */
    size_t count;

    struct drawn drawn;
    struct updates updates;
    float *values;
};

/* It comes zeroed. Free it whatever the result. Says on stderr what it has taken from a user's files. */
int specimen_make(struct specimen *specimen, const struct arguments *arguments, struct error *error);
void specimen_free(struct specimen *specimen);

#endif
