/* What runs on each host of a fleet: it keeps the files that the coordinator sends, and starts and ends
 * tasks. */
#ifndef STBENCH_FLEET_AGENT_H
#define STBENCH_FLEET_AGENT_H

#include "tools/stbench/fleet/protocol.h"

struct whereabouts {
    size_t rank;
    char ip[IP_TEXT], coordinator_ip[IP_TEXT]; /* the ends of the connection; "" if they are not known */
};

/* Serves until the conduit ends, falls silent or a signal comes, and then leaves no process and no file.
 * `scenario` is NULL unless this process has it already. */
void agent_serve(struct conduit *conduit, const struct whereabouts *whereabouts,
                 const struct scenario *scenario);

#endif
