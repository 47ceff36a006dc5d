/* A link's outbox keeps each lasting message until the peer has acknowledged it. So a link whose connection
 * breaks can carry on over another from where the peer says that it got to, with all its state; and if it
 * cannot, what is left is just the frames in doubt. */
#ifndef CORE_SYNC_OUTBOX_H
#define CORE_SYNC_OUTBOX_H

#include "core/engine.h"

/* The peer has taken `more` bytes of lasting messages. Fails, and changes nothing, unless there are that many
 * in whole messages. */
int outbox_confirm(struct link *link, uint64_t more, st_time now, struct error *error);

/* How long what is unsent may wait, in the hope of sharing a packet. */
st_time outbox_patience(const struct link *link);

/* Frees the front of the outbox, when that is worth the move. */
void outbox_trim(struct link *link);

/* Gives `handshake`, a new connection, the whole state of the link `old`, and queues what is unacknowledged.
 * `old` is left as a husk that closes. Nothing changes if memory runs out. */
int outbox_transplant(struct link *handshake, struct link *old, struct error *error);

/* Takes the unacknowledged messages out of a link that is ending. What is unsent still goes, if it can. */
struct buffer outbox_take(struct link *link);

#endif
