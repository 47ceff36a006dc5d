/* Where a command's hosts come from: --hosts or --hostfile, a launcher, or a PBS job's node file. */
#ifndef STBENCH_FLEET_MUSTER_H
#define STBENCH_FLEET_MUSTER_H

#include "tools/stbench/commands.h"
#include "tools/stbench/fleet/open_job.h"

struct muster {
    size_t slots; /* 0: there is only this machine */
    struct job job;
    struct host_list list; /* if it has any, they are reached by ssh */
    struct fleet fleet;
    pid_t opened_by;
};

/* Contacts nobody. With `by_node_file`, a PBS job's script takes the job's hosts. End it
 * whatever the result. */
int muster_find(struct muster *muster, const struct arguments *arguments, bool by_node_file,
                struct error *error);

static inline bool muster_is_job(const struct muster *muster)
{
    return muster->slots > 0 && muster->list.count == 0;
}

/* In a job, only the coordinator returns. The scenario may give the key or the trust, and may be NULL. */
int muster_open(struct muster *muster, const struct arguments *arguments, const struct scenario *scenario,
                struct error *error);

/* Ends the agents. */
void muster_dismiss(struct muster *muster);

/* The last thing that the command does. It returns `exit_status`, but in a job's coordinator prints the error
 * and exits, since that process is a copy of a rank and must not clear up after MPI. */
int muster_end(struct muster *muster, int exit_status, const struct error *error);

#endif
