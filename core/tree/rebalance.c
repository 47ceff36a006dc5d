#include "core/tree/rebalance.h"

#include "core/ending/close.h"
#include "core/messages/messages.h"
#include "core/tree/handshake.h"
#include "core/tree/tree.h"

#define FIRST_PERIOD (500 * MILLISECOND)
#define LONGEST_PERIOD (600 * SECOND)

/* A move has to gain this much, and this share of what the present link costs. */
#define LEAST_GAIN (2 * MILLISECOND)
#define LEAST_SHARE 0.2

/* A call that has no answer by then holds up the round no longer. */
#define CALL_PATIENCE (600 * MILLISECOND)

/* The book's figures are not thrown away sooner for a link that has slowed down. */
#define REMEASURE_PAUSE (10 * SECOND)

enum {
    /* A busy member shares its line among its links, so a smaller difference in rate means nothing. */
    TELLING_RATIO = 6,
    /* Rests for each unit of time that a move or a measure has used the link. */
    REST_AFTER_MOVE = 10,
    REST_AFTER_MEASURE = 4,
};

/* Whether a figure for the rate says more than that the padding passed unnoticed. */
static bool is_telling(const struct offer *slow, const struct offer *fast)
{
    return slow->rate > 0 && fast->rate >= TELLING_RATIO * slow->rate;
}

/* An update is taken to be a byte an element. */
static st_time time_to_send(const struct node *node, double rate)
{
    return from_seconds(fmin((double)node->table->elements * node->forest->stands_for / rate, 1e6));
}

/* What a move would save beyond what it has to; positive if it is worth making. */
static st_time gain_of(const struct node *node, const struct offer *parent, const struct offer *offer)
{
    bool by_rate = is_telling(parent, offer) || is_telling(offer, parent);
    st_time now = by_rate ? time_to_send(node, parent->rate) : 0,
            then = by_rate ? time_to_send(node, offer->rate) : 0;
    st_time margin = later(LEAST_GAIN, (st_time)(LEAST_SHARE * ((double)parent->rtt / 2 + (double)now)));
    return rebalance_delay(parent->rtt, parent->distance) + now -
           rebalance_delay(offer->rtt, offer->distance) - then - margin;
}

/* A member that is full takes one that is much nearer than its furthest child, and sends that one away. */
static bool would_take(const struct offer *offer)
{
    return offer->fit && (offer->has_room || offer->rtt * 3 / 2 + 2 * LEAST_GAIN < offer->longest);
}

static struct offer parent_offer(const struct node *node)
{
    const struct link *up = node->up;
    struct offer offer = {.rtt = link_window(up)->least_rtt, .distance = up->peer.place.distance};
    EACH_ENTRY (entry, &node->address_book) {
        if (entry->id == up->peer.id && entry->offer.rtt > 0) {
            offer.rtt = earlier(offer.rtt, entry->offer.rtt);
            offer.rate = entry->offer.rate;
        }
    }
    if (offer.rate == 0) /* it cannot be dialled */
        offer.rate = link_window(up)->rate;
    return offer;
}

bool rebalance_is_fit(const struct link *link)
{
    const struct node *node = link->node;
    const struct hello *peer = &link->peer;
    return tree_has_parent(node) && peer->id != node->up->peer.id && peer->id != node->id && !peer->leaving &&
           peer->origin.id == node->origin.id && !tree_is_below(&peer->place, node->id) &&
           rank_compare_trees(&peer->place.rank, &node->place.rank) == 0;
}

static struct offer offer_of(const struct link *link)
{
    const struct hello *peer = &link->peer;
    struct offer offer = echo_offer(&link->echo);
    if (peer->rate > 0)
        offer.rate = fmin(offer.rate, peer->rate);
    offer.distance = peer->place.distance;
    offer.longest = peer->longest;
    offer.has_room = peer->has_room;
    offer.fit = rebalance_is_fit(link);
    return offer;
}

bool rebalance_confirms(const struct link *link)
{
    struct offer parent = parent_offer(link->node), offer = offer_of(link);
    return offer.rtt > 0 && would_take(&offer) && gain_of(link->node, &parent, &offer) > 0;
}

void rebalance_note_handshake(const struct link *link, struct address_entry *entry)
{
    struct node *node = link->node;
    if (echo_offer(&link->echo).rtt == 0 || echo_is_running(&link->echo))
        return;
    entry->offer = offer_of(link);
    double used = echo_seconds_used(&link->echo);
    if (node->rebalance.running && used > 0)
        node->rebalance.next_at = node->now + from_seconds(REST_AFTER_MEASURE * used);
}

void rebalance_soon(struct node *node)
{
    struct rebalance *rebalance = &node->rebalance;
    rebalance->period = FIRST_PERIOD;
    if (!rebalance->running)
        rebalance->next_at =
            earlier(rebalance->next_at, later(rebalance->rested_at, node->now + FIRST_PERIOD));
}

void rebalance_restart(struct node *node, st_time catch_up)
{
    struct rebalance *rebalance = &node->rebalance;
    rebalance->running = false;
    rebalance->rested_at = node->now + REST_AFTER_MOVE * catch_up;
    rebalance->next_at = NEVER;
    rebalance_soon(node);
}

void rebalance_note_eviction(struct node *node)
{
    EACH_ENTRY (entry, &node->address_book)
        if (entry->id == node->up->peer.id)
            entry->shunned_until = node->now + LONGEST_PERIOD;
}

static bool is_child(const struct node *node, uint64_t id)
{
    EACH_LINK (link, node)
        if (link_is_child(link) && link->peer.id == id)
            return true;
    return false;
}

/* All know the earliest members, so in a large table only a few measure each of those. */
static bool is_thinned_out(const struct node *node, const struct address_entry *entry)
{
    uint64_t pair[] = {node->id, entry->id};
    return entry->kind != NEAR && hash_bytes(pair, sizeof pair) % node->counters.members >= MOST_FAR;
}

/* One that is known is measured again only if it might win, were it to have room and a good place. */
static bool is_promising(const struct node *node, const struct offer *parent,
                         const struct address_entry *entry)
{
    if (entry->surveyed || entry->busy || entry_is_failing(entry) || !entry->id || entry->id == node->id ||
        is_child(node, entry->id))
        return false;
    if (entry->id == node->up->peer.id)
        return entry->offer.rtt == 0;
    struct offer hoped = entry->offer;
    hoped.distance = earlier(hoped.distance, parent->distance);
    bool in_time = entry->serial <= node->rebalance.last_serial && node->now >= entry->shunned_until;
    return in_time && !is_thinned_out(node, entry) && (hoped.rtt == 0 || gain_of(node, parent, &hoped) > 0);
}

static void measure(struct node *node, struct address_entry *entry, bool chosen)
{
    struct link *link = handshake_dial(node, entry);
    entry->surveyed = true;
    entry->offer.fit = false;
    if (!link)
        return;
    if (chosen)
        choose_parent_prefer(link);
    echo_start(&link->echo,
               chosen ? &(struct offer){0} : &entry->offer); /* a choice is borne out by new figures alone */
    node->again = true;
}

static void end_round(struct node *node)
{
    struct rebalance *rebalance = &node->rebalance;
    rebalance->running = false;
    rebalance->next_at =
        node->now + rebalance->period + (st_time)random_below(&node->random, (size_t)rebalance->period / 2);
    rebalance->period = earlier(2 * rebalance->period, LONGEST_PERIOD);
}

static void take_step(struct node *node)
{
    struct offer parent = parent_offer(node);
    struct address_entry *best = NULL;
    st_time most = 0;
    EACH_ENTRY (entry, &node->address_book) {
        if (is_promising(node, &parent, entry)) {
            measure(node, entry, false);
            return;
        }
        st_time gain = gain_of(node, &parent, &entry->offer);
        if (entry->surveyed && !entry->busy && would_take(&entry->offer) && gain > most) {
            best = entry;
            most = gain;
        }
    }
    if (best)
        measure(node, best, true);
    end_round(node);
}

/* Between processes of one machine, or on a fast local network, there is nothing to gain. */
static bool is_worth_a_round(const struct node *node)
{
    const struct link *up = node->up;
    double rate = up->peer.rate > 0 ? fmin(up->peer.rate, link_window(up)->rate) : link_window(up)->rate;
    bool slow = rate > 0 && time_to_send(node, rate) > 25 * LEAST_GAIN &&
                (rate < 1e6 || link_window(up)->full_at > 0);
    bool far =
        rebalance_delay(link_window(up)->least_rtt, up->peer.place.distance) > LEAST_GAIN + MILLISECOND;
    return node->counters.members > 2 && (slow || far || (rate > 0 && rate < 2e5));
}

static void forget_figures(struct node *node)
{
    node->rebalance.measured_at = node->now;
    node->rebalance.slowed = false;
    EACH_ENTRY (entry, &node->address_book)
        entry->offer = (struct offer){0};
}

static bool may_rebalance(const struct node *node)
{
    return node->options->tree == TREE_MEASURED && !dealer_is_in_charge(node) && node->forest->servers == 0 &&
           tree_has_parent(node) && !node->place.settling && tree_may_change_shape(node);
}

/* The next step waits for a handshake that is measuring, but not long for one that has not been answered. */
static st_time next_step_at(const struct node *node)
{
    st_time at = node->rebalance.next_at;
    EACH_LINK (link, node)
        if (echo_is_wanted(&link->echo) && link->state <= LINK_ASKING)
            at = link->state == LINK_DIALLING ? later(at, link->call.began + CALL_PATIENCE) : NEVER;
    return at;
}

/* Only the end that has much to send can tell. The cause may be this member's own line, so all its children
 * are told: it is they who can move. */
static void notice_slowdowns(struct node *node)
{
    bool slowed = false;
    EACH_LINK (link, node)
        slowed |= link_is_live(link) && window_has_slowed(link_window(link));
    if (!slowed || node->counters.members <= 2 || dealer_is_in_charge(node))
        return;
    node->rebalance.slowed = true;
    EACH_LINK (link, node)
        if (link_is_live(link) && !link->to_parent)
            wire_send_empty(link, MESSAGE_SLOWED);
}

void rebalance_advance(struct node *node)
{
    struct rebalance *rebalance = &node->rebalance;
    notice_slowdowns(node);
    if (!may_rebalance(node))
        return;
    if (rebalance->slowed && node->now >= rebalance->measured_at + REMEASURE_PAUSE) {
        forget_figures(node);
        rebalance_soon(node);
    }
    if (node->now < rebalance->next_at || node->now < next_step_at(node))
        return;
    if (!rebalance->running && !is_worth_a_round(node)) {
        end_round(node);
        return;
    }
    if (!rebalance->running) {
        if (node->now >= rebalance->measured_at + LONGEST_PERIOD)
            forget_figures(node);
        EACH_ENTRY (entry, &node->address_book)
            entry->surveyed = false;
        rebalance->last_serial = node->address_book.serial + MOST_NEAR;
        rebalance->running = true;
    }
    take_step(node);
}

st_time rebalance_deadline(const struct node *node)
{
    return may_rebalance(node) ? next_step_at(node) : NEVER;
}
