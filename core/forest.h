/* A member: for each shard that it holds, a table of that shard's blocks, and a node in that shard's tree.
 * The trees share the member's id, address, connections and bitrate, and are otherwise apart. Without shards
 * there is one.
 *
 * Calls that are named as in node.h do the same for all the trees at once. */
#ifndef CORE_FOREST_H
#define CORE_FOREST_H

#include "core/node.h"
#include "core/sync/capacity.h"
#include "core/sync/pacer.h"
#include "core/sync/stream.h"
#include "core/sync/uplink.h"
#include "core/tree/dealer.h"

struct shard {
    size_t index; /* among all the table's */
    struct table table;
    struct node *node;
};

enum { RECENT_SEATS = 256, HOST_NAME_TEXT = 65 };

/* See relay_role.h. */
struct seating {
    uint64_t own; /* from 1; 0 for none */
    uint64_t dealt, takers[RECENT_SEATS];
};

enum stage { STAGE_TRAINING, STAGE_FINISHING, STAGE_FINISHED };

/* A table that is known to be of the same job. See core/tree/rival.h. */
struct rival_table {
    uint64_t id;
    uint64_t weighed; /* the latest that was compared with this one, */
    bool is_behind;   /* and whether it had fewer steps */
};

/* What the driver knows of the program, for a status client. */
struct program_state {
    char host[HOST_NAME_TEXT];
    uint64_t step; /* 0: none */
    double loss;   /* NaN: none */
};

struct forest {
    const struct options *options;
    struct layout layout;
    size_t servers;
    struct shard *shards; /* all of them, or a server's own */
    size_t count;
    bool started;
    size_t shards_there; /* of a live table that it has met, if they are not its own; else 0 */
    struct program_state program;

    /* For a table that is simulated in place of a larger one: */
    double stands_for; /* how many times as large; else 1 */
    bool keeps_shape;  /* it moves only to heal, since its probes would be far larger than that one's */

    /* The nodes': */
    struct pacer pacer;
    struct uplink uplink;
    struct capacity capacity;
    struct step_clock step_clock;
    struct seating seating;
    struct dealer dealer;
    struct rival_table rival;
    size_t claimed_tensor;
    enum stage stage;
    uint64_t steps; /* of this trainer */
    struct mux *muxes;
    uint64_t bytes_sent, bytes_received;
    size_t neighbours; /* connections with a live link */
    size_t turn;       /* to be polled first */
    st_time review_at; /* when all are polled, whether or not anything has happened */
};

#define EACH_SHARD(each, forest) \
    for (struct shard *each = (forest)->shards; each && each < (forest)->shards + (forest)->count; each++)

/* Makes the tables. The forest must stay where it is, and the options must outlive it. Free it whatever the
 * result. */
int forest_init(struct forest *forest, const st_tensor *tensors, size_t count, const struct options *options,
                struct error *error);

/* Makes the nodes, once the tables have their values and guards. `id` tells members apart, and seeds the
 * codecs. It is not 0, and a process that restarts takes a new one. */
int forest_start(struct forest *forest, uint64_t id, struct host host, struct error *error);
void forest_free(struct forest *forest);

static inline bool forest_is_sharded(const struct forest *forest)
{
    return forest->layout.shards > 1 || forest->servers > 0;
}

/* Whether it has shards that the user has not asked for, and is shown as if it had one link to each
 * neighbour. */
static inline bool forest_hides_shards(const struct forest *forest)
{
    return forest->count > 1 && !options_name_shards(forest->options);
}

/* NULL for one that this member does not hold. */
static inline struct shard *forest_shard(const struct forest *forest, size_t index)
{
    if (!forest->options->serves)
        return index < forest->count ? &forest->shards[index] : NULL;
    bool held = index < forest->layout.shards && index % forest->servers == forest->options->server;
    return held ? &forest->shards[index / forest->servers] : NULL;
}

/* The first shard's, which may be that of all. */
static inline struct device *forest_device(const struct forest *forest)
{
    return forest->shards[0].table.device;
}

/* The elements that it holds. */
size_t forest_elements(const struct forest *forest);

/* ST_OK, or why a device has failed. Any thread may ask. */
int forest_status(const struct forest *forest, struct error *why);

int forest_set_limits(struct forest *forest, const struct limits *limits, struct error *error);
void forest_set_encode_rate(struct forest *forest, double elements_per_second);

/* forest_rescale.c: for such a stand-in, whose clock has just become `slower` times as slow, and its lines
 * `rate_factor` times as fast on that clock. Its links keep what they have measured. */
void forest_rescale(struct forest *forest, double slower, double rate_factor);

/* forest_values.c: for any thread, given guards. The arrays of a change hold the whole tensor. Blocks that
 * the member does not hold are passed over. */

int forest_check_change(const struct forest *forest, size_t tensor, const struct change *change,
                        struct error *error);

static inline struct range forest_whole(const struct forest *forest, size_t tensor)
{
    return (struct range){tensor, 0, forest->layout.tensors[tensor].count};
}

/* Makes a checked change to some elements, which the change's arrays hold alone. */
void forest_change(const struct forest *forest, struct range range, const struct change *change);

/* Takes note of changes to a tensor. This one is for the thread that drives the nodes. */
void forest_collect(struct forest *forest, size_t tensor);

/* The most that links owe on a tensor, as a share of its norm. Likewise. */
double forest_owed(const struct forest *forest, size_t tensor);

/* forest_drive.c */

/* One of `servers` is a contact for its own shards alone. */
int forest_add_contact(struct forest *forest, const char *address, struct error *error);
int forest_found(struct forest *forest, st_time date, struct error *error);
bool forest_is_member(const struct forest *forest);

/* Whether the table began from this member's initial values, and has not since merged into another. */
bool forest_is_founder(const struct forest *forest);

/* `unanswered`, `at_vacancy` and `followed` hold of all the trees, and the rest of any. */
struct join_status forest_join_status(const struct forest *forest);

uint64_t forest_flush(struct forest *forest, double tolerance);
bool forest_flushed(const struct forest *forest, uint64_t ticket);

void forest_leave(struct forest *forest);
void forest_quit(struct forest *forest);
enum departure forest_departure(const struct forest *forest);

/* What an action points to is valid until the next call on the forest. */
struct action {
    enum { ACTION_DIAL, ACTION_SEND, ACTION_CLOSE } type;
    void *tag;

    struct mux *mux; /* ACTION_DIAL */
    const char *address;

    const uint8_t *bytes; /* ACTION_SEND */
    size_t size;

    const struct error *cause; /* ACTION_CLOSE: close the connection once what was sent on it is out */
};

bool forest_poll(struct forest *forest, st_time now, struct action *action);
st_time forest_deadline(const struct forest *forest);
bool forest_is_calm(const struct forest *forest);

/* Sums, but for `overshoot`, which is the furthest, `lag` and `delay`, which are means, and members, who
 * count once they are in every tree. */
struct counters forest_counters(const struct forest *forest);
uint64_t forest_elements_encoded(const struct forest *forest);
void forest_reset_overshoot(struct forest *forest);

/* How many steps this trainer has taken. Of two trainers' tables that meet, the one with more wins. */
void forest_note_steps(struct forest *forest, uint64_t steps);

/* sync/mux.c: connections. `own` is the address at which the far end, and those that it tells, can dial this
 * member; "" for none. A mux belongs to the forest, and is the driver's to name until its ACTION_CLOSE. */

/* One has been accepted. `tag` comes back in actions. NULL if memory ran out. */
struct mux *forest_accept(struct forest *forest, void *tag, const char *own, st_time now);

/* After ACTION_DIAL: at once, mux_tag; then mux_connected, or one of the three that end a connection. */
void mux_tag(struct mux *mux, void *tag);
void mux_connected(struct mux *mux, const char *own, st_time now);
void mux_receive(struct mux *mux, const uint8_t *bytes, size_t size, st_time now);

/* The connection has ended, or could not be made. ACTION_CLOSE follows. */
void mux_lose(struct mux *mux, const char *reason, st_time now);
void mux_refused(struct mux *mux, st_time now); /* the host is up, and nothing listens there */
void mux_fail(struct mux *mux, const struct error *cause, st_time now);

/* Whether a hello of the peer's has been accepted. */
bool mux_is_introduced(const struct mux *mux);

/* As dialled, or else as the peer gave it; may be empty. */
const char *mux_peer_address(const struct mux *mux);

/* sync/turn.c: a change that depends on a tensor's values is made between the last two of these. */

/* False if this member has a claim already. */
bool forest_claim_turn(struct forest *forest, size_t tensor);
bool forest_has_turn(const struct forest *forest);
void forest_end_turn(struct forest *forest);

/* ending/finish.c */

/* This trainer has made its last add, and waits for the others. */
void forest_finish(struct forest *forest);

/* Whether every trainer has finished, left or been found dead. From then on a copy gives the final model,
 * which has everyone's adds and the same bits at all that finished, and this member counts as no trainer. */
bool forest_finished(const struct forest *forest);

/* It is an ordinary trainer again. */
void forest_unfinish(struct forest *forest);

/* ending/close.c */

/* Flushes and leaves, or just goes if nobody is staying; forest_departure says when. Add nothing meanwhile.
 */
void forest_close(struct forest *forest);

/* Time is short: hand over to a neighbour that stays, even if the flush has not reached the others. */
void forest_hurry_close(struct forest *forest);

/* Whether it has waited `join_timeout` for members that are cut off and lack its adds. */
bool forest_is_stranded(const struct forest *forest);

/* For a close that is out of time: quits, if that loses nothing. */
bool forest_quit_if_harmless(struct forest *forest);

/* Calls off the close. False if that has gone too far, and so goes on. */
bool forest_stay(struct forest *forest);

/* ending/progress.c */

/* Whether members are missing that may be alive. */
bool forest_has_doubts(const struct forest *forest);

/* About how many bytes this member has yet to send or receive, to flush and to get the final model. */
double forest_bytes_left(const struct forest *forest);

/* Names the trainers that are still training, as far as they are known: "10.0.0.2:9925, 3
 * beyond 10.0.0.7:9925". */
void forest_name_trainers(const struct forest *forest, char *out, size_t size);

#endif
