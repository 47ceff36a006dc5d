#include "core/tree/tree.h"

#include "core/messages/messages.h"
#include "core/tree/adopt.h"
#include "core/tree/choose_parent.h"
#include "core/tree/rebalance.h"
#include "core/tree/relay_role.h"
#include "core/tree/rival.h"
#include "core/tree/roll.h"
#include "core/tree/unacked.h"

/* An epoch ends this long after the table first changes in it, or sooner for someone who waits. Many trees
 * count more slowly, or their ticks would fill a slow line. */
#define EPOCH (250 * MILLISECOND)
enum { TREES_AN_EPOCH = 8 };
#define HURRIED_EPOCH (20 * MILLISECOND)

/* What a hop adds to the distance besides its delay, so that of equally near parents the higher wins. */
#define HOP MILLISECOND

/* A child that is asked to move has this long to start, and one that could not is left alone for the second.
 * With shards, room is scarce and soon taken, so the rest begins as short as the first, and doubles. */
#define EVICTION_TIME (4 * SECOND)
#define EVICTION_REST (600 * SECOND)

enum { BLOOM_PROBES = 3 };

void tree_tell(const struct link *link, enum news_kind kind, const struct error *cause)
{
    const struct host *host = &link->node->host;
    const char *address = link->peer.address[0] ? link->peer.address : link->call.dialled;
    if (host->news)
        host->news(host->context, &(struct news){kind, link->peer.id, address, cause, link->node->shard});
}

static void add_ancestor(uint64_t ancestors[4], uint64_t id)
{
    uint64_t hash = hash_bytes(&id, sizeof id);
    for (int probe = 0; probe < BLOOM_PROBES; probe++, hash >>= 8)
        ancestors[hash >> 6 & 3] |= (uint64_t)1 << (hash & 63);
}

bool tree_is_below(const struct place *place, uint64_t id)
{
    uint64_t with[4];
    memcpy(with, place->ancestors, sizeof with);
    add_ancestor(with, id);
    return memcmp(with, place->ancestors, sizeof with) == 0;
}

static void follow_parent(struct node *node)
{
    const struct link *up = node->up;
    const struct place *above = &up->peer.place;
    struct place *place = &node->place;
    struct rank offered = rank_below(&above->rank, node->id);

    /* Whoever is to be the next parent has to stay senior until then. */
    bool frozen = node->candidate || choose_parent_holds_rank(&node->search);
    if (!frozen && (rank_compare(&offered, &place->rank) > 0 || rank_is_estranged(&offered, &place->rank))) {
        if (rank_compare_trees(&offered, &place->rank) != 0)
            choose_parent_note_new_tree(node);
        place->rank = offered;
    }
    /* Until the next epoch, the rank that it had as an orphan may be the higher. */
    place->settling |= above->settling || rank_compare_trees(&offered, &place->rank) != 0;
    place->has_initial = above->has_initial;
    memcpy(place->ancestors, above->ancestors, sizeof place->ancestors);
    add_ancestor(place->ancestors, up->peer.id);

    st_time distance = above->distance + link_window(up)->least_rtt / 2 + HOP;
    if (later(distance - place->distance, place->distance - distance) > later(HOP, place->distance / 8)) {
        place->distance = distance;
        rebalance_soon(node);
    }
}

void tree_update(struct node *node)
{
    struct place *place = &node->place;
    place->settling = node->candidate != NULL;
    if (tree_has_parent(node)) {
        follow_parent(node);
    } else {
        memset(place->ancestors, 0, sizeof place->ancestors);
        place->distance = 0;
        place->has_initial = rival_has_initial(node);
    }
    node->hello++;
    node->again = true;
}

void tree_note_links(struct node *node)
{
    members_recount(node);
    steer_note_links(node);
    tree_update(node);
}

void tree_note_change(struct node *node)
{
    node->changed_at = node->now;
    if (node->is_member && !tree_has_parent(node))
        node->tick_at = earlier(node->tick_at,
                                node->now + EPOCH * (st_time)divide_up(node->forest->count, TREES_AN_EPOCH));
}

/* One request a moment goes up, however many wait below. */
void tree_hurry(struct node *node)
{
    if (!tree_has_parent(node)) {
        node->tick_at = earlier(node->tick_at, node->now + HURRIED_EPOCH);
    } else if (node->now >= node->hurried_at + HURRIED_EPOCH / 2) {
        node->hurried_at = node->now;
        wire_send_empty(node->up, MESSAGE_HURRY);
    }
}

static void end_other_parents(const struct link *kept, enum parting parting)
{
    EACH_LINK (link, kept->node)
        if (link != kept && link->to_parent && link_has_joined(link))
            link_part(link, parting, "the member has moved to another parent");
}

void tree_gain(struct link *link, enum news_kind kind)
{
    struct node *node = link->node;
    if (link->to_parent) {
        node->up = link;
        node->candidate = NULL;
        node->tick_at = NEVER;
        node->hurried_at = LONG_AGO;
        end_other_parents(link, PARTING_MOVED);
    }
    node->children_lost_at = NEVER;
    if (link->peer.origin.id) /* it is no newcomer, so it may have left adds on its old path */
        flush_note_tree_change(node);
    tree_note_links(node);
    if (link->to_parent && rank_compare_trees(&link->peer.place.rank, &node->place.rank) != 0)
        tree_hurry(node);
    unacked_ask_soon(node);
    if (node->roll.is_short)
        gone_send(link);
    if (kind == NEWS_CHILD || node->shard > 0 || forest_is_member(node->forest))
        tree_tell(link, kind, NULL);
}

/* A member has joined once it is in all its trees, so the first one's parent is told only then. */
static void tell_of_join(const struct node *last)
{
    const struct node *first = last->forest->shards[0].node;
    if (first != last && first->shard == 0 && tree_has_parent(first) && forest_is_member(last->forest))
        tree_tell(first->up, NEWS_PARENT, NULL);
}

void tree_adopt(struct link *link)
{
    struct node *node = link->node;
    const struct hello *parent = &link->peer;
    bool was_member = node->is_member, same_table = parent->origin.id == node->origin.id;
    bool same_tree = same_table && rank_compare_trees(&parent->place.rank, &node->place.rank) == 0;
    float *anchor = !was_member   ? NULL
                    : !same_table ? rival_anchor(link)
                    : rank_is_estranged(&parent->place.rank, &node->place.rank)
                        ? adopt_anchor_after_absence(node, &parent->place.rank)
                        : adopt_anchor(node);
    bool has_prevailed = anchor == link->common, carries = anchor && !has_prevailed;

    wire_send_empty(link, MESSAGE_ADOPT);
    adopt_view(link, anchor);
    node->candidate = NULL;
    end_other_parents(link, same_tree ? PARTING_MOVED : PARTING_DEFECTED);
    table_free_array(node->table, node->anchor);
    node->anchor = NULL;
    adopt_forget_parted(node);
    unacked_ripen(node, carries);

    if (!was_member)
        node->origin = parent->origin;
    node->is_member = true;
    choose_parent_note_adoption(node);
    node->place.views++;
    node->counters.moves += was_member;
    link_go_live(link);
    if (was_member && !same_table)
        rival_follow(link, has_prevailed);
    tree_gain(link, NEWS_PARENT);
    if (!was_member) {
        flush_forget_tree_changes(node);
        tell_of_join(node);
    }
    rebalance_restart(node, was_member ? node->now - link->since : 0);
}

static void become_orphan(struct node *node)
{
    rank_start_tree(&node->place.rank, node->id);
    node->lost_at = node->now;
    choose_parent_note_orphaned(node);
}

void tree_lose(struct link *link, enum parting parting)
{
    struct node *node = link->node;
    bool by_choice = parting == PARTING_RELIEVED || (link->to_parent && parting >= PARTING_MOVED);
    if (parting != PARTING_RELIEVED)
        flush_note_tree_change(node);
    if (parting != PARTING_RELIEVED && parting != PARTING_MOVED)
        loss_report(link);
    if (parting == PARTING_QUIT || parting == PARTING_RELIEVED)
        loss_report_left(link, link->peer.id);
    if (parting == PARTING_MOVED)
        node->roll.moved_at = node->now;

    if (parting != PARTING_BROKEN)
        node->children_lost_at = NEVER;
    else if (!link->to_parent)
        node->children_lost_at =
            earlier(node->children_lost_at, link_is_settled(link) ? node->now : LONG_AGO);

    if (link->to_parent && !by_choice)
        become_orphan(node);
    else if (parting <= PARTING_QUIT && link->member_count.members > 1)
        node->lost_at = node->now;
    if (!link->to_parent || !by_choice)
        tree_tell(link, link->to_parent ? NEWS_LOST_PARENT : NEWS_LOST_CHILD, &link->cause);
}

void tree_succeed(struct node *node, const struct link *from, const struct rank *rank)
{
    if (node->candidate)
        link_part(node->candidate, PARTING_BROKEN, "the member has become the root");
    node->place.rank = *rank;
    node->place.views++;
    flush_note_tree_change(node);
    tree_update(node);
    tree_hurry(node);
    unacked_ask_soon(node);
    tree_tell(from, NEWS_HEIR, NULL);
}

bool tree_may_change_shape(const struct node *node)
{
    return !node->forest->keeps_shape && !close_has_begun(node) &&
           (node->counters.trainers > 0 || node->counters.finishing == 0);
}

size_t tree_children(const struct node *node)
{
    size_t children = 0;
    EACH_LINK (link, node)
        children += link_is_child(link) && !link->member_count.going;
    return children;
}

size_t tree_leaf_only_children(const struct node *node)
{
    size_t children = 0;
    EACH_LINK (link, node)
        children += link_is_child(link) && !link->member_count.going && link->peer.leaf_only;
    return children;
}

/* Of those that have not been asked lately. Relays go last. */
static struct link *furthest_child(const struct node *node)
{
    struct link *furthest = NULL;
    bool leaf_only = tree_leaf_only_children(node) > 0;
    EACH_LINK (link, node)
        if (link_is_live(link) && !link->to_parent && !link->member_count.going &&
            link->peer.leaf_only == leaf_only && node->now >= link->evicted_at + link->eviction_rest &&
            (!furthest || link_window(link)->least_rtt > link_window(furthest)->least_rtt))
            furthest = link;
    return furthest;
}

st_time tree_longest(const struct node *node)
{
    const struct link *furthest = furthest_child(node);
    bool swaps = furthest && (furthest->peer.leaf_only || !forest_is_sharded(node->forest));
    return swaps && tree_children(node) <= relay_role_capacity(node) ? link_window(furthest)->least_rtt : 0;
}

/* Children beyond its share stay for as long as nobody else has room. */
static bool has_too_many(const struct node *node)
{
    size_t most = node->spare > 0 ? relay_role_capacity(node) : relay_role_fanout(node);
    return node->counters.links > most && tree_children(node) > most;
}

static void evict(struct link *child)
{
    st_time least = forest_is_sharded(child->node->forest) ? EVICTION_TIME : EVICTION_REST;
    child->eviction_rest = earlier(later(least, 2 * child->eviction_rest), EVICTION_REST);
    evict_send(child);
}

/* When to ask a child to move; NEVER if there is no need, or nobody to ask. */
static st_time eviction_time(const struct node *node)
{
    st_time when = 0;
    if (dealer_is_in_charge(node) || !has_too_many(node) || !furthest_child(node))
        return NEVER;
    EACH_LINK (link, node)
        when = later(when, link->state == LINK_CATCHING_UP && link_is_child(link)
                               ? NEVER
                               : link->evicted_at + EVICTION_TIME);
    return when;
}

void tree_advance(struct node *node)
{
    if (node->now >= node->tick_at) {
        node->tick_at = NEVER;
        if (node->is_member && !tree_has_parent(node)) {
            node->place.rank.steps[node->place.rank.count - 1].epoch++;
            node->hello++;
        }
    }
    bool awaits_epoch =
        node->place.settling && tree_has_parent(node) && !node->candidate && !node->up->peer.place.settling;
    if (awaits_epoch && node->now >= node->hurried_at + HEARTBEAT) /* the request may have been lost */
        tree_hurry(node);
    if (node->parted && !node->candidate && !roll_has_doubts(node))
        adopt_forget_parted(node);
    if (node->now >= eviction_time(node))
        evict(furthest_child(node));
}

st_time tree_deadline(const struct node *node)
{
    return earlier(eviction_time(node), node->tick_at);
}
