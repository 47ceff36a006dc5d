/* What a node does next, and when. */
#include "core/ending/close.h"
#include "core/ending/finish.h"
#include "core/messages/messages.h"
#include "core/sync/outbox.h"
#include "core/sync/repair.h"
#include "core/sync/turn.h"
#include "core/tree/choose_parent.h"
#include "core/tree/handshake.h"
#include "core/tree/leave.h"
#include "core/tree/rebalance.h"
#include "core/tree/rival.h"
#include "core/tree/roll.h"
#include "core/tree/tree.h"
#include "core/tree/unacked.h"

/* Under a bitrate, one acknowledgement so stands for many. */
static bool may_fill(const struct link *link, st_time now)
{
    const struct pacer *pacer = &link->node->forest->pacer;
    return pacer->rate == 0 || (pacer_allows(pacer, now) && mux_is_drained(link->line.mux));
}

/* Writes whatever is due into the outbox, but for frames, which sender.h sees to afterwards. */
static void fill_joined(struct link *link, st_time now)
{
    if (ping_send(link, now)) /* in a write of its own, so that it times nothing else */
        return;
    members_send(link);
    peers_send(link);
    place_send(link);
    roster_send(link);
    steps_send(link);
    claim_send(link);
    if (may_fill(link, now)) {
        ack_send(link);
        sums_send(link);
    }
    lag_advance(link, now);
    if (link->lag.is_urgent)
        age_send(link);
    served_send(link);
    flush_advance(link);
    repair_tick(link, now);
}

static void fill(struct link *link, st_time now)
{
    link_open(link, now);
    if (now >= link_deadline(link))
        link_time_out(link);
    if (link->suspended || link->state == LINK_CLOSING || link->state == LINK_DIALLING)
        return;
    outbox_trim(link);
    traffic_note(&link->traffic, (struct traffic_count){now, link->bytes_sent, link->bytes_received});
    if (link_has_joined(link))
        fill_joined(link, now);
    else
        handshake_fill(link);
    ack_keep_alive(link);
}

static void end_for_want_of_memory(struct link *link)
{
    link->outbox.size = link->outbox_whole;
    link->outbox.failed = link->starved = false;
    link_fail(link, &(struct error){ST_ENOMEM, "out of memory"});
    link->outbox.size = link->outbox_whole;
    link->outbox.failed = false;
}

static size_t unsent(const struct link *link)
{
    return link->line.open && !link->suspended ? link->outbox.size - link->outbox_sent : 0;
}

/* A device that fails takes the replica with it, and what it has given since is wrong. So nothing more is
 * sent, not even a goodbye, and the others see a crash. */
static bool poll_as_crashed(struct node *node)
{
    EACH_LINK (link, node) {
        if (!link->line.open)
            continue;
        link_cut(link, &node->table->device->failure, node->now);
        mux_hang_up(link);
        return true;
    }
    return false;
}

static void write_out(struct link *link)
{
    size_t size = unsent(link);
    link->bytes_sent += mux_write(link, link->outbox.data + link->outbox_sent, size, outbox_patience(link));
    link->outbox_sent += size;
}

static bool poll_link(struct link *link, st_time now)
{
    fill(link, now);
    if (node_has_failed(link->node))
        return false;
    if (link->outbox.failed || link->starved)
        end_for_want_of_memory(link);
    if (unsent(link) > 0)
        write_out(link);
    else if (link->line.open && (link->state == LINK_CLOSING || link->suspended))
        mux_hang_up(link);
    else
        return false;
    return true;
}

static void free_closed(struct node *node)
{
    for (struct link **at = &node->links; *at;) {
        struct link *link = *at;
        if (link->state == LINK_CLOSING && !link->line.open) {
            *at = link->next;
            link_free(link);
        } else {
            at = &link->next;
        }
    }
}

/* A member that was itself stopped or busy has not been listening, so it cannot yet say who was silent. */
static void forgive_silence(struct node *node, st_time now)
{
    st_time since = node->polled_at;
    node->polled_at = now;
    if (now - since <= 2 * HEARTBEAT)
        return;
    roll_note_own_pause(node, since);
    EACH_LINK (link, node)
        if (link->state > LINK_OPENING)
            link->line.mux->heard_at =
                later(link->line.mux->heard_at, now - node->options->peer_timeout + HEARTBEAT / 2);
}

static void advance(struct node *node)
{
    if (node->added)
        tree_note_change(node);
    node->has_added |= node->added;
    node->added = false;
    roll_advance(node);
    members_advance(node);
    close_advance(node);
    leave_advance(node);
    if (leave_is_over(&node->leave))
        return;
    handshake_advance(node);
    choose_parent_advance(node);
    rebalance_advance(node);
    dealer_advance(node);
    steer_advance(node);
    tree_advance(node);
    unacked_advance(node);
    flush_run_own(node);
    finish_advance(node);
    turn_advance(node);
    rival_advance(node);
}

static bool poll_once(struct node *node, st_time now)
{
    node->now = now;
    node->again = false;
    free_closed(node);
    if (node_has_failed(node))
        return poll_as_crashed(node);
    forgive_silence(node, now);
    advance(node);
    bool has_acted = false;
    EACH_LINK (link, node)
        has_acted |= poll_link(link, now);
    return has_acted || (node_has_failed(node) && poll_as_crashed(node));
}

static st_time deadline_of(const struct link *link)
{
    const struct pacer *pacer = &link->node->forest->pacer;
    st_time paid_at = pacer->rate > 0 ? pacer->free_at : 0;
    st_time deadline = earlier(link_deadline(link), ack_deadline(link));
    if (unsent(link) > 0)
        return 0;
    bool wants = false;
    if (link_is_flowing(link)) {
        deadline = earlier(deadline, earlier(repair_deadline(&link->repair), ping_deadline(link)));
        wants = link->ack_due || link->sums_due > 0;
    }
    return wants ? earlier(deadline, paid_at) : deadline;
}

static st_time find_deadline(const struct node *node)
{
    if (node_has_failed(node))
        return NEVER; /* whatever the peers send next has it polled */
    st_time deadline = leave_deadline(node);
    EACH_LINK (link, node)
        deadline = earlier(deadline, deadline_of(link));
    if (leave_is_over(&node->leave))
        return deadline;
    st_time times[] = {handshake_deadline(node), choose_parent_deadline(node), rebalance_deadline(node),
                       tree_deadline(node),      unacked_deadline(node),       flush_deadline(node),
                       roll_deadline(node),      close_deadline(node),         dealer_deadline(node),
                       steer_deadline(node)};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        deadline = earlier(deadline, times[i]);
    return later(deadline, 0);
}

bool node_poll(struct node *node, st_time now)
{
    bool has_acted = poll_once(node, now);
    node->again |= has_acted;
    node->due_at = node->again ? 0 : find_deadline(node);
    return has_acted;
}

st_time node_deadline(const struct node *node)
{
    return node->again ? 0 : node->due_at;
}

bool node_is_calm(const struct node *node)
{
    EACH_LINK (link, node)
        if (link->state != LINK_LIVE && link->state != LINK_DIALLING && link->state != LINK_CLOSING)
            return false;
    return node->is_member && !node->place.settling && !node->rebalance.running;
}
