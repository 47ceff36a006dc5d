/* Carrying to each host what it needs, so that no disk has to be shared. */
#ifndef STBENCH_FLEET_CARGO_H
#define STBENCH_FLEET_CARGO_H

#include "tools/stbench/fleet/fleet.h"

/* The scenario, and the files that it reads. Fails unless every host has taken them. */
int cargo_send_scenario(struct fleet *fleet, const struct scenario *scenario, struct error *error);

/* A new key for the nodes' links, unless those stay on loopback. */
int cargo_send_key(struct fleet *fleet, struct error *error);

#endif
