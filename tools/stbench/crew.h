/* The workers of a simulated run. A step reads its replica at once, and its update is added when it ends. */
#ifndef STBENCH_CREW_H
#define STBENCH_CREW_H

#include "netsim/sim.h"
#include "tools/stbench/recorder.h"

struct worker {
    struct crew *crew;
    size_t node;
    struct trainer trainer;
    struct timer step_ends; /* set while it works */
};

struct crew {
    struct recorder *recorder;
    struct sim *sim;
    struct worker *workers;
    size_t servers; /* the nodes before the first worker */
    size_t working;
    float *values;
    struct error *error;
    int status; /* of the first step that failed */
};

/* Nobody works yet. The crew must stay where it is. Free it whatever the result. */
int crew_init(struct crew *crew, struct recorder *recorder, struct sim *sim, struct error *error);
void crew_free(struct crew *crew);

bool crew_has_steps(const struct crew *crew, size_t node);

/* Sets a node to work on its next step, if it is an idle member with steps left. */
void crew_start(struct crew *crew, size_t node);

/* The step that it is on is lost. Started again, it goes on with the next. */
void crew_stop(struct crew *crew, size_t node);

/* A node's replica, flat; of a server's, only its blocks mean anything. It is valid until the next call on
 * the crew, or the next event. */
const float *crew_replica(struct crew *crew, size_t node);

#endif
