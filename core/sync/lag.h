/* The lag: how old, on average, the others' adds are when they reach this member.
 *
 * A link finds how long adds wait on it by Little's law: the mean energy that waits, over the rate at which
 * it goes. It counts each add by its own energy, and not by what is owed in all, which would take steps that
 * point the same way for a longer wait. Each neighbour is told that wait, plus the age of what is relayed. */
#ifndef CORE_SYNC_LAG_H
#define CORE_SYNC_LAG_H

#include "base/base.h"

struct link;
struct node;
struct planned_piece;

/* The adds of some members, and their mean age. */
struct age {
    uint64_t sources;
    st_time mean;
    st_time delay; /* of that: the time on the lines, which holds an add back whole. Waiting lets it through
                      bit by bit */
};

/* All zeros is a link on which nothing has waited. */
struct lag {
    double waiting, counted; /* energy: now, and since `counted_at` */
    double area, departed;   /* since the latest estimate: `waiting` summed over time, and what has gone */
    double past_area, past_departed;
    bool has_changed; /* since then */
    double conveyed;  /* the share of what a chunk owes that a piece takes */
    st_time counted_at, estimated_at, wait;
    bool is_urgent; /* it is not to wait for a frame of this link */
    bool is_new; /* `wait` has been estimated since the peer was last told, and not from one change alone */
    struct age heard, told;
};

/* A change of a chunk now waits on the link. */
void lag_note_change(struct link *link, size_t chunk, double norm);

/* A piece has left this norm owed. */
void lag_note_piece(struct link *link, const struct planned_piece *piece, double left);

/* Call after sending. `wait` is estimated only while changes come. */
void lag_advance(struct link *link, st_time now);

/* Of the adds that come over every link but one, which may be NULL. */
struct age lag_of_links(const struct node *node, const struct link *except);

/* Brings the node's counters up to date. */
void lag_recount(struct node *node);

#endif
