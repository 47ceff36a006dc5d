/* A claim's rate is the lowest level along its path, and a channel's level is what fills it, given what its
 * claims could have elsewhere. Levels are worked out afresh, neighbour by neighbour, until none moves. The
 * tightest bottleneck is right at once, then the next tightest, and so on, so this ends. */
#include "netsim/channel.h"

#include <math.h>

/* A smaller change is rounding, and is not passed on. */
#define NEGLIGIBLE 1e-9

/* Working out a level costs as much as the channel has claims. In a crowd they come and go all the time and
 * mostly cancel out, so there the level stands until they take too much or too little by this share. */
enum { CROWD = 30 };
#define TOLERANCE_A_CLAIM 1e-4
#define MOST_TOLERANCE 0.01

struct worklist {
    struct channel *first, *last;
};

static void unsettle(struct worklist *list, struct channel *channel)
{
    if (channel->unsettled)
        return;
    channel->unsettled = true;
    channel->next_unsettled = NULL;
    *(list->first ? &list->last->next_unsettled : &list->first) = channel;
    list->last = channel;
}

/* One claim's demand has changed. A channel that is not full limits nobody, and its level is its capacity. */
static void note_demand(struct worklist *list, struct channel *channel, double old_bps, double new_bps)
{
    double level = channel->level_bps;
    channel->load_bps += (new_bps < level ? new_bps : level) - (old_bps < level ? old_bps : level);
    double excess = channel->load_bps - channel->capacity_bps;
    if (excess > channel->tolerance_bps ||
        (-excess > channel->tolerance_bps && level < channel->capacity_bps))
        unsettle(list, channel);
}

/* What the claim's other channels would let it have. */
static double demand_of(const struct share *share)
{
    return share->channel == share->claim->bottleneck ? share->claim->runner_up_bps : share->claim->rate_bps;
}

struct filling {
    double level_bps, load_bps;
    size_t claims;
};

/* Those that ask for less than the level get what they ask, and the wanting others split the rest. */
static struct filling fill(const struct channel *channel)
{
    for (double level = 0, capacity = channel->capacity_bps;;) {
        size_t claims = 0, wanting = 0;
        double given = 0;
        for (const struct share *share = channel->shares; share; share = share->next, claims++) {
            double demand = demand_of(share);
            given += demand <= level ? demand : 0;
            wanting += demand > level;
        }
        if (wanting == 0)
            return (struct filling){capacity, given, claims};
        double next = (capacity - given) / (double)wanting;
        if (next <= level)
            return (struct filling){level, capacity, claims};
        level = next;
    }
}

static void find_bottleneck(struct claim *claim)
{
    claim->rate_bps = claim->runner_up_bps = INFINITY;
    for (const struct share *share = claim->shares; share < claim->shares + claim->count; share++) {
        double level = share->channel->level_bps;
        if (level < claim->rate_bps) {
            claim->runner_up_bps = claim->rate_bps;
            claim->rate_bps = level;
            claim->bottleneck = share->channel;
        } else if (level < claim->runner_up_bps) {
            claim->runner_up_bps = level;
        }
    }
}

static void reconsider(struct worklist *list, struct claim *claim)
{
    struct claim before = *claim;
    find_bottleneck(claim);
    for (const struct share *share = claim->shares; share < claim->shares + claim->count; share++)
        note_demand(list, share->channel,
                    demand_of(&(struct share){.channel = share->channel, .claim = &before}),
                    demand_of(share));
    if (claim->rate_bps != before.rate_bps)
        claim->changed(claim->owner, before.rate_bps);
}

static void relevel(struct worklist *list, struct channel *channel)
{
    struct filling filling = fill(channel);
    double level = filling.level_bps, lower = fmin(level, channel->level_bps);
    channel->load_bps = filling.load_bps;
    channel->tolerance_bps =
        channel->capacity_bps * (filling.claims > CROWD
                                     ? fmin(TOLERANCE_A_CLAIM * (double)filling.claims, MOST_TOLERANCE)
                                     : NEGLIGIBLE);
    if (fabs(level - channel->level_bps) <= NEGLIGIBLE * level)
        return;
    channel->level_bps = level;
    for (struct share *share = channel->shares; share; share = share->next)
        if (lower <= share->claim->runner_up_bps)
            reconsider(list, share->claim);
}

static void settle(struct worklist *list)
{
    while (list->first) {
        struct channel *channel = list->first;
        list->first = channel->next_unsettled;
        channel->unsettled = false;
        relevel(list, channel);
    }
}

void claim_hold(struct claim *claim)
{
    struct worklist list = {0};
    if (claim->held)
        return;
    claim->held = true;
    for (struct share *share = claim->shares; share < claim->shares + claim->count; share++) {
        struct channel *channel = share->channel;
        *share = (struct share){channel, claim, channel->shares, &channel->shares};
        if (share->next)
            share->next->back = &share->next;
        channel->shares = share;
    }
    find_bottleneck(claim);
    for (const struct share *share = claim->shares; share < claim->shares + claim->count; share++)
        note_demand(&list, share->channel, 0, demand_of(share));
    claim->changed(claim->owner, 0);
    settle(&list);
}

void claim_release(struct claim *claim)
{
    struct worklist list = {0};
    if (!claim->held)
        return;
    claim->held = false;
    for (struct share *share = claim->shares; share < claim->shares + claim->count; share++) {
        *share->back = share->next;
        if (share->next)
            share->next->back = share->back;
        note_demand(&list, share->channel, demand_of(share), 0);
    }
    claim->rate_bps = 0;
    settle(&list);
}

void channel_set_capacity(struct channel *channel, double capacity_bps)
{
    struct worklist list = {0};
    channel->capacity_bps = capacity_bps;
    unsettle(&list, channel);
    settle(&list);
}
