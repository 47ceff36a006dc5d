#include "core/sync/flush.h"

#include <math.h>

#include "core/messages/messages.h"
#include "core/sync/owed.h"
#include "core/tree/roll.h"
#include "core/tree/tree.h"
#include "core/tree/unacked.h"

/* After a link has broken, those who were cut off have this long to come back and be counted in. */
#define HEALING_TIME (1500 * MILLISECOND)

/* A member that is moving here is waited for; a newcomer only once it may have adopted. */
static bool takes_part(const struct link *link)
{
    return link->state == LINK_LIVE || (link->state == LINK_CATCHING_UP && !link->to_parent &&
                                        (link->peer.origin.id || link->summed_served == link->summed));
}

static struct demand stricter(struct demand a, struct demand b)
{
    return (struct demand){fmin(a.tolerance, b.tolerance), a.gather || b.gather,
                           fmin(a.gather ? a.back_tolerance : 1, b.gather ? b.back_tolerance : 1),
                           a.tensor == b.tensor ? a.tensor : 0};
}

static uint64_t ask_links(struct node *node, struct demand demand, const struct link *source)
{
    node->flush_rounds.count++;
    EACH_LINK (link, node) {
        struct flush *flush = &link->flush;
        if (link == source || !takes_part(link))
            continue;
        flush->next = flush->wanted > flush->running ? stricter(flush->next, demand) : demand;
        flush->wanted = node->flush_rounds.count;
    }
    node->again = true;
    return node->flush_rounds.count;
}

static st_time healed_at(const struct node *node)
{
    if (node->candidate && !tree_has_parent(node))
        return NEVER;
    return later(node->lost_at + HEALING_TIME, unacked_awaited_until(node));
}

static bool links_are_done(const struct node *node, uint64_t round, const struct link *source)
{
    EACH_LINK (link, node)
        if (link != source && link_is_flowing(link) && link->flush.done < link->flush.wanted &&
            link->flush.done < round)
            return false;
    return node->now >= healed_at(node);
}

static uint64_t stamp_of(const struct node *node, const struct link *source)
{
    uint64_t stamp = node->flush_rounds.stamp;
    EACH_LINK (link, node)
        stamp ^= link != source && link_is_live(link) ? link->flush.stamp : 0;
    return stamp;
}

uint64_t flush_start_round(struct node *node, struct demand demand)
{
    return ask_links(node, demand, NULL);
}

bool flush_round_is_done(const struct node *node, uint64_t round)
{
    return links_are_done(node, round, NULL);
}

uint64_t flush_stamp(const struct node *node)
{
    return stamp_of(node, NULL);
}

void flush_note_tree_change(struct node *node)
{
    node->flush_rounds.stamp = random_next(&node->random);
}

void flush_forget_tree_changes(struct node *node)
{
    node->flush_rounds.stamp = 0;
}

void flush_note_add(struct node *node)
{
    node->flush_rounds.own.adds++;
}

bool flush_has_undelivered_adds(const struct node *node)
{
    return node->flush_rounds.own.adds > node->flush_rounds.own.adds_delivered;
}

uint64_t node_flush(struct node *node, double tolerance)
{
    struct own_flush *own = &node->flush_rounds.own;
    own->next_tolerance = own->wanted > own->running ? fmin(own->next_tolerance, tolerance) : tolerance;
    node->again = true;
    return ++own->wanted;
}

bool node_flushed(const struct node *node, uint64_t ticket)
{
    return node->flush_rounds.own.done >= ticket;
}

static void end_round(struct node *node)
{
    struct own_flush *own = &node->flush_rounds.own;
    uint64_t stamp = stamp_of(node, NULL);
    if (!own->demand.gather && stamp == own->stamp) {
        own->done = own->running;
        if (own->demand.tolerance == 0 && !roll_has_doubts(node))
            own->adds_delivered = own->adds_running;
        node->again = true;
        return;
    }
    own->demand.gather = stamp != own->stamp;
    own->stamp = stamp;
    own->round = ask_links(node, own->demand, NULL);
}

void flush_run_own(struct node *node)
{
    struct own_flush *own = &node->flush_rounds.own;
    if (own->done == own->running && own->wanted > own->running) {
        own->running = own->wanted;
        own->demand = (struct demand){own->next_tolerance, false, own->next_tolerance, 0};
        own->adds_running = own->adds;
        own->round = ask_links(node, own->demand, NULL);
    }
    if (own->done < own->running && links_are_done(node, own->round, NULL))
        end_round(node);
}

st_time flush_deadline(const struct node *node)
{
    st_time healed = healed_at(node);
    return healed > node->now ? healed : NEVER;
}

void flush_start_link(struct link *link)
{
    link->flush.wanted = link->flush.running = link->flush.done = link->node->flush_rounds.count;
}

void flush_end_chunk(struct link *link, size_t chunk)
{
    link->flush.chunks_left -= link->owed_chunks[chunk].flush;
    link->owed_chunks[chunk].flush = false;
    owed_rekey(link, chunk);
}

void flush_drain(struct link *link, double tolerance, size_t tensor)
{
    const struct table *table = link->node->table;
    size_t first = tensor ? table->tensors[tensor - 1].first_chunk : 0;
    size_t count = tensor ? table->tensors[tensor - 1].chunks : table->chunk_count;
    if (tolerance < 1)
        sweep_end_pass(&link->sweep);
    for (size_t chunk = first; chunk < first + count && tolerance < 1; chunk++) {
        struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
        double goal = tolerance > 0 ? tolerance * owed_measure(link, chunk) : 0;
        if (tolerance > 0)
            goal = fmax(goal, ROUNDING * link->node->levels[chunk].norm);
        link->flush.chunks_left -= owed_chunk->flush;
        owed_chunk->goal = owed_chunk->flush ? fmin(owed_chunk->goal, goal) : goal;
        owed_chunk->flush = owed_chunk->owed > owed_chunk->goal;
        owed_chunk->spent = owed_chunk->passes = 0;
        owed_chunk->spared |= tensor > 0;
        link->flush.chunks_left += owed_chunk->flush;
        owed_rekey(link, chunk);
    }
}

static void answer(struct link *link)
{
    struct flush *flush = &link->flush;
    if (!flush->asked || (!flush->returning && !links_are_done(link->node, flush->asked, link)))
        return;
    if (flush->asked_for.gather && !flush->returning)
        flush_drain(link, flush->asked_for.back_tolerance, flush->asked_for.tensor);
    flush->returning = flush->asked_for.gather;
    if (flush->returning && flush->chunks_left > 0)
        return;
    wire_send_number(link, MESSAGE_FLUSHED, stamp_of(link->node, link));
    flush->asked = 0;
    flush->returning = false;
}

void flush_advance(struct link *link)
{
    struct flush *flush = &link->flush;
    if (link->state != LINK_LIVE)
        return;
    answer(link);
    if (flush->done == flush->running && flush->wanted > flush->running) {
        flush->running = flush->wanted;
        flush->demand = flush->next;
        flush_drain(link, flush->demand.tolerance, flush->demand.tensor);
    }
    if (flush->done < flush->running && flush->chunks_left == 0 && !flush->marker_sent) {
        flush_send(link, flush->demand);
        flush->marker_sent = true;
    }
}

int flush_take_marker(struct link *link, struct demand demand, struct error *error)
{
    if (link->flush.asked)
        return FAIL(error, ST_EPROTOCOL, "the previous one is not answered yet");
    link->flush.asked_for = demand;
    link->flush.asked = ask_links(link->node, demand, link);
    return ST_OK;
}

int flush_take_answer(struct link *link, uint64_t stamp, struct error *error)
{
    if (!link->flush.marker_sent)
        return FAIL(error, ST_EPROTOCOL, "no flush is waiting");
    link->flush.stamp = stamp;
    link->flush.marker_sent = false;
    link->flush.done = link->flush.running;
    return ST_OK;
}
