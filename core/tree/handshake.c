#include "core/tree/handshake.h"

#include "core/messages/messages.h"
#include "core/tree/choose_parent.h"
#include "core/tree/rebalance.h"
#include "core/tree/rival.h"
#include "core/tree/roll.h"
#include "core/tree/tree.h"

/* For each member of the table, calls are spread over this much more time. All trees but the first share one
 * such. */
#define SPREAD (50 * MILLISECOND)

/* Members that still have their parent let the orphans try first. */
#define SECOND_WAVE (1500 * MILLISECOND)

/* Longer than the count stays low while members move. */
#define SHORT_PATIENCE (8 * SECOND)

struct link *handshake_call(struct node *node, const char *address, uint64_t id, bool alone)
{
    struct mux *mux = alone ? NULL : mux_find(node->forest, address, id);
    if (!mux && (!address[0] || !(mux = mux_new(node->forest, address, node->now))))
        return NULL;
    mux->is_private = alone;
    struct link *link = link_new(node, mux);
    if (link)
        text_format(link->call.dialled, sizeof link->call.dialled, "%s", address[0] ? address : "a member");
    node->again = true;
    return link;
}

struct link *handshake_dial(struct node *node, struct address_entry *entry)
{
    struct link *link = handshake_call(node, entry->address, entry->id, false);
    entry->due = NEVER;
    if (!link) {
        address_book_call(&node->address_book, entry, node->now + 100 * MILLISECOND);
        return NULL;
    }
    entry->busy = true;
    link->call.at_contact = entry->kind == CONTACT;
    return link;
}

void handshake_note_absent(struct link *link)
{
    link->handshake.outcome = OUTCOME_ABSENT;
}

/* News of a loss can come too soon: a member may move afterwards into the part that was cut off. A deal has
 * many move at once, so there a low count means nothing by itself. */
static void count_heads(struct node *node)
{
    struct address_book *address_book = &node->address_book;
    bool is_untroubled = !node->roll.is_short && node->now >= node->loss_heard_at + TROUBLE_TIME;
    if (node->counters.members >= address_book->headcount || (is_untroubled && dealer_is_in_charge(node))) {
        address_book->headcount = node->counters.members;
        address_book->recount_at = 0;
    } else if (address_book->recount_at == 0) {
        address_book->recount_at = node->now + SECOND_WAVE;
    } else if (node->now >= address_book->recount_at) {
        address_book->headcount = node->counters.members;
        address_book->recount_at = 0;
        node->loss_heard_at = node->now;
        handshake_everyone(node, false);
    }
}

st_time handshake_deadline(const struct node *node)
{
    return earlier(node->address_book.due,
                   node->address_book.recount_at ? node->address_book.recount_at : NEVER);
}

static bool has_nobody_to_ask(const struct node *node)
{
    return !node->is_member && node->forest->count > 1 && node->forest->servers == 0 &&
           node_join_status(node).unanswered;
}

/* Every member is in every tree, so those that the other trees have heard of will do for this one. */
static void borrow_addresses(struct node *node)
{
    EACH_SHARD (shard, node->forest) {
        EACH_ENTRY (theirs, &shard->node->address_book) {
            if (!theirs->id || entry_is_failing(theirs) ||
                address_book_find(&node->address_book, theirs->address))
                continue;
            struct address_entry *entry =
                address_book_learn(&node->address_book, theirs->address, theirs->id, FAR);
            if (entry)
                address_book_call(&node->address_book, entry, node->now);
        }
    }
}

/* The first tree, if this one can leave it to look for missing members; else NULL. */
static const struct node *first_tree_of(const struct node *node)
{
    bool follows = node->shard > 0 && dealer_is_in_charge(node) && node->is_member && !close_has_begun(node);
    return follows ? node->forest->shards[0].node : NULL;
}

/* Where two trees have the same members, one call tells for both. */
static void call_or_take_answer(struct node *node, struct address_entry *entry)
{
    const struct node *first = first_tree_of(node);
    bool is_alike = first && first->is_member && first->id_sum == node->id_sum && !first->candidate &&
                    node->counters.members > 1 && node->now >= node->search.evicted_until;
    const struct address_entry *theirs =
        is_alike ? address_book_find(&first->address_book, entry->address) : NULL;
    bool is_open = theirs && (theirs->busy || theirs->due != NEVER);
    if (!theirs || !entry->id || theirs->id != entry->id || entry_is_failing(theirs) ||
        !(is_open || theirs->outcome == OUTCOME_WITH_US || link_is_with(first, entry->id))) {
        handshake_dial(node, entry);
        return;
    }
    entry->due = NEVER;
    if (is_open)
        address_book_call(&node->address_book, entry, node->now + SECOND_WAVE);
    else
        address_book_note(&node->address_book, entry, OUTCOME_WITH_US, node->now, (struct backoff){0});
}

/* Whatever has been missed, a tree that stays smaller than the first has members to look for. */
static void compare_with_first(struct node *node)
{
    struct address_book *address_book = &node->address_book;
    const struct node *first = first_tree_of(node);
    if (!first || node->counters.members >= first->counters.members) {
        address_book->short_since = address_book->search_at = 0;
    } else if (address_book->search_at == 0) {
        address_book->short_since = node->now;
        address_book->search_at = node->now + SHORT_PATIENCE;
    } else if (node->now >= address_book->search_at) {
        address_book->search_at = node->now + (node->now - address_book->short_since);
        borrow_addresses(node);
        handshake_everyone(node, false);
    }
}

void handshake_advance(struct node *node)
{
    struct address_entry *entry;
    if (node->now >= node->address_book.due && has_nobody_to_ask(node))
        borrow_addresses(node);
    count_heads(node);
    compare_with_first(node);
    while ((entry = address_book_next_due(&node->address_book, node->now)))
        call_or_take_answer(node, entry);
}

st_time handshake_time(struct node *node, st_time pause)
{
    size_t trees = first_tree_of(node) ? node->forest->count - 1 : 1;
    return node->now + pause + (st_time)random_below(&node->random, trees * node->counters.members * SPREAD);
}

void handshake_everyone(struct node *node, bool at_once)
{
    EACH_ENTRY (entry, &node->address_book)
        if (!link_is_with(node, entry->id))
            address_book_call(&node->address_book, entry,
                              at_once ? node->now : handshake_time(node, SECOND_WAVE));
    node->again = true;
}

void handshake_again(struct node *node, uint64_t id)
{
    EACH_ENTRY (entry, &node->address_book)
        if (entry->id == id && !link_is_with(node, id))
            address_book_call(&node->address_book, entry, handshake_time(node, SECOND_WAVE));
}

void handshake_open(struct link *link)
{
    link->state = LINK_OPENING;
    if (link->call.dialled[0] || !forest_is_sharded(link->node->forest))
        hello_send(link);
}

int handshake_check(struct link *link, struct error *error)
{
    join_attempts_note_hello(link);
    return rival_check(link, error);
}

int handshake_begin(struct link *link, struct error *error)
{
    struct node *node = link->node;
    const struct hello *peer = &link->peer;
    struct address_entry *entry = address_book_find(&node->address_book, link->call.dialled);
    link->state = LINK_INTRODUCED;
    link->call.rtt = later((node->now - link->call.began) / 2, link_window(link)->least_rtt);
    if (handshake_check(link, error))
        return error_code(error);
    link->line.mux->peer_id = peer->id;
    if (!link->line.mux->dialled[0] && !peer->status_client && peer->id != node->id)
        dealer_note_call(link);
    memcpy(link->line.mux->peer_address, peer->address, sizeof peer->address);
    if (entry) {
        entry->id = peer->id;
        entry->reached = true;
    }
    node->hello += peer->id == node->guest; /* the next one invites it */
    if (peer->origin.id && peer->origin.id == node->origin.id && peer->id != node->id)
        address_book_learn(&node->address_book, peer->address, peer->id, FAR);
    if (node->is_member && peer->id != node->id && !peer->status_client)
        peers_send_neighbours(link);
    return ST_OK;
}

void handshake_pass(struct link *link)
{
    if (!link->handshake.passed)
        wire_send_empty(link, MESSAGE_PASS);
    link->handshake.passed = true;
}

void handshake_take_pass(struct link *link)
{
    link->handshake.peer_passed = true;
    if (link->handshake.passed && link->state == LINK_INTRODUCED)
        link_end(link, PARTING_BROKEN, UNACKED_OPEN);
}

bool handshake_take_describe(struct link *link)
{
    bool is_first = !link->handshake.described;
    link->handshake.described = true;
    return is_first;
}

/* A relay that is asking for its table's layout has nothing to learn from another status client. */
bool handshake_awaits_report(const struct link *link)
{
    return link->node->is_status_client && link->node->report.size == 0 &&
           !(link->node->is_vacant && link->peer.status_client);
}

static void ask_for_report(struct link *link)
{
    const struct node *node = link->node;
    const struct hello *peer = &link->peer;
    bool could_found = !peer->vacant && !peer->joining && node->now >= node->founders_at;
    if (!handshake_awaits_report(link) || link->handshake.asked_to_describe ||
        (node->is_vacant && !peer->origin.id && !could_found))
        return;
    wire_send_empty(link, MESSAGE_DESCRIBE);
    link->handshake.asked_to_describe = true;
}

void handshake_fill(struct link *link)
{
    const struct handshake *handshake = &link->handshake;
    if (link->state != LINK_INTRODUCED)
        return;
    if (!handshake->peer_passed && link->hello_told != link->node->hello)
        hello_send(link);
    ask_for_report(link);
    echo_send(link);
    if (handshake->passed && handshake->peer_passed)
        link_end(link, PARTING_BROKEN, UNACKED_OPEN);
}

/* One that has been cut off keeps its old rank until it hears of that, and its old roll of members too. A
 * newcomer that is catching up will be in its parent's tree, or else will call on everyone again. */
static bool is_with_us(const struct node *node, const struct hello *peer)
{
    if (node->candidate && node->candidate->state == LINK_CATCHING_UP && !node->is_member)
        return peer->origin.id == node->candidate->peer.origin.id &&
               rank_compare_trees(&peer->place.rank, &node->candidate->peer.place.rank) == 0;
    bool unsure = node->now < node->loss_heard_at + TROUBLE_TIME &&
                  (peer->id_sum != node->id_sum || peer->place.settling || node->place.settling);
    return peer->origin.id == node->origin.id &&
           rank_compare_trees(&peer->place.rank, &node->place.rank) == 0 && !unsure;
}

static enum dial_outcome outcome_of(const struct link *link)
{
    const struct node *node = link->node;
    const struct hello *peer = &link->peer;
    if (link->handshake.outcome)
        return link->handshake.outcome;
    /* A tunnel that is down accepts connections, and so does a member that has been stopped. */
    bool unanswered = link->cause.code == ST_EADDRINUSE && node->is_member && !link->line.mux->greeted;
    if (link->cause.code != ST_OK)
        return link->cause.code == ST_ENETWORK || unanswered ? OUTCOME_SILENT : OUTCOME_REJECTED;
    if (peer->id == node->id && node->is_member)
        return OUTCOME_WITH_US;
    if (roll_has_left(node, peer->id)) /* it has yet to hear that its hand-over is complete */
        return OUTCOME_ABSENT;
    if (!peer->origin.id)
        return peer->joining || (node->is_member && !peer->status_client) ||
                       (peer->vacant && peer->id != node->id)
                   ? OUTCOME_ELSEWHERE
                   : OUTCOME_ABSENT;
    return is_with_us(node, peer) ? OUTCOME_WITH_US : OUTCOME_ELSEWHERE;
}

/* A contact is where a creator comes back, and a root has the most to gain from finding others. */
static struct backoff backoff_of(struct node *node, const struct address_entry *entry,
                                 enum dial_outcome outcome)
{
    if (!node->is_member)
        return (struct backoff){8 * MILLISECOND, 500 * MILLISECOND};
    if (entry->kind == CONTACT && outcome == OUTCOME_ABSENT && !tree_has_parent(node))
        return (struct backoff){100 * MILLISECOND, 200 * MILLISECOND}; /* before anyone else finds it there */
    st_time most = outcome == OUTCOME_REJECTED ? 30 * SECOND
                   : entry->kind == CONTACT    ? SECOND
                   : tree_has_parent(node)     ? 15 * SECOND
                                               : 2 * SECOND;
    st_time spread = tree_has_parent(node) ? handshake_time(node, 0) - node->now : 0;
    return (struct backoff){250 * MILLISECOND + spread, most + spread};
}

/* Handshakes with members that are coming or going break off all the time. */
static bool is_worth_telling(const struct link *link)
{
    int code = link->cause.code;
    if (code == ST_ENETWORK)
        return link->line.inbox.size > 0;
    return code != ST_OK && (code != ST_EADDRINUSE || !link->call.dialled[0]);
}

void handshake_end(struct link *link)
{
    struct node *node = link->node;
    struct address_entry *entry = address_book_find(&node->address_book, link->call.dialled);
    enum dial_outcome outcome = outcome_of(link);
    if (is_worth_telling(link))
        tree_tell(link, NEWS_REFUSED, &link->cause);
    if (!entry)
        return;
    if (link->cause.code != ST_OK)
        join_attempts_note_failed_call(link, entry);
    if (echo_is_wanted(&link->echo))
        rebalance_note_handshake(link, entry);
    roll_note_call(link, entry, outcome);
    address_book_note(&node->address_book, entry, outcome, node->now, backoff_of(node, entry, outcome));
    if (!node->is_member && !node->candidate) /* it has led nowhere, but may have named others */
        EACH_ENTRY (other, &node->address_book)
            if (other->outcome == OUTCOME_NONE && !other->busy)
                address_book_call(&node->address_book, other, node->now);
}

void handshake_succeed(struct link *link)
{
    link->handshake.outcome = OUTCOME_WITH_US;
    handshake_end(link);
}
