/* A model of your own, trained inside stbench. Build a shared object that defines st_workload_plugin, and
 * name it in a scenario: type = ./libmine.so. It needs the headers alone, and links nothing.
 *
 * `values`, `gradient` and `update` are flat: all the tensors, one after another. Calls on one model never
 * overlap. The simulator has one model for all workers, and a real backend a copy in each node's process, so
 * keep a worker's state under its number. For runs that repeat, take all randomness from the seed.
 *
 * A function that can fail returns NULL, or else the cause, in text that stays valid until the next call. */
#ifndef SHAREDTENSOR_WORKLOAD_H
#define SHAREDTENSOR_WORKLOAD_H

#include <sharedtensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only append members to the structs below, and keep loading this one. */
#define ST_WORKLOAD_ABI 1

#define ST_WORKLOAD_MAX_PARAMS 32

/* A number that becomes a key of [workload], and so can be swept. */
typedef struct {
    const char *name; /* of a-z, 0-9 and _ */
    double fallback, min, max;
    int whole; /* 1: integers only, from 0 up */
} st_workload_param;

/* Valid during `open` alone. */
typedef struct {
    const double *params; /* in the order of st_workload.params */
    const char *data;     /* the path that the scenario gives as `data`; NULL if none */
    size_t workers, steps;
    uint64_t seed;
} st_workload_setup;

/* It comes zeroed. What it points to stays valid until `close`. */
typedef struct {
    const st_tensor *tensors; /* with their initial values */
    size_t tensor_count;
    void *state;
} st_workload_model;

typedef struct {
    uint32_t abi;                                     /* ST_WORKLOAD_ABI */
    st_workload_param params[ST_WORKLOAD_MAX_PARAMS]; /* unused ones have a NULL name */
    size_t steps;                                     /* the scenario's default; 0 means 100 */
    double step_time_s; /* likewise, the time that a step stands for; 0: 50 ms */

    /* stbench also opens and closes a model to check a scenario, and forks afterwards: leave no threads
     * behind. `close` gets any state that is not NULL, even if `open` failed. It may be NULL. */
    const char *(*open)(const st_workload_setup *setup, st_workload_model *model);
    void (*close)(void *state);

    /* Writes the gradient of this worker's next batch at `values`. */
    const char *(*gradient)(void *state, size_t worker, size_t step, const float *values, float *gradient);

    /* The optimiser: turns a gradient into the update to add, in place. It is apart from `gradient` because
     * all-reduce averages between the two. NULL if `gradient` writes the update itself. */
    void (*descend)(void *state, size_t worker, size_t step, float *update);

    /* The validation loss, which depends on `values` alone. */
    double (*loss)(void *state, const float *values);

    /* Some text from the final model, for the report; `size` counts the terminator. May be NULL. */
    void (*generate)(void *state, const float *values, char *text, size_t size);
} st_workload;

/* The one symbol that a plug-in exports. The result stays valid for the life of the process. */
ST_API const st_workload *st_workload_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
