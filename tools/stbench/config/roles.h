/* What each node of a run is for. With `servers`, the first nodes hold a share of the shards each and take no
 * steps, and the workload's workers are the nodes after them. */
#ifndef STBENCH_CONFIG_ROLES_H
#define STBENCH_CONFIG_ROLES_H

#include "core/table/layout.h"
#include "netsim/network.h"
#include "tools/stbench/config/run.h"

/* Whether [engine] servers makes sense for the run. The other calls take that for granted. */
int run_check_servers(const struct run *run, struct error *error);

/* Whether the servers are there from the start, and every worker can dial each. `network` may be NULL. */
int run_check_server_reach(const struct run *run, const struct network *network, struct error *error);

size_t run_servers(const struct run *run);

/* Which worker the node would be; NO_NODE for a server. The model says how many there are. */
size_t run_worker_at(const struct run *run, size_t node);

/* Appends an address to a list of them. */
int run_list_server(char list[KEY_TEXT], const char *address, struct error *error);

/* The options with which a node opens the table. `addresses` are the servers', with commas between; NULL
 * stands for the simulator's. */
void run_member_options(const struct run *run, size_t node, const char *addresses, struct options *out);

/* The most that a table of that size has. */
size_t run_shards(const struct run *run, size_t elements);

/* Free it whatever the result. */
int run_layout(const struct run *run, const struct model *model, struct layout *layout, struct error *error);

#endif
