/* A fleet of a launcher's ranks. Each is an agent, and dials the coordinator, which rank 0 forks. */
#ifndef STBENCH_FLEET_OPEN_JOB_H
#define STBENCH_FLEET_OPEN_JOB_H

#include "backends/launcher.h"
#include "tools/stbench/fleet/fleet.h"

/* Returns ST_OK in the coordinator, a new process that is to end with _exit. Close its fleet whatever the
 * result. A rank's own process exits here once the fleet is closed, rank 0's with the coordinator's status.
 * Where MPI cannot hand round a fresh key, the ranks prove themselves by `key_file`, or failing that by one
 * in the user's home. With `trusts` they need neither. */
int fleet_open_job(struct fleet *fleet, const struct job *job, const char *key_file, bool trusts,
                   struct error *error);

#endif
