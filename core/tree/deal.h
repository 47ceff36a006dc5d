/* A deal: the tree that each shard is to have. The members of a site form stars of their own, and the centres
 * of those form stars between the sites, so that a site's line carries each element once. */
#ifndef CORE_TREE_DEAL_H
#define CORE_TREE_DEAL_H

#include "core/node.h"
#include "core/tree/stars.h"

/* What a member says of itself. A deal passes on the first four. */
struct profile {
    uint64_t id;
    char address[ADDRESS_TEXT];
    bool is_reachable; /* others can dial it */
    uint64_t roots;    /* a bit for each shard whose tree it is the root of */

    double
        rate; /* of its uplink, in bytes a second; 0 until measured, and limited to 0 if it is not to relay */
    bool is_limited; /* to that; else it is only a lower bound */
    uint64_t mate;   /* a member of its site; 0 for none */
};

/* A member is at the same site if it is this near, and as fast as a link's first probe can tell. */
static inline bool deal_is_local(st_time round_trip, double rate)
{
    return round_trip <= 5 * MILLISECOND && rate >= 1.5e6;
}

struct deal {
    size_t count, shards;
    struct profile *members;   /* in the order of their ids */
    uint8_t (*up)[MOST_DEALT]; /* for each shard, as in struct stars */
};

/* False if memory ran out. Free it whatever the result. */
bool deal_init(struct deal *deal, size_t count, size_t shards);
void deal_free(struct deal *deal);

/* Fills in `up`, with as few changes from the previous deal as stars_arrange makes, whose result it returns
 * too. That deal may be empty. */
double deal_make(struct deal *deal, const struct deal *previous, const double *shares, double enough);

/* The place of the member with that id, or NOBODY. */
size_t deal_find(const struct deal *deal, uint64_t id);

/* Each member's parent in a shard's tree, whose root has NOBODY. False if the deal knows of no single root.
 */
bool deal_parents(const struct deal *deal, size_t shard, uint8_t parents[MOST_DEALT]);

#endif
