#include "tests/support/rig.h"

#include "scenarios/workloads/distribution.h"

static void describe_tensors(struct rig *rig)
{
    static const char *const names[RIG_TENSORS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    if (rig->tensor_count == 0) {
        rig->sizes[0] = rig->sizes[0] ? rig->sizes[0] : 10000;
        rig->tensor_count = 1;
    }
    for (size_t t = 0; t < rig->tensor_count; t++) {
        int64_t *shape = test_alloc(2, sizeof *shape);
        shape[1] = (int64_t)squarish_columns(rig->sizes[t]);
        shape[0] = (int64_t)rig->sizes[t] / shape[1];
        rig->tensors[t] = (st_tensor){names[t], 2, shape, rig->tensors[t].initial};
        rig->truth[t] = test_alloc(rig->sizes[t], sizeof(double));
        for (size_t i = 0; rig->tensors[t].initial && i < rig->sizes[t]; i++)
            rig->truth[t][i] = rig->tensors[t].initial[i];
    }
}

static struct options *options_for(const struct rig *rig, size_t node)
{
    struct options *options = test_alloc(1, sizeof *options);
    options_init(options);
    ASSERT_OK(options_parse(options, rig->options, &error));
    ASSERT_OK(options_parse(options, rig->options_of ? rig->options_of(node) : NULL, &error));
    options->relay |= options->serves = node < options_servers(options);
    options->server = node;
    options->trains = node < rig->trainers;
    return options;
}

/* Only node 0 and servers are given the initial values, so the others have to catch up. */
void rig_create(struct rig *rig)
{
    rig->network.nodes = rig->network.nodes ? rig->network.nodes : 2;
    rig->network.bandwidth_bps = rig->network.bandwidth_bps > 0 ? rig->network.bandwidth_bps : 1e7;
    describe_tensors(rig);
    ASSERT_OK(sim_create(&rig->sim, &rig->network, rig->seed,
                         (struct sim_observer){.measure_overshoot = true}, &error));
    for (size_t node = 0; node < rig->network.nodes; node++) {
        ASSERT_OK(sim_start(rig->sim, node, rig->tensors, rig->tensor_count, options_for(rig, node), &error));
        for (size_t t = 0; t < rig->tensor_count && node + 1 >= rig->sim->members[0].forest.servers; t++)
            rig->tensors[t].initial = NULL;
    }
}

void rig_join(struct rig *rig)
{
    rig_create(rig);
    ASSERT_OK(sim_join_all(rig->sim, &error));
}

void rig_end(struct rig *rig)
{
    for (size_t node = 0; node < rig->network.nodes; node++)
        assert_ok(rig->sim->members[node].failure.code, rig->sim->members[node].failure.text, __FILE__,
                  __LINE__);
    sim_destroy(rig->sim);
}

void rig_add(struct rig *rig, size_t node, size_t tensor, const float *delta)
{
    ASSERT_OK(sim_add(rig->sim, node, tensor, delta, &error));
    for (size_t i = 0; i < rig->sizes[tensor]; i++)
        rig->truth[tensor][i] += delta[i];
}

void rig_add_gaussian(struct rig *rig, size_t node, size_t tensor, double magnitude)
{
    rig_add(rig, node, tensor, gaussian_floats(rig->sizes[tensor], ++rig->seed, magnitude));
}

void rig_run(struct rig *rig, double seconds)
{
    ASSERT_OK(sim_run_until(rig->sim, sim_now(rig->sim) + from_seconds(seconds), &error));
}

struct forest *rig_forest(const struct rig *rig, size_t node)
{
    return &rig->sim->members[node].forest;
}

const float *rig_values(const struct rig *rig, size_t node, size_t tensor)
{
    const struct forest *forest = &rig->sim->members[node].forest;
    const struct table *table = &forest->shards[0].table;
    if (table->device->kind->in_host_memory && !forest_is_sharded(forest))
        return table->value + table->chunks[table->tensors[tensor].first_chunk].offset;
    float *copy = test_alloc(rig->sizes[tensor], sizeof *copy);
    sim_copy(rig->sim, node, tensor, copy);
    return copy;
}

struct counters *rig_counters(const struct rig *rig, size_t node)
{
    struct counters *counters = test_alloc(1, sizeof *counters);
    *counters = forest_counters(&rig->sim->members[node].forest);
    return counters;
}

double rig_error(const struct rig *rig, size_t node, size_t tensor)
{
    return relative_error(rig_values(rig, node, tensor), rig->truth[tensor], rig->sizes[tensor]);
}

double rig_worst_error(const struct rig *rig)
{
    double worst = 0;
    for (size_t node = 0; node < rig->network.nodes; node++) {
        for (size_t t = 0; rig->sim->members[node].node && t < rig->tensor_count; t++) {
            double wrong = rig_error(rig, node, t);
            worst = wrong > worst || isnan(wrong) ? wrong : worst;
        }
    }
    return worst;
}

bool rig_is_identical(const struct rig *rig)
{
    size_t first = 0;
    while (!rig->sim->members[first].node)
        first++;
    for (size_t node = first + 1; node < rig->network.nodes; node++)
        for (size_t t = 0; rig->sim->members[node].node && t < rig->tensor_count; t++)
            if (memcmp(rig_values(rig, node, t), rig_values(rig, first, t), rig->sizes[t] * sizeof(float)) !=
                0)
                return false;
    return true;
}

void rig_come_to_rest(struct rig *rig, double seconds)
{
    enum { QUIET_SECONDS = 3, HEARTBEAT_BYTES = 40 }; /* a second, on a link, both ways together */
    st_time limit = sim_now(rig->sim) + from_seconds(seconds);
    for (bool silent = false; !silent || !rig_is_identical(rig);) {
        if (sim_now(rig->sim) > limit)
            ck_abort_msg("not at rest after %g s with \"%s\": error %g", seconds, rig->options,
                         rig_worst_error(rig));
        uint64_t before = rig->sim->bytes_sent;
        rig_run(rig, QUIET_SECONDS);
        silent =
            rig->sim->bytes_sent - before <= (rig->network.nodes - 1) * (QUIET_SECONDS + 1) * HEARTBEAT_BYTES;
    }
}
