/* A node and its links, for the files of core/ alone. Each part of the protocol has its state in a struct of
 * its own header. What is here beside those is what the parts share. */
#ifndef CORE_ENGINE_H
#define CORE_ENGINE_H

#include "base/random.h"
#include "core/ending/close.h"
#include "core/ending/finish.h"
#include "core/forest.h"
#include "core/messages/echo.h"
#include "core/messages/hello.h"
#include "core/messages/members.h"
#include "core/sync/flush.h"
#include "core/sync/lag.h"
#include "core/sync/mux.h"
#include "core/sync/owed.h"
#include "core/sync/queue.h"
#include "core/sync/repair.h"
#include "core/sync/sweep.h"
#include "core/sync/traffic.h"
#include "core/sync/turn.h"
#include "core/table/pieces.h"
#include "core/tree/choose_parent.h"
#include "core/tree/handshake.h"
#include "core/tree/join_attempts.h"
#include "core/tree/leave.h"
#include "core/tree/rebalance.h"
#include "core/tree/roll.h"
#include "core/tree/steer.h"
#include "core/tree/unacked.h"

#define HEARTBEAT SECOND
/* For this long after a loss, members that are newly heard of are called on too. */
#define TROUBLE_TIME (20 * SECOND)

#define LONG_AGO (INT64_MIN / 2)

enum { SKETCH = 8 };

enum link_state {
    LINK_DIALLING,
    LINK_OPENING,     /* awaiting the peer's hello */
    LINK_INTRODUCED,  /* hellos have been exchanged */
    LINK_ASKING,      /* this member has asked to join or to resume */
    LINK_CATCHING_UP, /* the child is being given the parent's values */
    LINK_LIVE,
    LINK_CLOSING,
};

struct link {
    struct node *node;
    struct link *next;
    enum link_state state;
    bool to_parent;
    bool suspended; /* its connection has broken, and it may yet resume */
    bool starved;   /* memory ran out for a piece */
    uint64_t id;
    struct mux_channel line;
    struct hello peer;
    uint64_t hello_told; /* the node's `hello`, as the peer knows it */
    struct call call;
    struct handshake handshake;
    struct echo echo;
    struct candidacy candidacy;
    struct error cause; /* of closing */
    st_time since;      /* when it began to catch up, or was suspended */

    /* Messages stay in the outbox until they are acknowledged: see outbox.h. */
    struct buffer outbox;
    size_t outbox_kept, outbox_sent; /* where the unacknowledged and the unsent begin */
    size_t outbox_whole;             /* where its last message ends */
    uint64_t confirmed;              /* bytes of lasting messages that the peer has acknowledged */
    uint64_t taken, taken_acked;     /* the same of the peer's */
    bool ack_due;

    uint64_t sent, acked, received; /* bytes of frames */
    uint64_t bytes_sent, bytes_received;
    struct traffic traffic;
    double overshoot;
    struct lag lag;

    struct member_count member_count, member_count_told; /* of the far side, and of this one */
    size_t redirected;                                   /* joiners sent to this child */
    struct place place_told;
    struct turn_claim claim, claim_told; /* the first on the far side, and on this one */
    uint64_t steps_told;
    st_time steps_told_at;
    struct correction correction;
    struct dealer_link dealer;
    uint64_t gossip_told, neighbours_told;
    st_time evicted_at, eviction_rest;

    /* From catch-up on: */
    float *common;
    float (*sketches)[SKETCH]; /* parent, during catch-up */
    struct owed_chunk *owed_chunks;
    struct hold *holds;
    struct queue queue;
    size_t turn, turns; /* where the round robin stands, and how many pieces have been picked */
    size_t picked;
    size_t unserved;                /* parent: chunks that the catch-up still lacks */
    uint64_t summed, summed_served; /* checksums of the catch-up, and how many are known to be answered */
    size_t sums_due, sum_cursor;
    struct repair repair;
    struct table_pass sweep;
    struct flush flush;
    struct model_transfer model;
    struct handover *handover;
};

/* That of its connection, or of the last that it had. */
static inline struct window *link_window(const struct link *link)
{
    return &link->line.mux->window;
}

/* Whether the link has its `common` and the rest, and keeps its books. It may be suspended. */
static inline bool link_has_joined(const struct link *link)
{
    return link->state == LINK_CATCHING_UP || link->state == LINK_LIVE;
}

static inline bool link_is_flowing(const struct link *link)
{
    return link_has_joined(link) && !link->suspended;
}

/* Whether it is an edge of the tree just now. */
static inline bool link_is_live(const struct link *link)
{
    return link->state == LINK_LIVE && !link->suspended;
}

/* A child that has been served adopts, and gives up its old parent, half a round trip before this end hears.
 */
static inline bool link_may_be_adopted(const struct link *link)
{
    return link->state == LINK_LIVE || link->summed_served == link->summed;
}

static inline bool link_is_child(const struct link *link)
{
    return link_is_flowing(link) && !link->to_parent;
}

struct node {
    struct forest *forest;
    size_t shard;
    struct table *table;
    const struct options *options;
    struct host host;
    uint64_t id;
    struct random random;
    st_time now;
    st_time polled_at;
    bool added;     /* since the last poll, which is what knows the time */
    bool has_added; /* ever */
    bool again;     /* something has changed that may let more happen */
    st_time due_at; /* else nothing is to be done until then */
    bool is_member, is_status_client, is_vacant, sweeps;
    uint64_t guest;      /* a vacant relay: who is invited to found the table */
    st_time founders_at; /* a vacant status client: when it stops asking members alone */

    struct origin origin;
    struct place place;
    struct link *up;        /* to the adopted parent; may be suspended */
    struct link *candidate; /* to the one that has been asked, or is being caught up with */
    float *anchor;          /* without `up`: the view that this member's own adds are on top of */
    float *parted; /* a root's `common` with a child that is missing; see adopt_anchor_after_absence */
    uint64_t steps_dropped; /* of this trainer's, those that went with a replaced table */
    st_time tick_at;        /* a root's next epoch; may be NEVER */
    st_time hurried_at;
    uint64_t hello;           /* counts changes to what a hello says */
    uint64_t id_sum;          /* as in struct member_count, for the whole tree */
    size_t spare;             /* likewise */
    uint64_t neighbour_ids;   /* their sum, which changes when they do */
    st_time loss_heard_at;    /* when it last heard that members may have been cut off */
    st_time lost_at;          /* when a link of the tree last broke */
    st_time changed_at;       /* when `value` last did */
    st_time children_lost_at; /* children that were cut off lack what has changed since; NEVER for none */

    struct address_book address_book;
    struct join_attempts join_attempts;
    struct parent_search search;
    struct rebalance rebalance;
    struct steering steering;
    struct unacked_list unacked_list;
    struct flush_rounds flush_rounds;
    struct leave leave;
    struct roll roll;
    struct turn_state turn;
    struct tally tally, own_tally; /* of the whole tree, and this member's part in that */
    struct closing closing;
    struct finish finish;
    struct model model;
    struct buffer report;
    char reporter[ADDRESS_TEXT];

    struct limits limits;
    double encode_rate;
    uint64_t pieces;
    struct counters counters;

    struct link *links;
    struct codec_choice exact_codec;
    struct tensor_state *shares;
    struct level *levels;
    struct scratch *scratch; /* one for each thread */
    struct buffer staging;   /* encoded pieces on their way into a frame */
};

#define EACH_LINK(each, node) for (struct link *each = (node)->links; each; each = each->next)

/* Something has happened to it. */
static inline void node_wake(struct node *node, st_time now)
{
    node->now = now;
    node->again = true;
}

static inline bool node_has_failed(const struct node *node)
{
    return atomic_load(&node->table->device->failed);
}

static inline struct piece_batch node_batch(const struct node *node, float *common,
                                            struct piece_task *piece_tasks, size_t count)
{
    struct workers workers = {node->host.parallel, node->host.context, node->scratch, node->options->threads};
    return (struct piece_batch){node->table, node->table->value, common, workers, piece_tasks, count};
}

#endif
