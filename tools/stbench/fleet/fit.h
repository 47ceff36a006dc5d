/* Fitting a scenario to the hosts that a command has. */
#ifndef STBENCH_FLEET_FIT_H
#define STBENCH_FLEET_FIT_H

#include "tools/stbench/fleet/muster.h"

/* Whether some run is on a real backend that crosses hosts. */
bool fit_wants_hosts(const struct scenario *scenario);

/* A real run gets a node for each slot, unless --set or a list says how many it has. If so this gives
 * `setting`, as one more for scenario_load, and returns true. */
bool fit_nodes(const struct muster *muster, const struct scenario *scenario, char setting[KEY_TEXT]);

/* Refuses the runs that these hosts, or the lack of any, cannot take. */
int fit_check(const struct muster *muster, const struct sweep *sweep, struct error *error);

#endif
