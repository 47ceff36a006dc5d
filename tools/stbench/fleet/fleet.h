/* The hosts of a batch, as its coordinator sees them. Each has an agent, which starts tasks in numbered lanes
 * and passes messages to and from them. An agent that loses its coordinator ends them all. */
#ifndef STBENCH_FLEET_FLEET_H
#define STBENCH_FLEET_FLEET_H

#include <sys/types.h>

#include "tools/stbench/fleet/protocol.h"
#include "tools/stbench/host_list.h"

struct fleet_host {
    char name[HOST_TEXT];  /* for people */
    char alias[HOST_TEXT]; /* a name by which other hosts may reach it too; or "" */
    char ip[IP_TEXT];      /* at which they do */
    size_t slots;
    struct conduit conduit; /* its failure says why the host is lost */
    pid_t child;            /* the ssh, or the agent itself; 0 for none */
    st_time offset, rtt;    /* its clock minus this one, to within half of the round trip */
    char sees_us_at[IP_TEXT];
};

struct lane {
    struct fleet_host *host; /* NULL unless its task is running */
    struct error failure;    /* of the latest task */
};

struct fleet {
    struct fleet_host *hosts;
    size_t count, slots;
    const char *launcher; /* NULL if there is none */

    struct lane *lanes; /* MOST_LANES of them */
    size_t lanes_used;
    struct pollfd *watched;
    st_time beat_at;
};

/* Close it whatever the result, which ends every agent. */
int fleet_init(struct fleet *fleet, size_t count, struct error *error);
void fleet_close(struct fleet *fleet);

/* Reads an agent's SAY_HELLO. Once all have said it, fleet_settle works out where the hosts are. */
int fleet_greet(struct fleet_host *host, struct reader hello, size_t *rank, struct error *error);
int fleet_settle(struct fleet *fleet, struct error *error);

/* Whether everything runs on loopback. */
bool fleet_is_confined(const struct fleet *fleet);

/* Slots are dealt one to each host in turn, so the first nodes are on different hosts. Past the last slot the
 * dealing starts again. */
struct fleet_host *fleet_place(const struct fleet *fleet, size_t slot);

/* Measures the hosts' clocks. No task may be running. */
int fleet_align(struct fleet *fleet, struct error *error);

void fleet_start(struct fleet *fleet, size_t lane, struct fleet_host *host, const struct task *task,
                 bool in_thread, const struct buffer *orders);
void fleet_send(struct fleet *fleet, size_t lane, unsigned kind, const struct buffer *body);

/* The next message from a task. Each task's last is SAY_ENDED, also if its host is lost; the lane then has
 * its failure, if any. Fails with ST_ETIMEDOUT at the deadline, and ST_EINTR after Ctrl-C. */
int fleet_await(struct fleet *fleet, struct message *message, st_time deadline, struct error *error);

/* The next message from an agent itself, while no task is running. Fails if the host is lost. */
int fleet_ask(struct fleet *fleet, struct fleet_host *host, struct message *answer, struct error *error);

/* Fails if the host of one of the first `slots` is lost. */
int fleet_check(const struct fleet *fleet, size_t slots, struct error *error);

/* Waits until little is queued for any host. Fails if one is lost. */
int fleet_drain(struct fleet *fleet, struct error *error);

/* Ends all tasks, and waits for that. */
void fleet_stop(struct fleet *fleet);

/* Ways to come by a fleet. */

/* `ssh` is a command for the shell, or "" for the default. With `spare_self`, this machine needs no login. */
int fleet_open_ssh(struct fleet *fleet, const struct host_list *list, const char *ssh, bool spare_self,
                   struct error *error);

/* One agent on this machine, which has the scenario already. */
int fleet_open_here(struct fleet *fleet, const struct scenario *scenario, size_t slots, struct error *error);

#endif
