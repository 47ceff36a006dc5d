#include "core/visit.h"

#include "core/messages/messages.h"
#include "core/seek.h"
#include "core/survey.h"
#include "core/tree.h"

/* For each member of the table, calls are spread over this much more time. */
#define SPREAD (50 * MILLISECOND)

/* Members that still have their parent let the orphans try first. */
#define SECOND_WAVE (1500 * MILLISECOND)

struct link *visit_dial(struct node *node, struct entry *entry)
{
    struct link *link = link_new(node, LINK_DIALLING);
    entry->due = NEVER;
    if (!link) {
        book_call(&node->book, entry, node->now + 100 * MILLISECOND);
        return NULL;
    }
    entry->busy = link->visit.wants_dial = true;
    memcpy(link->visit.dialled, entry->address, sizeof entry->address);
    return link;
}

/* News of a loss can come too soon: a member may move afterwards into the part that was cut off. */
static void count_heads(struct node *node)
{
    struct book *book = &node->book;
    if (node->counters.members >= book->headcount) {
        book->headcount = node->counters.members;
        book->recount_at = 0;
    } else if (book->recount_at == 0) {
        book->recount_at = node->now + SECOND_WAVE;
    } else if (node->now >= book->recount_at) {
        book->headcount = node->counters.members;
        book->recount_at = 0;
        node->troubled_at = node->now;
        visit_everyone(node, false);
    }
}

st_time visit_deadline(const struct node *node)
{
    return earlier(node->book.due, node->book.recount_at ? node->book.recount_at : NEVER);
}

void visit_advance(struct node *node)
{
    struct entry *entry;
    count_heads(node);
    while ((entry = book_next_due(&node->book, node->now)))
        visit_dial(node, entry);
}

st_time visit_time(struct node *node, st_time pause)
{
    return node->now + pause + (st_time)random_below(&node->random, node->counters.members * SPREAD);
}

static bool is_neighbour(const struct node *node, uint64_t id)
{
    EACH_LINK (link, node)
        if (link_is_flowing(link) && link->peer.id == id)
            return true;
    return id == node->id;
}

void visit_everyone(struct node *node, bool at_once)
{
    EACH_ENTRY (entry, &node->book)
        if (!is_neighbour(node, entry->id))
            book_call(&node->book, entry, at_once ? node->now : visit_time(node, SECOND_WAVE));
    node->again = true;
}

void visit_again(struct node *node, uint64_t id)
{
    EACH_ENTRY (entry, &node->book)
        if (entry->id == id && !is_neighbour(node, id))
            book_call(&node->book, entry, visit_time(node, SECOND_WAVE));
}

void visit_open(struct link *link, const char *own)
{
    link->state = LINK_OPENING;
    link->line.heard_at = link->node->now;
    if (!text_format(link->visit.own, sizeof link->visit.own, "%s", own))
        link->visit.own[0] = 0;
    wire_send_preamble(link);
    if (link->visit.dialled[0] || !forest_is_sharded(link->node->forest))
        hello_send(link);
}

static bool are_rivals(const struct origin *a, const struct origin *b)
{
    return a->id != b->id && a->shared && b->shared;
}

int visit_begin(struct link *link, struct error *error)
{
    struct node *node = link->node;
    const struct card *peer = &link->peer;
    struct entry *entry = book_find(&node->book, link->visit.dialled);
    link->state = LINK_VISITING;
    link->visit.rtt = (node->now - link->visit.began) / 2;
    if (are_rivals(&node->origin, &peer->origin))
        return FAIL(error, ST_EMISMATCH,
                    "it belongs to a rival table, and two that both have had members do not merge");
    if (entry) {
        entry->id = peer->id;
        entry->reached = true;
    }
    node->card += peer->id == node->search.guest; /* the next one invites it */
    if (peer->origin.id && peer->origin.id == node->origin.id && peer->id != node->id)
        book_learn(&node->book, peer->address, peer->id, FAR);
    if (node->is_member && peer->id != node->id && !peer->scout)
        peers_send_neighbours(link);
    return ST_OK;
}

void visit_pass(struct link *link)
{
    if (!link->visit.passed)
        wire_send_empty(link, MESSAGE_PASS);
    link->visit.passed = true;
}

static void ask_for_report(struct link *link)
{
    const struct node *node = link->node;
    const struct card *peer = &link->peer;
    bool could_found = !peer->vacant && !peer->joining && node->now >= node->search.founders_at;
    if (!visit_awaits_report(link) || link->visit.asked_to_describe ||
        (node->is_vacant && !peer->origin.id && !could_found))
        return;
    wire_send_empty(link, MESSAGE_DESCRIBE);
    link->visit.asked_to_describe = true;
}

void visit_fill(struct link *link)
{
    const struct visit *visit = &link->visit;
    if (link->state != LINK_VISITING)
        return;
    if (!visit->peer_passed && visit->card_told != link->node->card)
        hello_send(link);
    ask_for_report(link);
    echo_send(link);
    if (visit->passed && visit->peer_passed)
        link_end(link, PARTING_BROKEN, DOUBT_OPEN);
}

/* One that has been cut off keeps its old rank until it hears of that, and its old roll of members too. A
 * newcomer that is catching up will be in its parent's tree, or else will call on everyone again. */
static bool is_with_us(const struct node *node, const struct card *peer)
{
    if (node->candidate && node->candidate->state == LINK_CATCHING_UP && !node->is_member)
        return peer->origin.id == node->candidate->peer.origin.id &&
               rank_compare_trees(&peer->place.rank, &node->candidate->peer.place.rank) == 0;
    bool unsure = node->now < node->troubled_at + TROUBLE_TIME &&
                  (peer->roll != node->roll || peer->place.settling || node->place.settling);
    return peer->origin.id == node->origin.id &&
           rank_compare_trees(&peer->place.rank, &node->place.rank) == 0 && !unsure;
}

static enum outcome outcome_of(const struct link *link)
{
    const struct node *node = link->node;
    const struct card *peer = &link->peer;
    if (link->visit.outcome)
        return link->visit.outcome;
    /* A tunnel that is down accepts connections, and so does a member that has been stopped. */
    bool unanswered = link->cause.code == ST_EADDRINUSE && node->is_member && !link->line.greeted;
    if (link->cause.code != ST_OK)
        return link->cause.code == ST_ENETWORK || unanswered ? OUTCOME_SILENT : OUTCOME_REJECTED;
    if (peer->id == node->id && node->is_member)
        return OUTCOME_WITH_US;
    if (!peer->origin.id)
        return peer->joining || (peer->vacant && peer->id != node->id) ? OUTCOME_ELSEWHERE : OUTCOME_ABSENT;
    return is_with_us(node, peer) ? OUTCOME_WITH_US : OUTCOME_ELSEWHERE;
}

/* A contact is where a creator comes back, and a root has the most to gain from finding others. */
static struct backoff backoff_of(struct node *node, const struct entry *entry, enum outcome outcome)
{
    if (!node->is_member)
        return (struct backoff){8 * MILLISECOND, 500 * MILLISECOND};
    if (entry->kind == CONTACT && outcome == OUTCOME_ABSENT && !tree_has_parent(node))
        return (struct backoff){100 * MILLISECOND, 200 * MILLISECOND}; /* before anyone else finds it there */
    st_time most = outcome == OUTCOME_REJECTED ? 30 * SECOND
                   : entry->kind == CONTACT    ? SECOND
                   : tree_has_parent(node)     ? 15 * SECOND
                                               : 2 * SECOND;
    st_time spread = tree_has_parent(node) ? visit_time(node, 0) - node->now : 0;
    return (struct backoff){250 * MILLISECOND + spread, most + spread};
}

/* Visits to and from members that are coming or going break off all the time. */
static bool is_worth_telling(const struct link *link)
{
    int code = link->cause.code;
    if (code == ST_ENETWORK)
        return link->line.inbox.size > 0;
    return code != ST_OK && (code != ST_EADDRINUSE || !link->visit.dialled[0]);
}

void visit_end(struct link *link)
{
    struct node *node = link->node;
    struct entry *entry = book_find(&node->book, link->visit.dialled);
    enum outcome outcome = outcome_of(link);
    if (is_worth_telling(link))
        tree_tell(link, NEWS_REFUSED, &link->cause);
    if (!entry)
        return;
    if (link->cause.code != ST_OK)
        seek_note_failure(node, entry, &link->cause);
    if (link->visit.measures)
        survey_note_visit(link, entry);
    book_note(&node->book, entry, outcome, node->now, backoff_of(node, entry, outcome));
    if (!node->is_member && !node->candidate) /* it has led nowhere, but may have named others */
        EACH_ENTRY (other, &node->book)
            if (other->outcome == OUTCOME_NONE && !other->busy)
                book_call(&node->book, other, node->now);
}
