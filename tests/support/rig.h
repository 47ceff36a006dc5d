/* A simulated table for tests, with its own account of the truth. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "netsim/sim.h"
#include "tests/support/test.h"

enum { RIG_TENSORS = 8 };

/* What is left zero gets a default: 2 nodes in a mesh, at 10 Mbit/s, with one tensor of 10,000 elements. */
struct rig {
    struct network_settings network;
    uint64_t seed;
    size_t sizes[RIG_TENSORS], tensor_count;
    size_t trainers; /* the first nodes */
    const char *options;
    const char *(*options_of)(size_t node); /* added to `options` */

    struct sim *sim;
    st_tensor tensors[RIG_TENSORS];
    double *truth[RIG_TENSORS];
};

/* Starts the members. Only node 0 is in the table until they are joined. */
void rig_create(struct rig *rig);
void rig_join(struct rig *rig); /* creates, too */
void rig_end(struct rig *rig);

void rig_add(struct rig *rig, size_t node, size_t tensor, const float *delta);
void rig_add_gaussian(struct rig *rig, size_t node, size_t tensor, double magnitude);
void rig_run(struct rig *rig, double seconds);

struct forest *rig_forest(const struct rig *rig, size_t node);
const float *rig_values(const struct rig *rig, size_t node, size_t tensor);
struct counters *rig_counters(const struct rig *rig, size_t node);
double rig_error(const struct rig *rig, size_t node, size_t tensor);
double rig_worst_error(const struct rig *rig);
bool rig_is_identical(const struct rig *rig);

/* Runs until the replicas are identical and stay so, in silence. Fails if that takes longer than `seconds`.
 */
void rig_come_to_rest(struct rig *rig, double seconds);

#endif
