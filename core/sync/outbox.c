#include "core/sync/outbox.h"

#include "core/messages/wire.h"
#include "core/sync/sender.h"

/* A packet's headers are ten times the size of a routine message, and each tree has its own to send. */
#define ROUTINE_PATIENCE (250 * MILLISECOND)
#define BUSY_ROUTINE_PATIENCE (750 * MILLISECOND)

/* An acknowledgement waits for a frame that is to go, for as long as one takes on the line. */
static st_time patience_of(const struct mux *mux, enum message type)
{
    double rate = fmax(mux->window.rate, mux->forest->uplink.rate);
    if (type == MESSAGE_ACK && rate > 0 && sender_has_frames(mux))
        return from_seconds(fmin((double)mux->window.last_frame / rate, to_seconds(ROUTINE_PATIENCE)));
    if ((type == MESSAGE_TICK || type == MESSAGE_STEPS || type == MESSAGE_AGE) && mux->forest->count > 1)
        return sender_has_frames(mux) ? BUSY_ROUTINE_PATIENCE : ROUTINE_PATIENCE;
    return 0;
}

st_time outbox_patience(const struct link *link)
{
    const struct buffer *outbox = &link->outbox;
    st_time patience = link->node->forest->pacer.rate > 0 ? 0 : NEVER;
    for (size_t at = link->outbox_sent; at < outbox->size && patience > 0;
         at += wire_message_size(outbox->data + at))
        patience = earlier(patience, patience_of(link->line.mux, outbox->data[at]));
    return patience;
}

int outbox_confirm(struct link *link, uint64_t more, st_time now, struct error *error)
{
    size_t at = link->outbox_kept;
    uint64_t found = 0, frames = 0;
    while (found < more && at < link->outbox_whole) {
        const uint8_t *message = link->outbox.data + at;
        found += wire_is_lasting(message[0]) ? wire_message_size(message) : 0;
        frames += wire_is_frame(message[0]) ? wire_message_size(message) : 0;
        at += wire_message_size(message);
    }
    if (found != more)
        return FAIL(error, ST_EPROTOCOL, "it acknowledges what was never sent");
    link->outbox_kept = at;
    link->confirmed += more;
    link->acked += frames;
    if (frames > 0 && link->line.in_flight >= frames) {
        link->line.in_flight -= frames;
        window_acked(link_window(link), link_window(link)->acked + frames, now);
        uplink_acked(&link->node->forest->uplink, frames, now);
    }
    return ST_OK;
}

void outbox_trim(struct link *link)
{
    const uint8_t *data = link->outbox.data;
    while (link->outbox_kept < link->outbox_whole && !wire_is_lasting(data[link->outbox_kept]))
        link->outbox_kept += wire_message_size(data + link->outbox_kept);
    size_t done = min_size(link->outbox_kept, link->outbox_sent);
    if (done == 0 || done < link->outbox.size - link->outbox.size / 4)
        return;
    buffer_drop_front(&link->outbox, done);
    link->outbox_kept -= done;
    link->outbox_sent -= done;
    link->outbox_whole -= done;
}

int outbox_transplant(struct link *handshake, struct link *old, struct error *error)
{
    if (handshake->outbox.failed || !buffer_reserve(&handshake->outbox, old->outbox_whole - old->outbox_kept))
        return FAIL_NO_MEMORY(error);
    for (size_t at = old->outbox_kept; at < old->outbox_whole; at += wire_message_size(old->outbox.data + at))
        if (wire_is_lasting(old->outbox.data[at]))
            put_bytes(&handshake->outbox, old->outbox.data + at, wire_message_size(old->outbox.data + at));
    buffer_free(&old->outbox);

    struct link merged = *old;
    merged.next = handshake->next;
    merged.line = handshake->line;
    merged.outbox = handshake->outbox;
    merged.outbox_kept = handshake->outbox_kept;
    merged.outbox_sent = handshake->outbox_sent;
    merged.outbox_whole = handshake->outbox.size;
    merged.suspended = merged.ack_due = false;
    merged.taken_acked = old->taken;
    merged.gossip_told = merged.neighbours_told = 0;
    *handshake = merged;
    *old = (struct link){.node = old->node, .next = old->next, .line = old->line, .state = LINK_CLOSING};
    return ST_OK;
}

struct buffer outbox_take(struct link *link)
{
    struct buffer messages = link->outbox;
    link->outbox = (struct buffer){.failed = messages.failed};
    if (!link->suspended && link->outbox_sent < link->outbox_whole)
        put_bytes(&link->outbox, messages.data + link->outbox_sent, link->outbox_whole - link->outbox_sent);
    messages.size = link->outbox_whole;
    buffer_drop_front(&messages, link->outbox_kept);
    link->outbox_kept = link->outbox_whole = link->outbox.size;
    link->outbox_sent = 0;
    return messages;
}
