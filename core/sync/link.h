/* A link's life: a handshake, a catch-up, live, perhaps suspended and resumed, and its end. */
#ifndef CORE_SYNC_LINK_H
#define CORE_SYNC_LINK_H

#include "core/engine.h"

/* For a connection to open, and for one that has not yet said who it is to say anything. */
#define GREETING_TIMEOUT (5 * SECOND)

/* Adds one to the node, to be dialled over that connection. NULL if memory ran out. */
struct link *link_new(struct node *node, struct mux *mux);

/* Begins its handshake, if it has been waiting for a connection that is now open. */
void link_open(struct link *link, st_time now);

/* The peer has opened a channel. NULL if memory ran out. */
struct link *link_accept(struct node *node, struct mux *mux, uint64_t channel, st_time now);

/* Gives a link that has only just opened to another of the member's nodes. */
void link_move(struct link *link, struct node *to);

/* Allocates `common` and the rest. */
int link_start_catch_up(struct link *link, uint64_t id, bool to_parent, struct error *error);
void link_go_live(struct link *link);

/* The connection is gone, for the cause that is in link->cause. A link that has joined is suspended. */
void link_break(struct link *link);

/* The same, in any state: for that cause, or for one that is worked out from the transport's reason. */
void link_cut(struct link *link, const struct error *cause, st_time now);
void link_lose(struct link *link, const char *reason, st_time now);

/* Ends the link for good. `got` is how much of its stream the peer has taken, or UNACKED_OPEN. What is
 * already in the outbox still goes. */
void link_end(struct link *link, enum parting parting, uint64_t got);

/* The same, after telling the peer why. */
void link_part(struct link *link, enum parting parting, const char *reason);
void link_fail(struct link *link, const struct error *cause);

/* When the peer will have been silent for too long, or a suspended link will be given up. */
st_time link_deadline(const struct link *link);
void link_time_out(struct link *link);

/* Whether the peer has acknowledged all that was owed to it. */
bool link_is_settled(const struct link *link);

/* The one with that id that has joined, or NULL. */
struct link *link_with_id(const struct node *node, uint64_t id);

/* Whether the member with that id is a neighbour, or this one. */
bool link_is_with(const struct node *node, uint64_t id);

void link_free(struct link *link);

#endif
