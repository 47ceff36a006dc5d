#include "core/tree/deputies.h"

#include <string.h>

/* In tables, for a line of the usual rate. */
#define FAIR_LOAD 2.0001

struct loads {
    struct stars *stars;
    double of[MOST_DEALT];
    unsigned children[MOST_DEALT_SHARDS][MOST_DEALT];
    bool is_deputy[MOST_DEALT_SHARDS][MOST_DEALT];
};

static void count_loads(struct loads *loads)
{
    const struct stars *stars = loads->stars;
    for (size_t shard = 0; shard < stars->shards; shard++) {
        for (size_t i = 0; i < stars->count; i++) {
            size_t up = stars->up[shard][i];
            loads->of[i] += up != i || stars->has_stem ? stars->shares[shard] : 0;
            loads->of[up] += up != i ? stars->shares[shard] : 0;
            loads->children[shard][up] += up != i;
        }
    }
}

static double room_of(const struct loads *loads, size_t who)
{
    return FAIR_LOAD * loads->stars->rates[who] - loads->of[who];
}

static bool is_leaf_of(const struct loads *loads, size_t shard, size_t who, size_t relay)
{
    return who != relay && loads->stars->up[shard][who] == relay && loads->children[shard][who] == 0;
}

static bool may_deputise(const struct loads *loads, size_t shard, size_t who, size_t relay)
{
    const struct stars *stars = loads->stars;
    return stars->may_relay[who] && stars->rates[who] >= 1 && room_of(loads, who) >= stars->shares[shard] &&
           (is_leaf_of(loads, shard, who, relay) ||
            (loads->is_deputy[shard][who] && stars->up[shard][who] == relay));
}

static void hand_over(struct loads *loads, size_t shard, size_t leaf, size_t deputy)
{
    struct stars *stars = loads->stars;
    size_t relay = stars->up[shard][leaf];
    loads->of[relay] -= stars->shares[shard];
    loads->of[deputy] += stars->shares[shard];
    loads->children[shard][relay]--;
    loads->children[shard][deputy]++;
    loads->is_deputy[shard][deputy] = true;
    stars->up[shard][leaf] = (uint8_t)deputy;
}

static void keep_deputies(struct loads *loads, size_t shard, const uint8_t *before)
{
    for (size_t leaf = 0; leaf < loads->stars->count; leaf++) {
        size_t relay = loads->stars->up[shard][leaf], deputy = before[leaf];
        if (deputy != NOBODY && deputy != leaf && room_of(loads, relay) < 0 &&
            is_leaf_of(loads, shard, leaf, relay) && may_deputise(loads, shard, deputy, relay))
            hand_over(loads, shard, leaf, deputy);
    }
}

/* One that is a deputy already comes first, since each adds a hop between its leaves and the other deputies'.
 */
static size_t choose_deputy(const struct loads *loads, size_t shard, size_t relay)
{
    size_t best = NOBODY;
    for (size_t i = 0; i < loads->stars->count; i++) {
        if (!may_deputise(loads, shard, i, relay))
            continue;
        if (loads->is_deputy[shard][i])
            return i;
        best = best == NOBODY || room_of(loads, i) > room_of(loads, best) ? i : best;
    }
    return best;
}

/* Of the leaves, the one with the least room goes, as the others may be wanted as deputies. */
static bool shed_leaf(struct loads *loads, size_t shard, size_t relay)
{
    size_t deputy = choose_deputy(loads, shard, relay), leaf = NOBODY;
    for (size_t i = 0; deputy != NOBODY && i < loads->stars->count; i++)
        if (i != deputy && is_leaf_of(loads, shard, i, relay) &&
            (leaf == NOBODY || room_of(loads, i) < room_of(loads, leaf)))
            leaf = i;
    if (leaf != NOBODY)
        hand_over(loads, shard, leaf, deputy);
    return leaf != NOBODY;
}

void deputies_appoint(struct stars *stars, const struct stars *before)
{
    struct loads loads;
    memset(&loads, 0, sizeof loads);
    loads.stars = stars;
    count_loads(&loads);
    for (size_t shard = 0; shard < stars->shards; shard++)
        keep_deputies(&loads, shard, before->up[shard]);
    for (size_t relay = 0; relay < stars->count; relay++)
        for (size_t shard = 0; shard < stars->shards; shard++)
            while (room_of(&loads, relay) < 0 && loads.children[shard][relay] > 1 &&
                   shed_leaf(&loads, shard, relay))
                continue;
}
