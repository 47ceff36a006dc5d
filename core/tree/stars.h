/* Who relays for which shard, among members or among sites. Each shard gets a star if its centre can carry
 * that, and else a few relays, with the others as their leaves. Every line is to carry in proportion to its
 * rate. */
#ifndef CORE_TREE_STARS_H
#define CORE_TREE_STARS_H

#include "core/options.h"

enum { NOBODY = UINT8_MAX, MOST_DEALT_SHARDS = 32 };

struct stars {
    size_t count, shards;
    const double *shares; /* of the table, for each shard */
    bool has_stem;        /* each centre has one more link, to the rest of the table */
    double rates[MOST_DEALT];
    bool may_relay[MOST_DEALT];

    /* Each one's neighbour towards the centre, which names itself. NOBODY for a newcomer. */
    uint8_t up[MOST_DEALT_SHARDS][MOST_DEALT];
};

/* Completes `up`. Since moves cost, relays that are there already stay, unless their mean load can be
 * cut to under `enough` of what it is. Returns to what share it could have been cut, if it was not; else 1.
 */
double stars_arrange(struct stars *stars, double enough);

#endif
