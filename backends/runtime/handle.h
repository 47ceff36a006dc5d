/* The inside of st_table. One thread runs the loop, and it alone touches the nodes and the sockets. Callers'
 * threads touch the replica directly, under a lock for each chunk, and ask the loop for everything else. */
#ifndef BACKENDS_RUNTIME_HANDLE_H
#define BACKENDS_RUNTIME_HANDLE_H

#include <stdatomic.h>

#include "backends/instrument/record.h"
#include "backends/runtime/clock.h"
#include "backends/runtime/lookup.h"
#include "backends/runtime/observer.h"
#include "backends/transports/tls.h"

enum { SLICE_CHUNKS = 64 }; /* adds are reported to the loop in slices of this many */

enum { MAX_LISTENERS = 8 };

/* How callers' threads and the loop share one shard's table. */
struct lane {
    pthread_mutex_t *chunk_locks;
    size_t lock_count;
    atomic_bool *slices_added;
};

struct log {
    void (*write)(void *context, st_log_level level, const char *line);
    void *context;
    uint64_t last;         /* the hash of the last line */
    uint64_t last_failure; /* and of the last link's that failed, with its peer */
};

struct meter;
struct peer;
struct request;
struct simulated_table;

struct st_table {
    struct options options;
    struct observer observer;
    struct meter *meter;               /* NULL unless stbench has started the program */
    struct simulated_table *simulated; /* in its place, if that is in the simulator */
    struct forest forest; /* its nodes are the loop's, and are missing only after handle_rebuild has failed */
    uint64_t id;
    struct tls_key *key; /* NULL: links are in the clear */
    pid_t process;
    bool founded; /* this member gave the table its values */

    /* Set before it joins: */
    struct endpoint listen_at; /* the `listen` option; no transport if it is unset */
    struct endpoint own_contacts[MAX_LISTENERS];
    size_t own_contact_count;
    bool is_vacant;  /* it has no values of its own, and founds no table */
    bool is_visitor; /* it has only come to ask */

    /* Any thread: */
    struct lane *lanes; /* one for each shard that it holds */
    /* A caller's change holds one for reading, so that a save sees it whole. After the tensors' own comes one
     * for all. */
    pthread_rwlock_t *tensor_locks;
    atomic_bool any_added;
    atomic_bool adds_may_wait;
    atomic_bool is_leaving; /* it takes no more adds */
    _Atomic uint64_t steps;
    struct change_listeners change_listeners;
    struct record *record; /* NULL without that option */

    /* Under the mutex: */
    pthread_mutex_t mutex;
    pthread_cond_t answered;
    struct request *requests;
    struct counters counters; /* as of the loop's latest turn */
    bool stopping;

    /* The loop's: */
    pthread_t thread;
    uv_loop_t loop;
    uv_async_t wake;
    uv_prepare_t turn;
    uv_timer_t timer;
    struct sink sink;
    struct pool *pool;
    struct limits limits;
    struct peer *peers;
    struct lookup *lookups;
    struct listener *listeners[MAX_LISTENERS];
    size_t listener_count;
    enum { RESTORE_NONE, RESTORE_LOADED, RESTORE_PASSED_OVER } restore; /* until that has been logged */
    bool is_status_client;                                              /* it has yet to learn the tensors */
    bool is_at_home;           /* it listens at one of its contacts, where nobody else answered */
    char address[KEY_TEXT];    /* what others are told to dial */
    struct error link_failure; /* the latest */
    struct log log;
    st_time encode_time;
    uint64_t encode_elements;
};

static inline struct lane *handle_lane(const st_table *table, const struct shard *shard)
{
    return &table->lanes[shard - table->forest.shards];
}

/* A handle whose loop runs, and which has not yet joined. */
int handle_new(st_table **out, const st_tensor *tensors, size_t count, const struct options *options,
               struct observer observer, struct error *error);

/* On the loop's thread, with no peers left: gives it other tensors and options, and new nodes. */
int handle_rebuild(st_table *table, const st_tensor *tensors, size_t count, const struct options *options,
                   struct error *error);

/* Quits if it has not left, and waits until the deadline for the peers to hang up. */
enum departure handle_hang_up(st_table *table, st_time deadline);
void handle_free(st_table *table);

/* For a member without adds of its own: hands over, and then does both. */
void handle_close(st_table *table, st_time deadline);

/* loop.c */

/* Needs the options and the table. */
int loop_start(st_table *table, struct error *error);
void loop_stop(st_table *table);
void loop_report_add(st_table *table, const struct shard *shard, size_t first_chunk, size_t count);

/* Has the loop call `step` at each turn until it returns true. False if the deadline came first; `step` is
 * called at least once even so. */
bool loop_await(st_table *table, bool (*step)(st_table *table, void *argument), void *argument,
                st_time deadline);

/* peers.c, on the loop's thread */

void peers_init(st_table *table);
void peers_act(st_table *table, const struct action *action);
void peers_drop_strangers(st_table *table);
void peers_drop_all(st_table *table);

/* Dials what has been resolved, and drops strangers. Returns when to call again. */
st_time peers_tend(st_table *table);

/* listen.c, on the loop's thread but for the first two */

bool listen_is_off(const st_table *table);
int listen_check_trust(const st_table *table, const struct endpoint *endpoint, struct error *error);
int listen_as_creator(st_table *table, const struct endpoint *contact, struct error *error);
int listen_as_joiner(st_table *table, struct connection *connection, const struct endpoint *peer,
                     struct error *error);
void listen_address_for(const st_table *table, struct connection *connection, char out[KEY_TEXT]);

/* A list names hosts at which the table can be found, so a member on one of them answers there if the address
 * is free. On loopback, where it may be meant for another process, only a relay does. */
void listen_on_own_contacts(st_table *table);
void listen_stop(st_table *table);

/* log.c, on the loop's thread but for the first */

void log_warning(st_table *table, const char *line);
void log_line(st_table *table, st_log_level level, const char *line);
void log_unused_restore(st_table *table);
void log_news(void *context, const struct news *news);
void log_stranger(st_table *table, const struct error *cause);

/* join.c, on the caller's thread */

int join_or_create(st_table *table, const char *addresses, struct error *error);

#endif
