#include "core/tree/steer.h"

#include "core/engine.h"
#include "core/tree/tree.h"

/* The pause between calls grows with the time for which they have come to nothing. */
#define LEAST_PAUSE (300 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)

/* Two that dial each other at once would have two connections, so one of them waits this long. */
#define SECOND_CALLER (3 * SECOND)

static const struct deal *deal_of(const struct node *node)
{
    return &node->forest->dealer.deal;
}

void steer_take_deal(struct node *node)
{
    const struct deal *deal = deal_of(node);
    struct steering *steering = &node->steering;
    uint8_t parents[MOST_DEALT];
    size_t own = deal_find(deal, node->id);
    *steering = (struct steering){.is_dealt = own != NOBODY && deal_parents(deal, node->shard, parents)};
    for (size_t i = 0; steering->is_dealt && i < deal->count; i++) {
        steering->children += parents[i] == own;
        steering->relays |= deal->up[node->shard][i] == own;
        steering->parent = parents[own] == i ? deal->members[i].id : steering->parent;
    }
    node->now = node->forest->shards[0].node->now;
    tree_note_links(node);
}

void steer_note_links(struct node *node)
{
    struct steering *steering = &node->steering;
    node->forest->dealer.is_stale = true;
    if (!steering->is_amiss)
        steering->amiss_since = steering->call_at = node->now;
    steering->is_amiss = steering->is_dealt;
}

bool steer_may_move(const struct node *node)
{
    return dealer_is_in_charge(node) && tree_may_change_shape(node);
}

bool steer_wants(const struct link *link)
{
    return link->peer.id == link->node->steering.parent && steer_may_move(link->node);
}

const char *steer_relay_address(const struct node *node)
{
    const struct deal *deal = deal_of(node);
    if (!node->steering.is_dealt || node->steering.relays || !dealer_is_in_charge(node))
        return NULL;
    const struct profile *relay = &deal->members[deal->up[node->shard][deal_find(deal, node->id)]];
    return relay->is_reachable && link_is_with(node, relay->id) ? relay->address : NULL;
}

static bool is_talking_to(const struct node *node, uint64_t id)
{
    EACH_LINK (link, node)
        if (link->state != LINK_CLOSING && (link->peer.id == id || link->call.sought == id))
            return true;
    return false;
}

static bool is_to_call(const struct node *node, const struct profile *own, const struct profile *other)
{
    if (mux_find(node->forest, "", other->id))
        return other->id == node->steering.parent;
    bool is_first = own->is_reachable == other->is_reachable ? own->id < other->id : other->is_reachable;
    return is_first || node->now >= node->steering.amiss_since + SECOND_CALLER;
}

static void call_on(struct node *node, const struct profile *own, const struct profile *other)
{
    struct link *link = is_talking_to(node, other->id) || !is_to_call(node, own, other)
                            ? NULL
                            : handshake_call(node, other->address, other->id, false);
    if (link)
        link->call.sought = other->id;
}

void steer_advance(struct node *node)
{
    const struct deal *deal = deal_of(node);
    struct steering *steering = &node->steering;
    uint8_t parents[MOST_DEALT];
    if (node->now < steer_deadline(node) || !deal_parents(deal, node->shard, parents))
        return;
    size_t own = deal_find(deal, node->id);
    steering->is_amiss = false;
    for (size_t i = 0; i < deal->count; i++) {
        if ((parents[i] != own && parents[own] != i) || link_is_with(node, deal->members[i].id))
            continue;
        steering->is_amiss = true;
        if (parents[own] != i || (tree_has_parent(node) && !node->candidate))
            call_on(node, &deal->members[own], &deal->members[i]);
    }
    steering->call_at =
        node->now + earlier(LEAST_PAUSE + (node->now - steering->amiss_since) / 2, LONGEST_PAUSE);
}

st_time steer_deadline(const struct node *node)
{
    return node->steering.is_amiss && node->is_member && steer_may_move(node) ? node->steering.call_at
                                                                              : NEVER;
}
