/* ack: how many more bytes of lasting messages have been taken, and when. Frames are acknowledged at once,
 * and the rest along with them or when it has piled up. */
#include "core/messages/messages.h"
#include "core/sync/outbox.h"

enum { PILE_BYTES = 1024 };

static void send_ack(struct link *link)
{
    uint32_t stamp = window_stamp(link->node->now);
    size_t start = wire_begin(link, MESSAGE_ACK);
    put_varint(&link->outbox, link->taken - link->taken_acked);
    put_bytes(&link->outbox, &stamp, STAMP_BYTES);
    wire_end(link, start);
    link->taken_acked = link->taken;
    link->ack_due = false;
}

void ack_send(struct link *link)
{
    if (link->ack_due || link->taken - link->taken_acked >= PILE_BYTES)
        send_ack(link);
}

/* A ping waits for its pong, which a long frame may hold up, and a handshake has none. An ack needs no
 * answer. */
st_time ack_deadline(const struct link *link)
{
    bool talks = link->state >= LINK_INTRODUCED && link->state != LINK_CLOSING && !link->suspended;
    return talks && link->outbox_sent == link->outbox.size && mux_is_drained(link->line.mux)
               ? link->line.mux->last_sent_at + HEARTBEAT + HEARTBEAT / 8
               : NEVER;
}

void ack_keep_alive(struct link *link)
{
    if (link->node->now >= ack_deadline(link))
        send_ack(link);
}

int ack_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    uint64_t more = get_varint(body, UINT64_MAX);
    const uint8_t *stamp = get_bytes(body, STAMP_BYTES);
    if (wire_done(body, error))
        return error_code(error);
    window_saw_stamp(link_window(link), (uint32_t)(stamp[0] | stamp[1] << 8 | stamp[2] << 16), now);
    return outbox_confirm(link, more, now, error);
}
