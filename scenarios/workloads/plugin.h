/* Workloads from shared objects, as include/sharedtensor/workload.h describes them. */
#ifndef SCENARIOS_WORKLOADS_PLUGIN_H
#define SCENARIOS_WORKLOADS_PLUGIN_H

#include "scenarios/workloads/workload.h"

/* Those loaded so far, each named by its path; NULL past the end. They stay for the life of the process. */
const struct workload *workload_plugin_at(size_t index);

/* Its index there. Loading a path again changes nothing. */
int workload_plugin_load(const char *path, struct error *error);

#endif
