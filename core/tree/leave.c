#include "core/tree/leave.h"

#include <stdlib.h>

#include "core/ending/close.h"
#include "core/messages/messages.h"
#include "core/tree/adopt.h"
#include "core/tree/handshake.h"
#include "core/tree/rival.h"
#include "core/tree/roll.h"
#include "core/tree/tree.h"
#include "core/tree/unacked.h"

/* For children to move or to leave in their turn. One that takes longer goes on as an orphan. */
#define CHILD_PATIENCE SECOND

/* For a founder to be found. */
#define FOUNDER_PATIENCE (5 * SECOND)

void handover_free(const struct table *table, struct handover *handover)
{
    if (!handover)
        return;
    unacked_list_free(&handover->unacked_list);
    table_free_array(table, handover->anchor);
    free(handover);
}

void node_leave(struct node *node)
{
    if (node->leave.state != STAYING)
        return;
    node->leave = (struct leave){.state = LEAVING, .since = NEVER};
    tree_note_links(node);
}

void leave_call_off(struct node *node)
{
    node->leave = (struct leave){.state = STAYING};
    tree_note_links(node);
}

void leave_renew_patience(struct node *node)
{
    node->leave.alone = false;
}

enum departure node_departure(const struct node *node)
{
    return node->leave.state;
}

bool leave_is_closed(const struct node *node)
{
    return node->leave.state > LEAVING ||
           (node->leave.state == LEAVING && (tree_has_parent(node) || node->leave.link));
}

static void finish(struct node *node, enum departure state)
{
    node->leave.state = state;
    node->again = true;
    EACH_LINK (link, node)
        link_part(link, PARTING_QUIT, "the member left");
}

static bool is_orphan(const struct node *node)
{
    return adopt_anchor(node) && !rival_has_initial(node) && !tree_has_parent(node);
}

/* Whether it holds what members that it has lost may lack. */
static bool has_goods(const struct node *node)
{
    bool unacked_part = node->unacked_list.count > 0 || (node->up && node->up->sent > node->up->acked);
    if (is_orphan(node))
        return unacked_part || adopt_has_own_adds(node);
    return node->counters.links == 0 && node->changed_at >= node->children_lost_at;
}

/* Without servers, every member is in every tree. */
static bool others_are_in_another_tree(const struct node *node)
{
    EACH_SHARD (shard, node->forest)
        if (shard->node != node &&
            (leave_has_company(shard->node) ||
             (shard->node->leave.state == LEFT && !roll_knows_fate(node, shard->node->leave.heir))))
            return node->forest->servers == 0;
    return false;
}

static bool others_may_live(const struct node *node)
{
    EACH_ENTRY (entry, &node->address_book)
        if (entry->id && entry->id != node->id && entry->outcome != OUTCOME_ABSENT &&
            entry->outcome != OUTCOME_REJECTED)
            return true;
    return has_goods(node) && others_are_in_another_tree(node);
}

/* Neighbours that are going themselves are no safe place for an add. */
bool leave_would_lose_adds(const struct node *node)
{
    bool has_own = flush_has_undelivered_adds(node), is_kept = false;
    EACH_LINK (link, node) {
        if (link_is_live(link) && !link_is_settled(link))
            return true;
        is_kept |= link_is_live(link) && link->member_count.stays;
    }
    if (node->forest->stage != STAGE_FINISHED && has_goods(node) && others_may_live(node))
        return true;
    return !is_kept && ((has_own && leave_has_company(node)) || close_would_lose_adds(node));
}

void node_quit(struct node *node)
{
    if (node->leave.state <= LEAVING)
        finish(node, leave_would_lose_adds(node) ? LEFT_OWING : LEFT_ALONE);
}

void leave_with_all(struct node *node)
{
    if (node->leave.state <= LEAVING)
        finish(node, LEFT_ALONE);
}

void leave_note_end(const struct link *link, enum parting parting, bool heard)
{
    struct node *node = link->node;
    struct leave *leave = &node->leave;
    if (leave->state != LEAVING || link->id != leave->link)
        return;
    bool sealed = leave->sealed, unsure = leave->sealed && leave->risky && !heard;
    *leave = (struct leave){.state = LEAVING, .since = node->now};
    leave->heir = link->peer.id;
    if (sealed && heard && parting == PARTING_RELIEVED)
        finish(node, LEFT);
    else if (unsure)
        finish(node, LEFT_OWING);
}

void leave_inherit(struct link *link, const struct rank *rank)
{
    struct node *node = link->node;
    struct handover *handover = link->handover;
    if (node->leave.link == link->id)
        node->leave = (struct leave){.state = LEAVING, .since = node->now};
    link_part(link, PARTING_RELIEVED, "the member left");
    flush_note_add(node);
    for (size_t i = 0; handover && i < handover->unacked_list.receipt_count; i++)
        unacked_note_receipt(&node->unacked_list, handover->unacked_list.receipts[i]);
    for (size_t i = 0; handover && i < handover->unacked_list.count; i++) {
        unacked_add(&node->unacked_list, handover->unacked_list.open[i]);
        handover->unacked_list.open[i].messages = (struct buffer){0};
    }
    if (!rank)
        return;
    table_free_array(node->table, node->anchor);
    node->anchor = handover ? handover->anchor : NULL;
    if (handover)
        handover->anchor = NULL;
    tree_succeed(node, link, rank);
}

static bool is_better_heir(const struct link *a, const struct link *b)
{
    if (a->member_count.going != b->member_count.going)
        return b->member_count.going;
    if (!a->peer.address[0] != !b->peer.address[0])
        return a->peer.address[0];
    return a->member_count.members > b->member_count.members;
}

static st_time children_deadline(const struct node *node)
{
    st_time rtt = 0;
    EACH_LINK (link, node)
        rtt = later(rtt, link_window(link)->least_rtt);
    return node->leave.since + CHILD_PATIENCE + 10 * rtt;
}

bool leave_is_out_of_patience(const struct node *node)
{
    return node->leave.since != NEVER && node->now >= children_deadline(node);
}

/* Children that are leaving too hand over to this member first. */
static struct link *choose_heir(const struct node *node)
{
    struct link *best = NULL;
    EACH_LINK (link, node)
        if (link_is_live(link) && (!best || is_better_heir(link, best)))
            best = link;
    return best && (!best->member_count.going || node->now >= children_deadline(node)) ? best : NULL;
}

static void begin_hand_over(struct node *node, const struct link *to)
{
    node->leave = (struct leave){.state = LEAVING, .since = node->leave.since, .link = to->id};
    EACH_LINK (link, node)
        if (link != to && (link->to_parent || link == node->candidate))
            link_part(link, PARTING_BROKEN, "the member is leaving");
    if (!to->to_parent && node->anchor && (!rival_has_initial(node) || rival_needs_initial(node)))
        node->leave.anchor_chunks = node->table->chunk_count;
    tree_note_links(node);
}

static bool children_have_gone(struct node *node, const struct link *to)
{
    bool gone = true, late = node->now >= children_deadline(node);
    EACH_LINK (link, node) {
        if (link == to || !link_has_joined(link))
            continue;
        if (late || link->suspended || !link_may_be_adopted(link))
            link_part(link, PARTING_BROKEN, "the member is leaving");
        else if (link->state == LINK_LIVE && link->evicted_at < node->leave.since)
            evict_send(link);
        gone &= !link_has_joined(link);
    }
    return gone;
}

static void hand_over(struct node *node, struct link *to)
{
    struct leave *leave = &node->leave;
    if (!children_have_gone(node, to))
        return;
    if (!leave->draining)
        flush_drain(to, 0, 0);
    leave->draining = true;
    while (leave->anchored < leave->anchor_chunks && window_opens_at(link_window(to)) != NEVER &&
           !to->outbox.failed)
        anchor_send(to, leave->anchored++);
    if (flush_is_draining(&to->flush) || leave->anchored < leave->anchor_chunks)
        return;
    /* The other may have been away when members were lost or went, and be about to close too. */
    if (roll_has_doubts(node))
        loss_report_earlier(to);
    gone_send(to);
    leave_send(to);
    leave->sealed = true;
    leave->risky = !to->to_parent || node->unacked_list.count > 0;
}

static st_time hope_deadline(const struct node *node)
{
    if (is_orphan(node) || node->changed_at >= node->children_lost_at || close_would_lose_adds(node))
        return later(node->lost_at, node->leave.since) + node->options->join_timeout;
    return node->loss_heard_at + FOUNDER_PATIENCE;
}

bool leave_has_company(const struct node *node)
{
    EACH_LINK (link, node)
        if (link_is_flowing(link) || link == node->candidate)
            return true;
    return false;
}

/* A joiner that has seen the table will not found another, so it is given a moment to ask for this one. */
static bool has_caller(const struct node *node)
{
    EACH_LINK (link, node)
        if ((link->state == LINK_OPENING || link->state == LINK_INTRODUCED) && !link->call.dialled[0] &&
            !link->peer.origin.id && !link->peer.status_client &&
            !handshake_peer_has_passed(&link->handshake))
            return node->now < children_deadline(node);
    return false;
}

/* Such a child, or its heir, cannot tell which of its frames to add again without this member's word. */
static bool misses_a_child(const struct node *node)
{
    EACH_LINK (link, node)
        if (link_has_joined(link) && !link->to_parent)
            return true;
    return false;
}

void leave_wait_alone(struct node *node)
{
    if (!node->leave.alone) {
        handshake_everyone(node, true);
        node->leave.alone = true;
        node->leave.since = node->now;
    }
    bool empty_handed = is_orphan(node) && node->unacked_list.receipt_count == 0 && !misses_a_child(node) &&
                        !has_goods(node) && !close_would_lose_adds(node);
    bool hopes = node->now < roll_calls_due_at(node) ||
                 (misses_a_child(node) && node->now < children_deadline(node)) ||
                 (others_may_live(node) && node->now < hope_deadline(node));
    if ((hopes && !empty_handed && node->forest->stage != STAGE_FINISHED) || has_caller(node))
        return;
    if (node->closing.wanted && leave_would_lose_adds(node))
        close_strand(node);
    else
        node_quit(node);
}

void leave_advance(struct node *node)
{
    struct leave *leave = &node->leave;
    if (leave->state != LEAVING)
        return;
    leave->since = earlier(leave->since, node->now);
    if (!node->is_member) {
        finish(node, LEFT_ALONE);
        return;
    }
    struct link *to = link_with_id(node, leave->link);
    if (to && to->suspended && !leave->risky) { /* it is simpler to start again */
        link_end(to, PARTING_BROKEN, UNACKED_OPEN);
        return;
    }
    if (leave->sealed)
        return;
    if (!to && (to = tree_has_parent(node) ? node->up : choose_heir(node)))
        begin_hand_over(node, to);
    if (to)
        hand_over(node, to);
    else if (!leave_has_company(node))
        leave_wait_alone(node);
}

st_time leave_deadline(const struct node *node)
{
    bool leaves = node->leave.state == LEAVING || (node->leave.state == STAYING && node->leave.alone);
    if (!leaves || node->leave.since == NEVER)
        return NEVER;
    st_time deadline = NEVER,
            times[] = {children_deadline(node), roll_calls_due_at(node), hope_deadline(node)};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        deadline = times[i] > node->now ? earlier(deadline, times[i]) : deadline;
    return deadline;
}
