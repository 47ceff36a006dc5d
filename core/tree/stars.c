#include "core/tree/stars.h"

#include <math.h>
#include <string.h>

#include "base/median.h"
#include "core/tree/deputies.h"

/* A second relay adds a hop, so a centre first takes links for this many tables. */
#define STAR_LOAD 1.25

/* Each link holds its shard once more, so even the fastest takes no more than this while others can. */
#define MOST_LOAD 4.01

/* Measures of equal lines differ by up to this factor. */
#define NOISE 1.9

/* Each connection has a heartbeat and a frame in flight, so a line needs this many bytes a second for each.
 */
#define BYTES_A_PEER 1000

enum { LEAST_CHILDREN = 3, MOST_RELAYS = MOST_DEALT / LEAST_CHILDREN + 1 };

/* A load is the sum of the shares of one's links. */
struct relaying {
    const struct stars *stars;
    size_t children, count; /* of a relay at most; and relays in each shard */
    double extra_links;     /* of a relay, over a leaf's one */
    uint8_t relays[MOST_DEALT_SHARDS][MOST_RELAYS];
    double loads[MOST_DEALT];
    size_t duties[MOST_DEALT];
};

/* Returns the usual one, as which one that is not known yet counts too. */
static double level_rates(struct stars *stars)
{
    double known[MOST_DEALT];
    size_t count = 0;
    for (size_t i = 0; i < stars->count; i++)
        if (stars->rates[i] > 0)
            known[count++] = stars->rates[i];
    double usual = count > 0 ? median_of(known, count) : INFINITY;
    for (size_t i = 0; i < stars->count; i++) {
        double ratio = stars->rates[i] / usual;
        stars->rates[i] = ratio == 0 || (ratio < NOISE && ratio > 1 / NOISE) ? 1 : ratio;
    }
    return usual;
}

static size_t count_candidates(struct stars *stars)
{
    size_t count = 0;
    for (size_t i = 0; i < stars->count; i++)
        count += stars->may_relay[i];
    if (count == 0)
        memset(stars->may_relay, true, sizeof stars->may_relay);
    return count > 0 ? count : stars->count;
}

/* The slowest give way, and of those the ones that come last. */
static void thin_candidates(struct stars *stars, size_t count, size_t most)
{
    for (; count > most; count--) {
        size_t slowest = NOBODY;
        for (size_t i = 0; i < stars->count; i++)
            if (stars->may_relay[i] && (slowest == NOBODY || stars->rates[i] <= stars->rates[slowest]))
                slowest = i;
        stars->may_relay[slowest] = false;
    }
}

static double cost_of(const struct relaying *relaying, size_t who, double more)
{
    double load = relaying->loads[who] + more;
    return load / relaying->stars->rates[who] + (load > MOST_LOAD ? 1e9 * load : 0);
}

static double duty_in(const struct relaying *relaying, size_t shard)
{
    return relaying->stars->shares[shard] * relaying->extra_links;
}

static bool relays_in(const struct relaying *relaying, size_t shard, size_t who)
{
    return memchr(relaying->relays[shard], (int)who, relaying->count) != NULL;
}

static void appoint(struct relaying *relaying, size_t shard, size_t slot, size_t who)
{
    size_t before = relaying->relays[shard][slot];
    if (before != NOBODY) {
        relaying->loads[before] -= duty_in(relaying, shard);
        relaying->duties[before]--;
    }
    relaying->relays[shard][slot] = (uint8_t)who;
    relaying->loads[who] += duty_in(relaying, shard);
    relaying->duties[who]++;
}

/* Those with the most leaves stay, as the rest were deputies. Returns whether the shard had a centre. */
static bool keep_relays(struct relaying *relaying, size_t shard)
{
    const struct stars *stars = relaying->stars;
    const uint8_t *up = stars->up[shard];
    size_t leaves[MOST_DEALT] = {0};
    bool had_centre = false;
    for (size_t i = 0; i < stars->count; i++) {
        if (up[i] != NOBODY)
            leaves[up[i]] += stars->may_relay[up[i]];
        if (up[i] == i && stars->may_relay[i] && !had_centre)
            appoint(relaying, shard, 0, i), had_centre = true;
    }
    for (size_t slot = 1; slot < relaying->count; slot++) {
        size_t best = NOBODY;
        for (size_t i = 0; i < stars->count; i++)
            if (leaves[i] > (best == NOBODY ? 0 : leaves[best]) && !relays_in(relaying, shard, i))
                best = i;
        if (best != NOBODY)
            appoint(relaying, shard, slot, best);
    }
    return had_centre;
}

/* NOBODY if all who can relay do so in that shard. */
static size_t least_burdened(const struct relaying *relaying, size_t shard)
{
    size_t best = NOBODY;
    double duty = duty_in(relaying, shard);
    for (size_t i = 0; i < relaying->stars->count; i++)
        if (relaying->stars->may_relay[i] &&
            (best == NOBODY || cost_of(relaying, i, duty) < cost_of(relaying, best, duty)) &&
            !relays_in(relaying, shard, i))
            best = i;
    return best;
}

static size_t busiest_relay(const struct relaying *relaying)
{
    size_t worst = relaying->relays[0][0];
    for (size_t i = 0; i < relaying->stars->count; i++)
        if (relaying->duties[i] > 0 && cost_of(relaying, i, 0) > cost_of(relaying, worst, 0))
            worst = i;
    return worst;
}

/* Gives one of the busiest relay's duties to another. False if none would help. */
static bool relieve(struct relaying *relaying)
{
    size_t worst = busiest_relay(relaying), best_shard = 0, best_taker = NOBODY;
    double least = 0.99 * cost_of(relaying, worst, 0);
    for (size_t shard = 0; shard < relaying->stars->shards; shard++) {
        size_t taker = relays_in(relaying, shard, worst) ? least_burdened(relaying, shard) : NOBODY;
        double duty = duty_in(relaying, shard);
        if (taker == NOBODY)
            continue;
        double cost = fmax(cost_of(relaying, taker, duty),
                           relaying->duties[worst] > 1 ? cost_of(relaying, worst, -duty) : 0);
        if (cost < least) {
            least = cost;
            best_shard = shard;
            best_taker = taker;
        }
    }
    if (best_taker == NOBODY)
        return false;
    const uint8_t *slot = memchr(relaying->relays[best_shard], (int)worst, relaying->count);
    appoint(relaying, best_shard, (size_t)(slot - relaying->relays[best_shard]), best_taker);
    return true;
}

/* What an element waits at its relay. */
static double mean_cost(const struct relaying *relaying)
{
    double sum = 0;
    for (size_t shard = 0; shard < relaying->stars->shards; shard++)
        for (size_t slot = 0; slot < relaying->count; slot++)
            sum += relaying->stars->shares[shard] * cost_of(relaying, relaying->relays[shard][slot], 0);
    return sum / (double)relaying->count;
}

static double balance(struct relaying *relaying, double enough)
{
    struct relaying better = *relaying;
    for (size_t moves = 0; moves < 2 * relaying->stars->shards * relaying->count && relieve(&better);)
        moves++;
    double share = fmin(1, mean_cost(&better) / mean_cost(relaying));
    if (share >= enough)
        return share;
    *relaying = better;
    return 1;
}

/* A leaf keeps its relay while that has about its share. */
static void link_up(const struct relaying *relaying, size_t shard, uint8_t *up)
{
    const uint8_t *relays = relaying->relays[shard];
    size_t count = relaying->stars->count, links[MOST_DEALT] = {0};
    size_t most = divide_up(count + relaying->count - 2, max_size(1, relaying->count)) + 1;
    up[relays[0]] = relays[0];
    for (size_t slot = 1; slot < relaying->count; slot++) {
        up[relays[slot]] = relays[(slot - 1) / relaying->children];
        links[relays[slot]]++;
        links[up[relays[slot]]]++;
    }
    for (size_t i = 0; i < count; i++) {
        if (relays_in(relaying, shard, i))
            continue;
        if (up[i] != NOBODY && relays_in(relaying, shard, up[i]) && links[up[i]] < most)
            links[up[i]]++;
        else
            up[i] = NOBODY;
    }
    for (size_t i = 0; i < count; i++) {
        if (up[i] != NOBODY)
            continue;
        up[i] = relays[0];
        for (size_t slot = 1; slot < relaying->count; slot++)
            up[i] = links[relays[slot]] < links[up[i]] ? relays[slot] : up[i];
        links[up[i]]++;
    }
}

double stars_arrange(struct stars *stars, double enough)
{
    size_t peers = (size_t)clamp(level_rates(stars) / BYTES_A_PEER, LEAST_CHILDREN, MOST_DEALT);
    size_t candidates = count_candidates(stars), star = (size_t)(STAR_LOAD * (double)stars->shards) + 1;
    struct relaying relaying = {stars, .children = min_size(peers, max_size(LEAST_CHILDREN, star))};
    relaying.count =
        min_size(candidates, max_size(1, divide_up(stars->count - 1, max_size(1, relaying.children))));
    thin_candidates(stars, candidates, max_size(peers + 1, relaying.count));
    relaying.extra_links =
        fmax(0, (double)(stars->count + relaying.count - 2 + stars->has_stem) / (double)relaying.count - 1);
    memset(relaying.relays, NOBODY, sizeof relaying.relays);
    for (size_t i = 0; i < stars->count; i++)
        relaying.loads[i] = 1;

    bool is_fresh = true;
    for (size_t shard = 0; shard < stars->shards; shard++)
        is_fresh &= !keep_relays(&relaying, shard);
    for (size_t shard = 0; shard < stars->shards; shard++)
        for (size_t slot = 0; slot < relaying.count; slot++)
            if (relaying.relays[shard][slot] == NOBODY)
                appoint(&relaying, shard, slot, least_burdened(&relaying, shard));
    double forgone = balance(&relaying, is_fresh ? 1 : enough);
    struct stars before = *stars;
    for (size_t shard = 0; shard < stars->shards; shard++)
        link_up(&relaying, shard, stars->up[shard]);
    deputies_appoint(stars, &before);
    return forgone;
}
