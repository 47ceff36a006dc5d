/* A run on this machine's real sockets: a process for each node, each with the library as users embed it.
 * The coordinator steers and samples them through shared memory, so no measurement crosses the sockets. */
#ifndef STBENCH_LOCAL_H
#define STBENCH_LOCAL_H

#include <semaphore.h>
#include <sys/types.h>

#include "tools/stbench/backend.h"
#include "tools/stbench/emulator.h"

enum { MOST_PROCESSES = 256, NEWS_SLOTS = 64 };
enum order { ORDER_COUNT, ORDER_START, ORDER_SAMPLE, ORDER_LEAVE };

struct local_news {
    st_time t;
    enum news_kind kind;
    char address[ADDRESS_TEXT];
};

/* One node's share of the shared memory. */
struct post {
    sem_t ordered, obeyed;
    enum order order;
    char address[ADDRESS_TEXT];
    struct error failure;

    /* The coordinator's: */
    enum { GONE, RETURNING, JOINING, PRESENT } presence;
    st_time wakes_at; /* 0 unless it is paused */
    _Atomic size_t side;

    struct local_news news[NEWS_SLOTS];
    _Atomic size_t news_written, news_read;

    /* As of the latest sample: */
    struct counters counters;
    float *values;
    double *added; /* the sum of this node's updates; NULL if it is no worker */
    float *last_step;
    size_t steps;

    _Atomic uint64_t bytes_sent;
    _Atomic st_time reached_at; /* an impulse's target; NEVER while the node is not at it */
    _Atomic uint64_t reached_bytes;
};

struct board {
    char address[KEY_TEXT];
    char gate[KEY_TEXT];    /* "" unless the run emulates */
    _Atomic st_time origin; /* 0 until the run starts */
    size_t nodes;
    atomic_bool cuts[MOST_PROCESSES][MOST_PROCESSES];
    struct post posts[];
};

/* local_node.c: the life of one node's process. It posts `obeyed` once it has joined and after each order,
 * until it is killed. One that starts during the run sets to work at once. */
_Noreturn void local_node_run(struct board *board, size_t node, const char *contacts, const struct run *run,
                              struct model *model);

/* backend_local.c */

struct local_run {
    struct recorder *recorder;
    struct schedule schedule;
    struct board *board;
    size_t shared_size;
    pid_t *children;
    struct error *error;
    struct emulator emulator;
};

int local_start(struct local_run *local, size_t node);
bool local_obeys(const struct local_run *local, size_t node);
int local_order(struct local_run *local, size_t node, enum order order);
void local_record_news(struct local_run *local);

/* local_faults.c */

size_t board_node_at(const struct board *board, const char *address); /* or NO_NODE */
bool board_is_cut(const struct board *board, size_t a, size_t b);

/* Sleeps until each fault that is due by then, and applies it. */
int local_play_faults(struct local_run *local, st_time until);

#endif
