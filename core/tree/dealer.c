#include "core/tree/dealer.h"

#include <math.h>
#include <stdlib.h>

#include "core/messages/messages.h"
#include "core/tree/steer.h"
#include "core/tree/tree.h"

#define LOOK_PAUSE (100 * MILLISECOND)
#define DEAL_PAUSE (400 * MILLISECOND)
#define MISSING_PATIENCE (5 * SECOND)
#define LEAST_REST (2 * SECOND)

/* A line that takes the table in less, at a byte an element, is as good as any. */
#define QUICK_SECONDS 0.05

/* A rate is told again once it has changed by this factor. */
#define TELLING_CHANGE 1.3

/* Relays change if that cuts their mean load to the first share, or to the second while the table
 * rests from a change of members. It does so if it is busy, for the time of that many catch-ups. */
#define WORTH_MOVES 0.97
#define WORTH_MOVES_AT_ONCE 0.7
#define REST_CATCH_UPS 8

bool dealer_is_in_charge(const struct node *node)
{
    const struct forest *forest = node->forest;
    return !options_give_seats(node->options) && forest->servers == 0 && forest->count > 1 &&
           forest->count <= MOST_DEALT_SHARDS && node->counters.members <= MOST_DEALT;
}

static uint64_t hash_of(const struct buffer *bytes)
{
    return hash_bytes(bytes->data, bytes->size);
}

static double table_bytes(const struct forest *forest)
{
    return (double)forest->layout.elements * forest->stands_for;
}

void dealer_note_call(const struct link *link)
{
    struct dealer *dealer = &link->node->forest->dealer;
    dealer->is_stale |= !dealer->own.is_reachable;
    dealer->own.is_reachable = true;
}

static double within_bitrate(const struct forest *forest, double rate)
{
    return forest->pacer.rate > 0 ? fmin(rate, forest->pacer.rate) : rate;
}

static void revise(const struct forest *forest, double *told, double rate)
{
    rate = ceil(fmin(within_bitrate(forest, rate), table_bytes(forest) / QUICK_SECONDS));
    if (rate > *told * TELLING_CHANGE || (rate > 0 && rate * TELLING_CHANGE < *told))
        *told = rate;
}

static void look_at_lines(const struct forest *forest, struct profile *own)
{
    own->mate = 0;
    EACH_MUX (mux, forest) {
        const struct window *window = &mux->window;
        if (mux->own[0] && !own->address[0])
            memcpy(own->address, mux->own, sizeof own->address);
        bool is_local = deal_is_local(window->least_rtt, within_bitrate(forest, window->rate));
        if (is_local && mux_is_live(mux) && (!own->mate || mux->peer_id < own->mate))
            own->mate = mux->peer_id;
    }
    if (options_set_shape(forest->options)) {
        own->is_limited = true;
    } else if (capacity_is_surveyed(&forest->capacity)) {
        double rate = capacity_to_relay(&forest->capacity);
        revise(forest, &own->rate, rate);
        own->is_limited = forest->capacity.is_limit || rate < forest->capacity.rate;
    }
}

static void gather_roster(struct node *node)
{
    struct forest *forest = node->forest;
    struct dealer *dealer = &forest->dealer;
    struct profile *own = &dealer->own;
    own->id = node->id;
    own->roots = 0;
    EACH_SHARD (shard, forest)
        own->roots |= (uint64_t)(shard->node->is_member && !tree_has_parent(shard->node)) << shard->index;
    look_at_lines(forest, own);

    dealer->roster.size = 0;
    dealer->roster.failed = false;
    profile_put(&dealer->roster, own);
    EACH_LINK (link, node)
        if (link_is_live(link) && !link->to_parent)
            put_bytes(&dealer->roster, link->dealer.roster.data, link->dealer.roster.size);
    uint64_t before = dealer->roster_hash;
    dealer->roster_hash = dealer->roster.failed ? before : hash_of(&dealer->roster);
    if (dealer->roster_hash != before) {
        dealer->deal_at =
            dealer->has_news ? earlier(dealer->deal_at, node->now + DEAL_PAUSE) : node->now + DEAL_PAUSE;
        dealer->has_news = true;
    }
    dealer->is_stale = false;
    dealer->looked_at = node->now;
}

static int by_id(const void *a, const void *b)
{
    uint64_t x = ((const struct profile *)a)->id, y = ((const struct profile *)b)->id;
    return (x > y) - (x < y);
}

/* False while members move in this tree, and so are missing from the roster or are there twice. */
static bool read_roster(const struct node *node, struct deal *deal)
{
    const struct buffer *roster = &node->forest->dealer.roster;
    struct reader in = reader_of(roster->data, roster->size);
    uint64_t id_sum = 0;
    for (size_t i = 0; i < deal->count; i++) {
        profile_get(&in, &deal->members[i]);
        id_sum += deal->members[i].id;
    }
    qsort(deal->members, deal->count, sizeof *deal->members, by_id);
    for (size_t i = 1; i < deal->count; i++)
        in.failed |= deal->members[i].id == deal->members[i - 1].id;
    return !in.failed && in.left == 0 && id_sum == node->id_sum;
}

/* Those who move are missing from the count too, for a while. */
static bool awaits_missing(struct node *node, const struct deal *deal)
{
    struct dealer *dealer = &node->forest->dealer;
    bool any = false;
    for (size_t i = 0; i < dealer->deal.count; i++)
        any |= deal_find(deal, dealer->deal.members[i].id) == NOBODY &&
               !roll_knows_fate(node, dealer->deal.members[i].id);
    dealer->missing_since = !any ? 0 : dealer->missing_since ? dealer->missing_since : node->now;
    return any && node->now < dealer->missing_since + MISSING_PATIENCE;
}

/* A member relays only once it has been dialled, so the dealer tries that on each newcomer. */
static void call_on_newcomers(struct node *node, const struct deal *deal)
{
    for (const struct profile *member = deal->members; member < deal->members + deal->count; member++)
        if (!member->is_reachable && member->id != node->id &&
            deal_find(&node->forest->dealer.deal, member->id) == NOBODY)
            handshake_call(node, member->address, member->id, true);
}

static void rest(struct node *node)
{
    struct dealer *dealer = &node->forest->dealer;
    bool is_busy = node->now < node->changed_at + 5 * SECOND && dealer->own.rate > 0;
    double seconds = is_busy ? REST_CATCH_UPS * table_bytes(node->forest) / dealer->own.rate : 0;
    dealer->rested_at = node->now + later(LEAST_REST, from_seconds(fmin(seconds, 3600)));
}

static void make_deal(struct node *node, struct deal *deal)
{
    struct forest *forest = node->forest;
    struct dealer *dealer = &forest->dealer;
    double shares[MOST_DEALT_SHARDS];
    EACH_SHARD (shard, forest)
        shares[shard->index] = (double)shard->table.elements / (double)max_size(1, forest->layout.elements);
    if (dealer->id_sum != node->id_sum)
        rest(node);
    dealer->id_sum = node->id_sum;
    bool rests = node->now < dealer->rested_at;
    dealer->has_news =
        deal_make(deal, &dealer->deal, shares, rests ? WORTH_MOVES_AT_ONCE : WORTH_MOVES) < WORTH_MOVES;
    dealer->deal_at = dealer->rested_at;
    call_on_newcomers(node, deal);

    struct buffer bytes = {0};
    deal_put(&bytes, deal);
    if (!bytes.failed && hash_of(&bytes) != dealer->deal_hash) {
        dealer_take(forest, deal, &bytes);
        if (!rests)
            rest(node);
    }
    buffer_free(&bytes);
}

static bool is_to_deal(const struct node *node)
{
    return node->forest->dealer.has_news && node->is_member && !tree_has_parent(node) &&
           node->counters.members > 2 && steer_may_move(node);
}

void dealer_advance(struct node *node)
{
    struct dealer *dealer = &node->forest->dealer;
    if (node->shard > 0 || !dealer_is_in_charge(node))
        return;
    if (node->now >= dealer->looked_at + (dealer->is_stale ? LOOK_PAUSE : HEARTBEAT / 2))
        gather_roster(node);
    if (!is_to_deal(node) || node->now < dealer->deal_at)
        return;
    struct deal deal;
    dealer->deal_at = node->now + DEAL_PAUSE;
    if (deal_init(&deal, node->counters.members, node->forest->count) && read_roster(node, &deal) &&
        !awaits_missing(node, &deal))
        make_deal(node, &deal);
    deal_free(&deal);
}

/* Heartbeats see to the regular looks. */
st_time dealer_deadline(const struct node *node)
{
    const struct dealer *dealer = &node->forest->dealer;
    if (node->shard > 0 || !dealer_is_in_charge(node))
        return NEVER;
    return earlier(dealer->is_stale ? dealer->looked_at + LOOK_PAUSE : NEVER,
                   is_to_deal(node) ? dealer->deal_at : NEVER);
}

void dealer_take(struct forest *forest, struct deal *deal, struct buffer *bytes)
{
    struct dealer *dealer = &forest->dealer;
    deal_free(&dealer->deal);
    buffer_free(&dealer->deal_bytes);
    dealer->deal = *deal;
    dealer->deal_bytes = *bytes;
    dealer->deal_hash = hash_of(bytes);
    *deal = (struct deal){0};
    *bytes = (struct buffer){0};
    EACH_SHARD (shard, forest)
        steer_take_deal(shard->node);
}

void dealer_free(struct dealer *dealer)
{
    deal_free(&dealer->deal);
    buffer_free(&dealer->deal_bytes);
    buffer_free(&dealer->roster);
}
