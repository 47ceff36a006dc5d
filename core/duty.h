/* Which of a sharded table's trees a member relays in. With a fanout of f it is on duty in one tree of every
 * f, and a leaf in the others, so that all members carry the same load. With servers, they alone are on duty.
 * Without shards, everyone is.
 *
 * Its seat says which trees. Seats are dealt in turn to newcomers, since drawing lots would leave some trees
 * short of relays. */
#ifndef CORE_DUTY_H
#define CORE_DUTY_H

#include "core/engine.h"

bool duty_is_on(const struct node *node);

/* The children that it is meant to have in this tree, and those that it takes where others have no room. */
size_t duty_capacity(const struct node *node);
size_t duty_fanout(const struct node *node);

/* How many more it has room for; 0 without shards, where nobody needs to know. */
size_t duty_spare(const struct node *node);

/* For the card that goes out on that link. An offer is 0 for none. */
bool duty_wants_seat(const struct link *link);
uint64_t duty_offer_seat(const struct link *link);

/* It is about to ask that peer to be its parent. */
void duty_take_seat(const struct link *link);

#endif
