#include "core/sync/link.h"

#include <stdlib.h>

#include "core/messages/messages.h"
#include "core/sync/owed.h"
#include "core/tree/adopt.h"
#include "core/tree/choose_parent.h"
#include "core/tree/handshake.h"
#include "core/tree/leave.h"
#include "core/tree/tree.h"
#include "core/tree/unacked.h"

/* How long a suspended link keeps its `common`. */
#define RESUME_PATIENCE (30 * SECOND)

enum { TWO_PACKETS = 3000 };

/* Channels that others have opened and that are no link of the tree yet. Beyond this the oldest is dropped.
 */
enum { MOST_VISITORS = 1024 };

static void append(struct node *node, struct link *link)
{
    struct link **end = &node->links;
    while (*end)
        end = &(*end)->next;
    *end = link;
    link->node = node;
    link->next = NULL;
}

struct link *link_new(struct node *node, struct mux *mux)
{
    struct link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (struct link){.state = LINK_DIALLING,
                          .call.began = node->now,
                          .echo = ECHO_IDLE,
                          .evicted_at = LONG_AGO,
                          .repair = REPAIR_IDLE,
                          .sweep.least = INFINITY};
    append(node, link);
    mux_attach(mux, link);
    return link;
}

void link_open(struct link *link, st_time now)
{
    if (link->state != LINK_DIALLING || link->line.mux->state != MUX_OPEN)
        return;
    node_wake(link->node, now);
    mux_open_channel(link);
    handshake_open(link);
}

static void limit_visitors(struct node *node)
{
    struct link *oldest = NULL;
    size_t visitors = 0;
    EACH_LINK (link, node) {
        if (link->state > LINK_INTRODUCED || link->call.dialled[0])
            continue;
        visitors++;
        oldest = !oldest || link->call.began < oldest->call.began ? link : oldest;
    }
    if (oldest && visitors >= MOST_VISITORS)
        link_lose(oldest, "too many have connected at once", node->now);
}

struct link *link_accept(struct node *node, struct mux *mux, uint64_t channel, st_time now)
{
    node_wake(node, now);
    limit_visitors(node);
    struct link *link = link_new(node, mux);
    if (!link)
        return NULL;
    link->line.number = channel;
    link->line.is_known = true;
    handshake_open(link);
    if (leave_is_over(&node->leave))
        link_part(link, PARTING_QUIT, "the member left");
    return link;
}

void link_move(struct link *link, struct node *to)
{
    struct link **at = &link->node->links;
    while (*at != link)
        at = &(*at)->next;
    *at = link->next;
    node_wake(to, link->node->now);
    append(to, link);
}

int link_start_catch_up(struct link *link, uint64_t id, bool to_parent, struct error *error)
{
    const struct table *table = link->node->table;
    link->common = table_new_array(table);
    link->owed_chunks = calloc(table->chunk_count + 1, sizeof *link->owed_chunks);
    link->holds = calloc(table->tensor_count, sizeof *link->holds);
    link->sketches = to_parent ? NULL : calloc(table->chunk_count + 1, sizeof *link->sketches);
    if (!link->common || !link->owed_chunks || !link->holds || (!to_parent && !link->sketches) ||
        !queue_init(&link->queue, table->chunk_count))
        return FAIL(error, ST_ENOMEM, "out of memory for another link of %zu elements", table->elements);
    handshake_succeed(link);
    link->state = LINK_CATCHING_UP;
    link->id = id;
    link->to_parent = to_parent;
    link->since = link->node->now;
    link->summed_served = UINT64_MAX;
    ping_start(&link->line.mux->ping);
    flush_start_link(link);
    struct address_book *book = &link->node->address_book;
    address_book_identify(book, address_book_learn(book, link->peer.address, link->peer.id, NEAR),
                          link->peer.id);
    tree_note_links(link->node);
    return ST_OK;
}

void link_go_live(struct link *link)
{
    link->state = LINK_LIVE;
    link->sweep.wanted = true;
    free(link->sketches);
    link->sketches = NULL;
    for (size_t chunk = 0; chunk < link->node->table->chunk_count; chunk++)
        owed_rekey(link, chunk);
}

static void drop_candidate(struct link *link)
{
    if (link != link->node->candidate)
        return;
    link->node->candidate = NULL;
    choose_parent_start_over(link->node, &link->cause);
}

/* A move that breaks off is simply dropped, as the member still has its parent. */
void link_break(struct link *link)
{
    struct node *node = link->node;
    bool was_live = link_is_live(link);
    if (link->suspended)
        return;
    if (!link_has_joined(link) || (link == node->candidate && tree_has_parent(node))) {
        link_end(link, PARTING_BROKEN, UNACKED_OPEN);
        link->outbox_sent = link->outbox.size;
        return;
    }
    link->suspended = true;
    link->since = node->now;
    drop_candidate(link);
    if (was_live)
        tree_lose(link, PARTING_BROKEN);
    else if (!link->to_parent) /* it may have adopted by now, and be unable to dial */
        loss_report(link);
    tree_note_links(node);
}

void link_cut(struct link *link, const struct error *cause, st_time now)
{
    node_wake(link->node, now);
    if (link->state == LINK_CLOSING) {
        link->outbox_sent = link->outbox.size;
    } else if (!link->suspended) {
        link->cause = *cause;
        link_break(link);
    }
}

void link_lose(struct link *link, const char *reason, st_time now)
{
    struct error cause;
    if (link->state == LINK_DIALLING)
        error_set(&cause, ST_ENETWORK, "nobody answers (%s)", reason);
    else if (link->call.dialled[0] && !link->line.mux->greeted)
        error_set(&cause, ST_EADDRINUSE,
                  "the address is in use by something that hangs up without a greeting%s",
                  link->node->options->key_file[0] ? "" : ", as a table with a key_file would");
    else
        error_set(&cause, ST_ENETWORK, "%s%s", reason, link->line.inbox.size > 0 ? " in mid-frame" : "");
    link_cut(link, &cause, now);
}

static void keep_what_outlasts(struct link *link, enum parting parting, uint64_t got)
{
    struct node *node = link->node;
    if (link == node->up) {
        if (parting != PARTING_RELIEVED)
            unacked_keep(link, got);
        node->anchor = link->common;
        node->up = NULL;
        link->common = NULL;
    } else if (!link->to_parent && parting != PARTING_RELIEVED) {
        unacked_note_receipt(&node->unacked_list, (struct receipt){link->id, link->taken});
        if (link->suspended)
            adopt_keep_parted(link);
    }
}

void link_end(struct link *link, enum parting parting, uint64_t got)
{
    bool had_joined = link_has_joined(link), was_live = link_is_live(link);
    if (link->state == LINK_CLOSING)
        return;
    if (had_joined)
        keep_what_outlasts(link, parting, got);
    else
        handshake_end(link);
    link->state = LINK_CLOSING;
    drop_candidate(link);
    if (had_joined)
        leave_note_end(link, parting, got != UNACKED_OPEN);
    if (was_live)
        tree_lose(link, parting);
    else if (had_joined && parting == PARTING_QUIT)
        loss_report_left(link, link->peer.id);
    else if (had_joined)
        handshake_again(link->node, link->peer.id);
    if (had_joined)
        tree_note_links(link->node);
    link->node->again = true;
}

static void say_bye(struct link *link, enum parting parting)
{
    if (link->state == LINK_CLOSING)
        return;
    if (link->state != LINK_DIALLING && !link->suspended)
        bye_send(link, parting);
    link_end(link, parting, UNACKED_OPEN);
}

void link_part(struct link *link, enum parting parting, const char *reason)
{
    if (link->state != LINK_CLOSING)
        error_set(&link->cause, ST_OK, "%s", reason);
    say_bye(link, parting);
}

void link_fail(struct link *link, const struct error *cause)
{
    if (link->state != LINK_CLOSING)
        link->cause = *cause;
    say_bye(link, PARTING_BROKEN);
}

/* On a line that is far or slow, a heartbeat takes that much longer to come. */
st_time link_deadline(const struct link *link)
{
    const struct window *window = link_window(link);
    if (link->state == LINK_CLOSING)
        return NEVER;
    if (link->suspended)
        return link->since + RESUME_PATIENCE;
    if (link->state <= LINK_OPENING)
        return link->line.mux->heard_at + GREETING_TIMEOUT;
    st_time transit =
        window->rate > 0 ? from_seconds(fmin(TWO_PACKETS / window->rate, 60)) : GREETING_TIMEOUT;
    return link->line.mux->heard_at + link->node->options->peer_timeout + later(window->rtt, link->call.rtt) +
           transit;
}

void link_time_out(struct link *link)
{
    if (link->suspended) {
        link_end(link, PARTING_BROKEN, UNACKED_OPEN);
        return;
    }
    link->line.mux->is_private = true;
    if (link->state == LINK_DIALLING)
        error_set(&link->cause, ST_ENETWORK, "nobody answers (connection timed out)");
    else if (link->state == LINK_OPENING && !link->line.mux->greeted)
        error_set(&link->cause, ST_EADDRINUSE, "the address is in use by something that does not answer");
    else
        error_set(&link->cause, ST_ENETWORK, "the peer has been silent for %.1f s",
                  to_seconds(link->node->now - link->line.mux->heard_at));
    link_break(link);
}

bool link_is_settled(const struct link *link)
{
    for (size_t chunk = 0; chunk < link->node->table->chunk_count; chunk++)
        if (link->owed_chunks[chunk].owed > 0)
            return false;
    return link->acked == link->sent;
}

struct link *link_with_id(const struct node *node, uint64_t id)
{
    EACH_LINK (link, node)
        if (link_has_joined(link) && link->id == id)
            return link;
    return NULL;
}

bool link_is_with(const struct node *node, uint64_t id)
{
    EACH_LINK (link, node)
        if (link_is_flowing(link) && link->peer.id == id)
            return true;
    return id == node->id;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    mux_release(link);
    buffer_free(&link->outbox);
    buffer_free(&link->dealer.roster);
    buffer_free(&link->model.misses);
    table_free_array(link->node->table, link->common);
    handover_free(link->node->table, link->handover);
    free(link->sketches);
    free(link->owed_chunks);
    free(link->holds);
    queue_free(&link->queue);
    free(link);
}
