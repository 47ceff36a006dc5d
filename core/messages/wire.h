/* The byte stream of a link: messages, each a type, a 24-bit length and a body.
 * docs/internals/wire.md describes every one. */
#ifndef CORE_MESSAGES_WIRE_H
#define CORE_MESSAGES_WIRE_H

#include "core/engine.h"

enum {
    WIRE_VERSION = 2,
    WIRE_PREAMBLE = 8,
    WIRE_HEADER = 4,
    WIRE_CHECKSUM = 4,
    WIRE_MAX_BODY = (1 << 24) - 1
};

/* On the wire: never renumber one. */
enum message {
    MESSAGE_HELLO = 1,
    MESSAGE_WELCOME,
    MESSAGE_REFUSE,
    MESSAGE_BYE,
    MESSAGE_SUMS,
    MESSAGE_EXACT,
    MESSAGE_ADOPT,
    MESSAGE_FRAME,
    MESSAGE_ACK,
    MESSAGE_MEMBERS,
    MESSAGE_FLUSH,
    MESSAGE_FLUSHED,
    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_JOIN,
    MESSAGE_RESUME,
    MESSAGE_RESUMED,
    MESSAGE_PASS,
    MESSAGE_ECHO,
    MESSAGE_ECHOED,
    MESSAGE_PEERS,
    MESSAGE_NEAR,
    MESSAGE_SERVED,
    MESSAGE_PLACE,
    MESSAGE_TICK,
    MESSAGE_HURRY,
    MESSAGE_LOSS,
    MESSAGE_EVICT,
    MESSAGE_ASK,
    MESSAGE_RECEIPT,
    MESSAGE_BEQUEST,
    MESSAGE_ANCHOR,
    MESSAGE_LEAVE,
    MESSAGE_DESCRIBE,
    MESSAGE_REPORT,
    MESSAGE_SLOWED,
    MESSAGE_AGE,
    MESSAGE_MODEL,
    MESSAGE_MISS,
    MESSAGE_DISBAND,
    MESSAGE_STEPS,
    MESSAGE_REPLACED,
    MESSAGE_CLAIM,
    MESSAGE_SEEK,
    MESSAGE_GONE,
    MESSAGE_ROSTER,
    MESSAGE_DEAL,
    MESSAGE_SURVEY,
};

/* Whether messages of this type are acknowledged, and sent again when a link resumes; and whether they also
 * carry elements, and so count in the window. */
bool wire_is_lasting(uint8_t type);
bool wire_is_frame(uint8_t type);

static inline size_t wire_message_size(const uint8_t *header)
{
    return WIRE_HEADER + (load_u32(header) >> 8);
}

/* What a connection begins with. The check takes any start of it. */
extern const uint8_t wire_preamble[WIRE_PREAMBLE];
int wire_check_preamble(const uint8_t *bytes, size_t size, struct error *error);

/* Takes the next bytes of the link's stream. */
void wire_receive(struct link *link, const uint8_t *bytes, size_t size, st_time now);

/* Starts a message in the outbox. Put its body there, then pass the result to wire_end. */
size_t wire_begin(struct link *link, enum message type);
void wire_end(struct link *link, size_t start);

void wire_pad(struct link *link, size_t zeros);

/* Whole messages, with no body, with one varint, and with so many zeros. */
void wire_send_empty(struct link *link, enum message type);
void wire_send_number(struct link *link, enum message type, uint64_t number);
void wire_send_padded(struct link *link, enum message type, size_t zeros);

/* Sends a message to every neighbour but `source`, which may be NULL. Its body is that many varints. */
void wire_spread(struct node *node, const struct link *source, enum message type, const uint64_t *numbers,
                 size_t count);

/* Ends a message that carries elements: adds a checksum, and counts it in the window. Returns its size. */
size_t wire_end_frame(struct link *link, size_t start, st_time now);

/* The counterpart: takes the checksum off the body, verifies it, and counts the message as received. */
int wire_open_frame(struct link *link, struct reader *body, struct error *error);

int wire_get_chunk(const struct link *link, struct reader *body, size_t *chunk, struct error *error);

/* For the end of a handler: fails unless the body was read exactly. */
int wire_done(const struct reader *body, struct error *error);

#endif
