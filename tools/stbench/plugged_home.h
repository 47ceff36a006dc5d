/* Addresses for nodes that run over a plug-in's transport. */
#ifndef STBENCH_PLUGGED_HOME_H
#define STBENCH_PLUGGED_HOME_H

#include "backends/plugged.h"
#include "tools/stbench/backend.h"

/* One that nothing else has. */
int plugged_fresh_address(const st_transport *about, char *out, size_t size, struct error *error);

/* As backend.reserve. */
int plugged_reserve(struct home *home, struct error *error);

#endif
