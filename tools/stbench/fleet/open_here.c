/* A fleet of this machine alone. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/stbench/fleet/agent.h"
#include "tools/stbench/fleet/fleet.h"
#include "tools/stbench/process.h"

int fleet_open_here(struct fleet *fleet, const struct scenario *scenario, size_t slots, struct error *error)
{
    int ends[2];
    if (fleet_init(fleet, 1, error))
        return error_code(error);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, ST_ENOMEM, "cannot start an agent: %s", strerror(errno));
    struct fleet_host *host = fleet->hosts;
    *host = (struct fleet_host){.name = "this machine", .slots = slots, .child = process_fork_group(error)};
    close(ends[host->child != 0]);
    conduit_init(&host->conduit, ends[host->child == 0], ends[host->child == 0]);
    if (host->child == 0) {
        process_outlast_parent();
        agent_serve(&host->conduit, &(struct whereabouts){.ip = "127.0.0.1"}, scenario);
        _exit(0);
    }
    struct message hello;
    size_t unused;
    if (host->child < 0 || fleet_ask(fleet, host, &hello, error) ||
        fleet_greet(host, hello.body, &unused, error))
        return error_code(error);
    return fleet_settle(fleet, error);
}
