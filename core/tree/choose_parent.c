#include "core/tree/choose_parent.h"

#include "core/ending/close.h"
#include "core/messages/messages.h"
#include "core/tree/handshake.h"
#include "core/tree/rebalance.h"
#include "core/tree/rival.h"
#include "core/tree/tree.h"

/* One catch-up at its root moves a whole tree, so the members below give it this long first. */
#define DEFECTION_DELAY (2 * SECOND)
#define SIGHTING_LIFE (60 * SECOND)

/* For calls on members with room to be answered, and for a member to become senior. */
#define INSIST_DELAY (2 * SECOND)
#define SENIORITY_PATIENCE (3 * SECOND)

#define EVICTED_TIME (3 * SECOND)

enum interest { NONE, WAITS, JOINS, RESUMES };

bool choose_parent_may_follow(const struct node *node, const struct hello *peer)
{
    if (!peer->origin.id || peer->place.rank.count == 0)
        return false;
    if (node->is_member && peer->origin.id != node->origin.id)
        return rival_yields(node, peer);
    return rank_compare(&peer->place.rank, &node->place.rank) > 0;
}

struct link *choose_parent_suspended(const struct node *node, uint64_t id)
{
    struct link *found = NULL;
    EACH_LINK (link, node)
        if (link->to_parent && link->suspended && link_has_joined(link) && link->peer.id == id &&
            (!found || link == node->up))
            found = link;
    return found;
}

static bool is_move(const struct link *link)
{
    const struct node *node = link->node;
    return node->is_member && link->peer.origin.id == node->origin.id &&
           rank_compare_trees(&link->peer.place.rank, &node->place.rank) == 0;
}

static bool wants_to_move(const struct link *link)
{
    const struct node *node = link->node;
    if (!tree_has_parent(node) || leave_has_begun(&node->leave) || link->candidacy.full ||
        close_is_by_all(node) || !rebalance_is_fit(link))
        return false;
    return steer_wants(link) || node->now < node->search.evicted_until ||
           (link->candidacy.chosen && rebalance_confirms(link));
}

static bool wants_to_defect(struct node *node)
{
    struct parent_search *search = &node->search;
    if (node->place.settling || leave_has_begun(&node->leave))
        return false;
    if (search->senior_seen_at == NEVER || node->now > search->senior_seen_at + SIGHTING_LIFE)
        search->senior_seen_at = node->now;
    return node->now >= search->senior_seen_at + DEFECTION_DELAY;
}

static enum interest interest_in_own_table(const struct link *link)
{
    struct node *node = link->node;
    int trees = rank_compare_trees(&link->peer.place.rank, &node->place.rank);
    if (trees < 0 || (trees == 0 ? !wants_to_move(link) : tree_has_parent(node) && !wants_to_defect(node)))
        return NONE;
    if (choose_parent_may_follow(node, &link->peer))
        return JOINS;
    st_time epoch_takes = 2 * link->call.rtt + (tree_has_parent(node) ? 4 * link_window(node->up)->rtt : 0);
    return node->now < link->call.began + epoch_takes + SENIORITY_PATIENCE ? WAITS : NONE;
}

static enum interest interest_in(const struct link *link)
{
    const struct node *node = link->node;
    const struct hello *peer = &link->peer;
    const struct link *suspended = choose_parent_suspended(node, peer->id);
    bool catching_up = node->candidate && node->candidate->state == LINK_CATCHING_UP;
    if (node->is_status_client || peer->status_client || peer->id == node->id ||
        peer->id == node_parent(node))
        return handshake_awaits_report(link) ? WAITS : NONE;
    if (suspended && (suspended == node->up || !catching_up))
        return RESUMES;
    if (catching_up || leave_is_handing_over(&node->leave) || peer->leaving)
        return NONE;
    if (!peer->origin.id)
        return !node->is_member && (peer->joining || peer->vacant != node->is_vacant) ? WAITS : NONE;
    if (node->is_member && peer->origin.id == node->origin.id)
        return interest_in_own_table(link);
    return choose_parent_may_follow(node, peer) && (!tree_has_parent(node) || wants_to_defect(link->node))
               ? JOINS
               : NONE;
}

static int compare_trees(const struct link *a, const struct link *b)
{
    const struct origin *x = &a->peer.origin, *y = &b->peer.origin;
    if (x->id && y->id && x->id != y->id) /* the table that the other is likely to merge into */
        return x->shared != y->shared ? x->shared - y->shared : rival_is_older(x, y) ? 1 : -1;
    return rank_compare_trees(&a->peer.place.rank, &b->peer.place.rank);
}

static bool is_better(const struct link *a, const struct link *b)
{
    if (compare_trees(a, b) != 0)
        return compare_trees(a, b) > 0;
    if (steer_wants(a) != steer_wants(b))
        return steer_wants(a);
    if (a->candidacy.full != b->candidacy.full)
        return b->candidacy.full;
    if (a->peer.has_room != b->peer.has_room)
        return a->peer.has_room;
    return rebalance_delay(a->call.rtt, a->peer.place.distance) <
           rebalance_delay(b->call.rtt, b->peer.place.distance);
}

/* What the open handshakes amount to. */
struct field {
    struct link *resumes, *best, *awaited;
    bool pending; /* some have yet to answer */
    bool moving;  /* some are in this member's own tree */
};

static void consider(struct field *field, struct link *link)
{
    enum interest interest = interest_in(link);
    struct link **slot = interest == RESUMES ? &field->resumes
                         : interest == JOINS ? &field->best
                                             : &field->awaited;
    if (interest == NONE) {
        handshake_pass(link);
        return;
    }
    if (!*slot || is_better(link, *slot))
        *slot = link;
    field->moving |= interest != RESUMES && is_move(link);
    if (interest == WAITS && link->node->is_member && !link->candidacy.hurried) {
        wire_send_empty(link, MESSAGE_HURRY);
        link->candidacy.hurried = true;
    }
}

static struct field look_round(struct node *node)
{
    struct field field = {0};
    EACH_LINK (link, node) {
        if (link->state <= LINK_OPENING)
            field.pending |= link->call.dialled[0] && !echo_is_wanted(&link->echo);
        else if (link->state == LINK_INTRODUCED && !handshake_has_passed(&link->handshake) &&
                 !echo_is_running(&link->echo))
            consider(&field, link);
    }
    return field;
}

static void ask(struct link *link)
{
    struct node *node = link->node;
    link->state = LINK_ASKING;
    node->candidate = link;
    node->search.choose_at = node->search.insist_at = NEVER;
    tree_note_links(node);
}

/* A member that everyone turns away asks one of them all the same: a tree matters more than its fanout. */
static bool may_insist(struct node *node, const struct field *field)
{
    struct parent_search *search = &node->search;
    if (search->insist_at == NEVER)
        search->insist_at = node->now + INSIST_DELAY;
    if (field->awaited || (field->pending && node->now < search->insist_at))
        return false;
    if (search->widened)
        return true;
    search->widened = true;
    search->insist_at = node->now + INSIST_DELAY;
    handshake_everyone(node, true);
    return false;
}

static bool is_time_to_ask(struct node *node, const struct field *field)
{
    struct parent_search *search = &node->search;
    const struct link *best = field->best;
    if (best->candidacy.full)
        return may_insist(node, field);
    if (search->choose_at == NEVER)
        search->choose_at = node->now + 50 * MILLISECOND + 2 * best->call.rtt;
    if (node->is_member && field->awaited && is_better(field->awaited, best) &&
        node->now < search->choose_at + SENIORITY_PATIENCE) /* further calls may keep bringing such ones */
        return false;
    return !field->pending || node->now >= search->choose_at || best->candidacy.chosen || steer_wants(best);
}

void choose_parent_advance(struct node *node)
{
    if (node->candidate && node->candidate->state == LINK_ASKING)
        return;
    struct field field = look_round(node);
    if (node->search.holding != field.moving) {
        node->search.holding = field.moving;
        tree_update(node);
    }
    struct link *wanted = field.resumes ? field.resumes : field.best;
    if (wanted && !wanted->candidacy.chosen && mux_is_redundant(wanted->line.mux)) {
        handshake_call(node, "", wanted->peer.id, false);
        handshake_pass(wanted);
    } else if (field.resumes) {
        if (node->candidate)
            link_part(node->candidate, PARTING_BROKEN, "the member has found its parent again");
        resume_send(field.resumes, choose_parent_suspended(node, field.resumes->peer.id));
        ask(field.resumes);
    } else if (!field.best) {
        node->search.choose_at = NEVER;
    } else if (is_time_to_ask(node, &field)) {
        join_send(field.best, field.best->candidacy.full || steer_wants(field.best) ||
                                  (field.best->candidacy.chosen && !field.best->peer.has_room));
        ask(field.best);
    }
}

static st_time if_ahead(const struct node *node, st_time time)
{
    return time > node->now ? time : NEVER;
}

/* Heartbeats on the open handshakes see to the rest. */
st_time choose_parent_deadline(const struct node *node)
{
    const struct parent_search *search = &node->search;
    return earlier(if_ahead(node, search->choose_at),
                   earlier(if_ahead(node, search->insist_at), if_ahead(node, node->founders_at)));
}

void choose_parent_start_over(struct node *node, const struct error *cause)
{
    if (cause && cause->code != ST_OK)
        join_attempts_note_failure(node, cause);
    node->search.widened = false;
    if (cause && cause->code == ST_EMISMATCH)
        return;
    if (!tree_has_parent(node) && !leave_is_over(&node->leave))
        handshake_everyone(node, true);
    tree_note_links(node);
}

void choose_parent_refused(struct link *link, bool full, const char *instead)
{
    struct node *node = link->node;
    struct address_entry *entry = address_book_learn(&node->address_book, instead, 0, NEAR);
    link->state = LINK_INTRODUCED;
    link->candidacy.full = full;
    node->candidate = NULL;
    node->search.insist_at = node->now + INSIST_DELAY;
    if (entry && !entry->busy && !link->candidacy.chosen)
        address_book_call(&node->address_book, entry, node->now);
    tree_note_links(node);
}

void choose_parent_evicted(struct node *node)
{
    if (leave_has_begun(&node->leave))
        return;
    node->search.evicted_until = node->now + EVICTED_TIME + 4 * link_window(node->up)->least_rtt;
    rebalance_note_eviction(node);
    handshake_everyone(node, true);
}

void choose_parent_note_new_tree(struct node *node)
{
    node->search.senior_seen_at = NEVER;
}

void choose_parent_note_adoption(struct node *node)
{
    node->search.holding = false;
    node->search.evicted_until = LONG_AGO;
}

void choose_parent_note_orphaned(struct node *node)
{
    node->search.holding = false;
    choose_parent_start_over(node, NULL);
}

void choose_parent_prefer(struct link *link)
{
    link->candidacy.chosen = true;
}
