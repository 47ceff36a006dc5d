#include "core/messages/wire.h"

#include "core/messages/messages.h"
#include "core/sync/link.h"

const uint8_t wire_preamble[WIRE_PREAMBLE] = {'s', 't', 'e', 'n', 's', 'o', 'r', WIRE_VERSION};

#define IN(state) (1U << (state))
#define HANDSHAKE (IN(LINK_INTRODUCED) | IN(LINK_ASKING))
#define JOINED (IN(LINK_CATCHING_UP) | IN(LINK_LIVE))
#define KNOWN (HANDSHAKE | JOINED)
#define CATCHING_UP IN(LINK_CATCHING_UP)
#define LIVE IN(LINK_LIVE)

enum sender { PARENT = 1, CHILD = 2, EITHER = 3 };
enum wire_span { PASSING, LASTING, FRAME };
enum { SHORT = 64, TEXT = 4096, CHUNKFUL = 1 << 16 };

static const struct kind {
    const char *name;
    message_handler *handle;
    unsigned states;
    enum sender sender;
    size_t longest;
    enum wire_span span;
} kinds[] = {
    [MESSAGE_HELLO] = {"hello", hello_receive, IN(LINK_OPENING) | HANDSHAKE, EITHER, TEXT, PASSING},
    [MESSAGE_PASS] = {"pass", pass_receive, HANDSHAKE, EITHER, 0, PASSING},
    [MESSAGE_ECHO] = {"echo", echo_receive, KNOWN, EITHER, CHUNKFUL, PASSING},
    [MESSAGE_ECHOED] = {"echoed", echoed_receive, KNOWN, EITHER, CHUNKFUL, PASSING},
    [MESSAGE_PEERS] = {"peers", peers_receive, KNOWN, EITHER, CHUNKFUL, PASSING},
    [MESSAGE_DESCRIBE] = {"describe", describe_receive, HANDSHAKE, EITHER, 0, PASSING},
    [MESSAGE_REPORT] = {"report", report_receive, HANDSHAKE, EITHER, WIRE_MAX_BODY, PASSING},
    [MESSAGE_JOIN] = {"join", join_receive, HANDSHAKE, EITHER, WIRE_MAX_BODY, PASSING},
    [MESSAGE_RESUME] = {"resume", resume_receive, HANDSHAKE, EITHER, SHORT, PASSING},
    [MESSAGE_WELCOME] = {"welcome", welcome_receive, IN(LINK_ASKING), EITHER, TEXT, PASSING},
    [MESSAGE_RESUMED] = {"resumed", resumed_receive, IN(LINK_ASKING), EITHER, SHORT, PASSING},
    [MESSAGE_REFUSE] = {"refuse", refuse_receive, IN(LINK_ASKING), EITHER, TEXT, PASSING},
    [MESSAGE_BYE] = {"bye", bye_receive, ~0U, EITHER, TEXT, PASSING},

    [MESSAGE_SUMS] = {"sums", sums_receive, JOINED, CHILD, CHUNKFUL, LASTING},
    [MESSAGE_EXACT] = {"exact", exact_receive, JOINED, PARENT, CHUNKFUL, FRAME},
    [MESSAGE_NEAR] = {"near", near_receive, CATCHING_UP, PARENT, CHUNKFUL, FRAME},
    [MESSAGE_SERVED] = {"served", served_receive, CATCHING_UP, PARENT, SHORT, LASTING},
    [MESSAGE_ADOPT] = {"adopt", adopt_receive, CATCHING_UP, CHILD, 0, LASTING},
    [MESSAGE_FRAME] = {"frame", frame_receive, LIVE, EITHER, WIRE_MAX_BODY, FRAME},
    [MESSAGE_ACK] = {"ack", ack_receive, KNOWN, EITHER, SHORT, PASSING},
    [MESSAGE_FLUSH] = {"flush", flush_receive, LIVE, EITHER, SHORT, LASTING},
    [MESSAGE_FLUSHED] = {"flushed", flushed_receive, LIVE, EITHER, SHORT, LASTING},
    [MESSAGE_PING] = {"ping", ping_receive, JOINED, EITHER, PING_MOST_PADDING, PASSING},
    [MESSAGE_PONG] = {"pong", pong_receive, JOINED, EITHER, 8 + PING_MOST_PADDING, PASSING},
    [MESSAGE_SURVEY] = {"survey", survey_receive, JOINED, EITHER, PING_MOST_PADDING, PASSING},
    [MESSAGE_AGE] = {"age", age_receive, LIVE, EITHER, SHORT, LASTING},

    [MESSAGE_MEMBERS] = {"members", members_receive, JOINED, EITHER, TEXT, LASTING},
    [MESSAGE_PLACE] = {"place", place_receive, JOINED, PARENT, TEXT, LASTING},
    [MESSAGE_TICK] = {"tick", tick_receive, JOINED, PARENT, SHORT, LASTING},
    [MESSAGE_HURRY] = {"hurry", hurry_receive, KNOWN, EITHER, 0, PASSING},
    [MESSAGE_LOSS] = {"loss", loss_receive, JOINED, EITHER, SHORT, LASTING},
    [MESSAGE_EVICT] = {"evict", evict_receive, JOINED, PARENT, 0, LASTING},
    [MESSAGE_SLOWED] = {"slowed", slowed_receive, LIVE, PARENT, 0, LASTING},
    [MESSAGE_ASK] = {"ask", ask_receive, JOINED, EITHER, SHORT, PASSING},
    [MESSAGE_RECEIPT] = {"receipt", receipt_receive, JOINED, EITHER, SHORT, PASSING},
    [MESSAGE_BEQUEST] = {"bequest", bequest_receive, LIVE, EITHER, 2 * CHUNKFUL, LASTING},
    [MESSAGE_ANCHOR] = {"anchor", anchor_receive, LIVE, PARENT, CHUNKFUL, FRAME},
    [MESSAGE_LEAVE] = {"leave", leave_receive, LIVE, EITHER, TEXT, LASTING},
    [MESSAGE_SEEK] = {"seek", seek_receive, JOINED, EITHER, SHORT, PASSING},
    [MESSAGE_GONE] = {"gone", gone_receive, JOINED, EITHER, SHORT, LASTING},
    [MESSAGE_STEPS] = {"steps", steps_receive, LIVE, EITHER, SHORT, LASTING},
    [MESSAGE_REPLACED] = {"replaced", replaced_receive, JOINED, EITHER, SHORT, LASTING},
    [MESSAGE_CLAIM] = {"claim", claim_receive, LIVE, EITHER, SHORT, LASTING},
    [MESSAGE_ROSTER] = {"roster", roster_receive, LIVE, CHILD, ROSTER_MOST_BYTES, LASTING},
    [MESSAGE_DEAL] = {"deal", deal_receive, LIVE, PARENT, ROSTER_MOST_BYTES, LASTING},

    [MESSAGE_MODEL] = {"model", model_receive, LIVE, PARENT, CHUNKFUL, FRAME},
    [MESSAGE_MISS] = {"miss", miss_receive, LIVE, CHILD, SHORT, LASTING},
    [MESSAGE_DISBAND] = {"disband", disband_receive, JOINED, EITHER, 0, LASTING},
};

bool wire_is_lasting(uint8_t type)
{
    return type < COUNT_OF(kinds) && kinds[type].span != PASSING;
}

bool wire_is_frame(uint8_t type)
{
    return type < COUNT_OF(kinds) && kinds[type].span == FRAME;
}

size_t wire_begin(struct link *link, enum message type)
{
    size_t start = link->outbox.size;
    put_bytes(&link->outbox, (uint8_t[WIRE_HEADER]){(uint8_t)type}, WIRE_HEADER);
    return start;
}

void wire_end(struct link *link, size_t start)
{
    if (link->outbox.failed)
        return;
    uint32_t length = (uint32_t)(link->outbox.size - start - WIRE_HEADER);
    memcpy(link->outbox.data + start + 1, &length, 3);
    link->outbox_whole = link->outbox.size;
}

void wire_send_empty(struct link *link, enum message type)
{
    wire_end(link, wire_begin(link, type));
}

void wire_send_number(struct link *link, enum message type, uint64_t number)
{
    size_t start = wire_begin(link, type);
    put_varint(&link->outbox, number);
    wire_end(link, start);
}

void wire_pad(struct link *link, size_t zeros)
{
    void *padding = buffer_reserve(&link->outbox, zeros);
    if (padding) {
        memset(padding, 0, zeros);
        link->outbox.size += zeros;
    }
}

void wire_send_padded(struct link *link, enum message type, size_t zeros)
{
    size_t start = wire_begin(link, type);
    wire_pad(link, zeros);
    wire_end(link, start);
}

void wire_spread(struct node *node, const struct link *source, enum message type, const uint64_t *numbers,
                 size_t count)
{
    EACH_LINK (link, node) {
        if (link == source || !link_is_flowing(link))
            continue;
        size_t start = wire_begin(link, type);
        for (size_t i = 0; i < count; i++)
            put_varint(&link->outbox, numbers[i]);
        wire_end(link, start);
    }
}

size_t wire_end_frame(struct link *link, size_t start, st_time now)
{
    struct buffer *out = &link->outbox;
    if (out->failed)
        return 0;
    uint32_t checksum =
        (uint32_t)hash_bytes(out->data + start + WIRE_HEADER, out->size - start - WIRE_HEADER);
    put_bytes(out, &checksum, sizeof checksum);
    wire_end(link, start);
    link->sent += out->size - start;
    mux_note_frame(link, out->size - start, now);
    return out->size - start;
}

int wire_open_frame(struct link *link, struct reader *body, struct error *error)
{
    if (body->left < WIRE_CHECKSUM)
        return FAIL(error, ST_EPROTOCOL, "it is too short for its checksum");
    link->received += WIRE_HEADER + body->left;
    link->ack_due = true;
    body->left -= WIRE_CHECKSUM;
    if ((uint32_t)hash_bytes(body->at, body->left) != load_u32(body->at + body->left))
        return FAIL(error, ST_EPROTOCOL, "its checksum is wrong");
    return ST_OK;
}

int wire_get_chunk(const struct link *link, struct reader *body, size_t *chunk, struct error *error)
{
    *chunk = get_varint(body, SIZE_MAX);
    if (body->failed || *chunk >= link->node->table->chunk_count)
        return FAIL(error, ST_EPROTOCOL, "it names no chunk of this table");
    return ST_OK;
}

int wire_done(const struct reader *body, struct error *error)
{
    if (body->failed)
        return FAIL(error, ST_EPROTOCOL, "a field is missing or out of range");
    return body->left ? FAIL(error, ST_EPROTOCOL, "it has %zu bytes too many", body->left) : ST_OK;
}

int wire_check_preamble(const uint8_t *bytes, size_t size, struct error *error)
{
    if (memcmp(bytes, wire_preamble, min_size(size, WIRE_PREAMBLE - 1)) != 0)
        return FAIL(error, ST_EADDRINUSE, "the address is in use by something that is not shared-tensor");
    if (size >= WIRE_PREAMBLE && bytes[WIRE_PREAMBLE - 1] != WIRE_VERSION)
        return FAIL(error, ST_EMISMATCH,
                    "the peer speaks wire version %d, and this member, of shared-tensor " ST_VERSION
                    ", speaks version %d; all must run one release",
                    bytes[WIRE_PREAMBLE - 1], WIRE_VERSION);
    return ST_OK;
}

static size_t body_size(const uint8_t *header)
{
    return wire_message_size(header) - WIRE_HEADER;
}

static int check_header(const struct link *link, const uint8_t *header, struct error *error)
{
    if (header[0] >= COUNT_OF(kinds) || !kinds[header[0]].name)
        return FAIL(error, ST_EPROTOCOL, "malformed message: there is no type %d", header[0]);
    const struct kind *kind = &kinds[header[0]];
    if (!(kind->states & IN(link->state)) || !(kind->sender & (link->to_parent ? PARENT : CHILD)))
        return FAIL(error, ST_EPROTOCOL, "malformed stream: a %s message came out of turn", kind->name);
    if (body_size(header) > kind->longest)
        return FAIL(error, ST_EPROTOCOL, "malformed %s: it claims %zu bytes", kind->name, body_size(header));
    return ST_OK;
}

/* The size of the message that starts here, as far as `size` bytes of it can tell. */
static size_t unit_size(const uint8_t *bytes, size_t size)
{
    return size < WIRE_HEADER ? WIRE_HEADER : wire_message_size(bytes);
}

/* Checks what there is of a message, and acts on it if it is whole. */
static int take_unit(struct link *link, const uint8_t *bytes, size_t size, st_time now, struct error *error)
{
    if (size >= WIRE_HEADER && check_header(link, bytes, error))
        return error_code(error);
    if (size < unit_size(bytes, size))
        return ST_OK;
    struct reader body = reader_of(bytes + WIRE_HEADER, size - WIRE_HEADER);
    const struct kind *kind = &kinds[bytes[0]];
    int status = kind->handle(link, &body, now, error);
    link->taken += status == ST_OK && kind->span != PASSING ? size : 0;
    return status == ST_EPROTOCOL ? FAIL_IN(error, "malformed %s", kind->name) : status;
}

static bool is_padded(uint8_t type)
{
    return type == MESSAGE_PING || type == MESSAGE_PONG || type == MESSAGE_SURVEY;
}

/* Takes from the front of `in`. Whole messages are read where they lie, and only the others are gathered. */
static int take_bytes(struct link *link, struct reader *in, st_time now, struct error *error)
{
    struct buffer *inbox = &link->line.inbox;
    size_t whole = unit_size(in->at, in->left);
    if (inbox->size == 0 && whole <= in->left)
        return take_unit(link, get_bytes(in, whole), whole, now, error);

    link->line.inbox_since = inbox->size == 0 ? now : link->line.inbox_since;
    if (inbox->size > 0 && !is_padded(inbox->data[0])) /* no padding follows once frames flow */
        window_saw_arrival(link_window(link), now - link->line.inbox_since);
    size_t wanted = min_size(in->left, unit_size(inbox->data, inbox->size) - inbox->size);
    put_bytes(inbox, get_bytes(in, wanted), wanted);
    if (inbox->failed)
        return FAIL_NO_MEMORY(error);
    size_t size = inbox->size;
    if (size == unit_size(inbox->data, size))
        inbox->size = 0;
    return take_unit(link, inbox->data, size, now, error);
}

void wire_receive(struct link *link, const uint8_t *bytes, size_t size, st_time now)
{
    struct reader in = reader_of(bytes, size);
    struct error error;
    link->bytes_received += size;
    node_wake(link->node, now);
    while (in.left > 0 && link->state != LINK_CLOSING && !link->suspended)
        if (take_bytes(link, &in, now, &error))
            link_fail(link, &error);
}
