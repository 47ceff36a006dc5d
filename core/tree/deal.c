#include "core/tree/deal.h"

#include <math.h>
#include <stdlib.h>

bool deal_init(struct deal *deal, size_t count, size_t shards)
{
    *deal = (struct deal){count, shards, calloc(count + 1, sizeof *deal->members),
                          calloc(shards, sizeof *deal->up)};
    return deal->members && deal->up;
}

void deal_free(struct deal *deal)
{
    free(deal->members);
    free(deal->up);
    *deal = (struct deal){0};
}

size_t deal_find(const struct deal *deal, uint64_t id)
{
    for (size_t i = 0; i < deal->count; i++)
        if (deal->members[i].id == id)
            return i;
    return NOBODY;
}

/* A member without a mate is a site by itself. */
struct sites {
    size_t count;
    uint8_t of[MOST_DEALT];
    uint8_t hubs[MOST_DEALT_SHARDS][MOST_DEALT];
};

static void find_sites(const struct deal *deal, struct sites *sites)
{
    uint8_t first[MOST_DEALT];
    for (size_t i = 0; i < deal->count; i++)
        first[i] = (uint8_t)i;
    for (size_t i = 0; i < deal->count; i++) {
        size_t mate = deal_find(deal, deal->members[i].mate);
        size_t ours = first[i], theirs = mate == NOBODY ? ours : first[mate];
        for (size_t j = 0; j < deal->count; j++)
            first[j] = first[j] == max_size(ours, theirs) ? (uint8_t)min_size(ours, theirs) : first[j];
    }
    sites->count = 0;
    for (size_t i = 0; i < deal->count; i++)
        sites->of[i] = first[i] == i ? (uint8_t)sites->count++ : sites->of[first[i]];
}

/* One that has yet to measure its line gets no duties, but keeps those that it has. */
static bool may_relay(const struct deal *deal, size_t who)
{
    const struct profile *member = &deal->members[who];
    bool has_duties = false;
    for (size_t shard = 0; shard < deal->shards; shard++)
        has_duties |= deal->up[shard][who] == who;
    return member->is_reachable && (member->rate > 0 || (has_duties && !member->is_limited));
}

/* A line that has shown no limit counts as the fastest. */
static void raise_bounds(struct deal *deal)
{
    double fastest = 0;
    for (size_t i = 0; i < deal->count; i++)
        fastest = fmax(fastest, deal->members[i].rate);
    for (size_t i = 0; i < deal->count; i++)
        if (deal->members[i].rate > 0 && !deal->members[i].is_limited)
            deal->members[i].rate = fastest;
}

static void recall(struct deal *deal, const struct deal *previous)
{
    uint8_t now[MOST_DEALT];
    memset(deal->up, NOBODY, deal->shards * sizeof *deal->up);
    for (size_t i = 0; i < previous->count; i++)
        now[i] = (uint8_t)deal_find(deal, previous->members[i].id);
    for (size_t shard = 0; shard < deal->shards; shard++)
        for (size_t i = 0; i < previous->count; i++)
            if (now[i] != NOBODY)
                deal->up[shard][now[i]] = now[previous->up[shard][i]];
}

/* Enters a site among the others, with where its links led before. The rate of a line that several share is
 * not known. */
static void describe_site(const struct deal *deal, const struct sites *sites, size_t site,
                          struct stars *between)
{
    size_t members = 0;
    double rate = 0;
    for (size_t i = 0; i < deal->count; i++) {
        if (sites->of[i] != site)
            continue;
        members++;
        rate = deal->members[i].rate;
        between->may_relay[site] |= may_relay(deal, i);
        for (size_t shard = 0; shard < deal->shards; shard++) {
            size_t up = deal->up[shard][i];
            if (up == i || (up != NOBODY && sites->of[up] != site))
                between->up[shard][site] = sites->of[up];
        }
    }
    between->rates[site] = members > 1 ? 0 : rate;
}

/* Beside other sites, a member's rate may be that of the line to them, so it says nothing of the site's own.
 */
static double arrange_site(struct deal *deal, struct sites *sites, size_t site, const double *shares,
                           double enough)
{
    struct stars stars = {0, deal->shards, shares, .has_stem = sites->count > 1};
    uint8_t members[MOST_DEALT] = {0}, places[MOST_DEALT] = {0};
    for (size_t i = 0; i < deal->count; i++) {
        if (sites->of[i] != site)
            continue;
        stars.rates[stars.count] = stars.has_stem ? 0 : deal->members[i].rate;
        stars.may_relay[stars.count] = may_relay(deal, i);
        places[i] = (uint8_t)stars.count;
        members[stars.count++] = (uint8_t)i;
    }
    for (size_t shard = 0; shard < deal->shards; shard++) {
        for (size_t i = 0; i < stars.count; i++) {
            size_t up = deal->up[shard][members[i]];
            stars.up[shard][i] = up == NOBODY ? NOBODY : sites->of[up] == site ? places[up] : (uint8_t)i;
        }
    }
    double forgone = stars_arrange(&stars, enough);
    for (size_t shard = 0; shard < deal->shards; shard++) {
        for (size_t i = 0; i < stars.count; i++) {
            deal->up[shard][members[i]] = members[stars.up[shard][i]];
            if (stars.up[shard][i] == i)
                sites->hubs[shard][site] = members[i];
        }
    }
    return forgone;
}

double deal_make(struct deal *deal, const struct deal *previous, const double *shares, double enough)
{
    struct sites sites = {0};
    find_sites(deal, &sites);
    raise_bounds(deal);
    recall(deal, previous);
    struct stars between = {sites.count, deal->shards, shares, .has_stem = false};
    memset(between.up, NOBODY, sizeof between.up);
    double forgone = 1;
    for (size_t site = 0; site < sites.count; site++) {
        describe_site(deal, &sites, site, &between);
        forgone = fmin(forgone, arrange_site(deal, &sites, site, shares, enough));
    }
    forgone = fmin(forgone, stars_arrange(&between, enough));
    for (size_t shard = 0; shard < deal->shards; shard++)
        for (size_t site = 0; site < sites.count; site++)
            deal->up[shard][sites.hubs[shard][site]] = sites.hubs[shard][between.up[shard][site]];
    return forgone;
}

/* The way from the root to the centre turns round, and the rest hang from it as they are. */
bool deal_parents(const struct deal *deal, size_t shard, uint8_t parents[MOST_DEALT])
{
    const uint8_t *up = deal->up[shard];
    size_t at = NOBODY, roots = 0;
    for (size_t i = 0; i < deal->count; i++)
        if (deal->members[i].roots >> shard & 1)
            at = i, roots++;
    if (roots != 1)
        return false;
    memcpy(parents, up, deal->count);
    parents[at] = NOBODY;
    for (size_t hops = 0; up[at] != at && hops < deal->count; hops++, at = up[at])
        parents[up[at]] = (uint8_t)at;
    return up[at] == at;
}
