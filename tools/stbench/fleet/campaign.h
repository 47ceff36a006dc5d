/* A batch on a fleet. Simulated runs are dealt to its slots as they come free. A real one takes them all. */
#ifndef STBENCH_FLEET_CAMPAIGN_H
#define STBENCH_FLEET_CAMPAIGN_H

#include "tools/stbench/fleet/fleet.h"
#include "tools/stbench/store.h"

/* Runs that fail or are partial are recorded as such, and counted in *failed. It is an error only if the
 * database takes no more, or every host that the next run needs is lost. */
int campaign_run(struct fleet *fleet, const struct sweep *sweep, const char *folder,
                 const struct booking *booking, size_t jobs, size_t *failed, struct error *error);

#endif
