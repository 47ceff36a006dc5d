/* Messages between two stbench processes, over a socket or a pair of pipes. */
#ifndef STBENCH_FLEET_CONDUIT_H
#define STBENCH_FLEET_CONDUIT_H

#include <poll.h>

#include "backends/tls.h"
#include "base/bytes.h"

struct message {
    unsigned kind;
    size_t lane;        /* which of a host's tasks it is to or from */
    struct reader body; /* valid until the conduit is next used */
};

struct conduit {
    int in, out;
    struct tls *tls; /* NULL: in the clear */
    bool proved;     /* the other end has the key */
    struct buffer received, unsent;
    size_t taken, sent; /* of those two */
    st_time heard_at;
    struct error failure; /* sticks; what arrived before it can still be taken */
};

/* It owns the descriptors, which may be the same. */
void conduit_init(struct conduit *conduit, int in, int out);
void conduit_close(struct conduit *conduit);
void conduit_move(struct conduit *to, struct conduit *from); /* which is then closed */

/* Nothing may be sent until `proved`. */
void conduit_secure(struct conduit *conduit, struct tls_key *key, bool dialled);

/* These never block. `body` may be NULL. */
void conduit_send(struct conduit *conduit, unsigned kind, size_t lane, const struct buffer *body);
bool conduit_take(struct conduit *conduit, struct message *message);

static inline size_t conduit_backlog(const struct conduit *conduit)
{
    return conduit->unsent.size - conduit->sent;
}

/* For a caller with a poll of its own: what to wait for, and then the reading and writing that it allows. */
void conduit_watch(const struct conduit *conduit, struct pollfd watched[2]);
void conduit_serve(struct conduit *conduit, const struct pollfd watched[2]);

/* As poll, to the nanosecond. A signal ends the wait. */
void poll_until(struct pollfd *watched, size_t count, st_time deadline);

/* One turn of such a poll. */
void conduit_turn(struct conduit *conduit, st_time deadline);

/* Fails with ST_ETIMEDOUT at the deadline, or with the conduit's failure. */
int conduit_await(struct conduit *conduit, struct message *message, st_time deadline, struct error *error);
int conduit_flush(struct conduit *conduit, st_time deadline, struct error *error);

#endif
