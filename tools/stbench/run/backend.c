#include "tools/stbench/run/backend.h"

#include "tools/stbench/config/roles.h"

static const struct backend *const backends[] = {&backend_sim, &backend_tcp, &backend_unix, &backend_mpi,
                                                 &backend_plugin};

const struct backend *backend_at(size_t index)
{
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

const char *backend_names(const void *context, size_t index)
{
    (void)context;
    return backend_at(index) ? backend_at(index)->name : NULL;
}

/* Of a node in the simulator, apart from its arrays: measured with 1,000 of them. */
#define NODE_BYTES 200e3

double backend_memory(const struct run *run, const struct model *model)
{
    const struct method *method = method_at(run->method);
    bool trains = workload_at(run->type)->loss, real = backend_at(run->backend)->real;
    double nodes = (double)run->network.nodes, workers = (double)model->workers;
    struct training training = method_training(method, &run->tuning);
    double arrays = 5 + workers * (double)(1 + (trains ? 2 + trainer_floats(&training)
                                                       : 0)); /* the recorder's and workers' */
    arrays +=
        method->medium == OVER_RING ? 4 + 3 * nodes : nodes + 2 * (nodes - 1); /* replicas and commons */
    if (real)
        arrays += 7 * nodes + 2 * workers + (trains ? nodes * (double)(run->evaluations + 2) : 0);
    return arrays * (double)model->elements * sizeof(float) + workers * (double)model->bytes_per_worker +
           (real ? nodes : 1) * (double)model->shared_bytes +
           nodes * (double)run_shards(run, model->elements) * NODE_BYTES;
}
