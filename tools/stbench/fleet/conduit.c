#include "tools/stbench/fleet/conduit.h"

#include <fcntl.h>
#include <unistd.h>

#include "backends/clock.h"

enum { READ_BYTES = 1 << 16 };

struct header {
    uint64_t size;
    uint32_t kind, lane;
};

void conduit_init(struct conduit *conduit, int in, int out)
{
    *conduit = (struct conduit){.in = in, .out = out, .heard_at = clock_now()};
    fcntl(in, F_SETFL, fcntl(in, F_GETFL) | O_NONBLOCK);
    fcntl(out, F_SETFL, fcntl(out, F_GETFL) | O_NONBLOCK);
}

void conduit_close(struct conduit *conduit)
{
    if (conduit->in >= 0)
        close(conduit->in);
    if (conduit->out != conduit->in)
        close(conduit->out);
    tls_free(conduit->tls);
    buffer_free(&conduit->received);
    buffer_free(&conduit->unsent);
    struct error failure = conduit->failure;
    *conduit = (struct conduit){.in = -1, .out = -1, .failure = failure};
    if (!failure.code)
        error_set(&conduit->failure, ST_ENETWORK, "the connection is closed");
}

void conduit_move(struct conduit *to, struct conduit *from)
{
    *to = *from;
    *from = (struct conduit){.in = -1, .out = -1};
    if (to->tls)
        tls_redirect(to->tls, to);
}

static void queue(void *conduit, const uint8_t *bytes, size_t size)
{
    put_bytes(&((struct conduit *)conduit)->unsent, bytes, size);
}

static void deliver(void *conduit, const uint8_t *bytes, size_t size)
{
    put_bytes(&((struct conduit *)conduit)->received, bytes, size);
}

static void note_proof(void *conduit)
{
    ((struct conduit *)conduit)->proved = true;
}

/* A write that fails is not the conduit's failure: the other end's last words may still be there to read. */
static void write_some(struct conduit *conduit)
{
    while (conduit_backlog(conduit) > 0) {
        ssize_t written = write(conduit->out, conduit->unsent.data + conduit->sent, conduit_backlog(conduit));
        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        conduit->sent += written < 0 ? conduit_backlog(conduit) : (size_t)written;
    }
    conduit->unsent.size = conduit->sent = 0;
}

void conduit_secure(struct conduit *conduit, struct tls_key *key, bool dialled)
{
    conduit->tls = tls_new(key, dialled, (struct tls_sink){conduit, queue, note_proof, deliver});
    if (!conduit->tls)
        error_set(&conduit->failure, ST_ENOMEM, "out of memory");
    else if (dialled)
        tls_feed(conduit->tls, NULL, 0, &conduit->failure);
}

static void put(struct conduit *conduit, const void *bytes, size_t size)
{
    if (size == 0 || conduit->failure.code)
        return;
    if (conduit->tls)
        tls_write(conduit->tls, bytes, size, &conduit->failure);
    else
        queue(conduit, bytes, size);
}

void conduit_send(struct conduit *conduit, unsigned kind, size_t lane, const struct buffer *body)
{
    struct header header = {body ? body->size : 0, kind, (uint32_t)lane};
    put(conduit, &header, sizeof header);
    put(conduit, body ? body->data : NULL, header.size);
    if (conduit->unsent.failed || (body && body->failed))
        error_set(&conduit->failure, ST_ENOMEM, "out of memory");
    else
        write_some(conduit);
}

bool conduit_take(struct conduit *conduit, struct message *message)
{
    struct header header;
    size_t left = conduit->received.size - conduit->taken;
    if (left < sizeof header)
        return false;
    const uint8_t *at = conduit->received.data + conduit->taken;
    memcpy(&header, at, sizeof header);
    if (left - sizeof header < header.size)
        return false;
    *message = (struct message){header.kind, header.lane, reader_of(at + sizeof header, header.size)};
    conduit->taken += sizeof header + header.size;
    return true;
}

static void read_some(struct conduit *conduit)
{
    uint8_t bytes[READ_BYTES];
    ssize_t size = read(conduit->in, bytes, sizeof bytes);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        error_set(&conduit->failure, ST_ENETWORK, "%s", size ? strerror(errno) : "the connection has ended");
        return;
    }
    conduit->heard_at = clock_now();
    if (conduit->taken > 0)
        buffer_drop_front(&conduit->received, conduit->taken);
    conduit->taken = 0;
    if (conduit->tls)
        tls_feed(conduit->tls, bytes, (size_t)size, &conduit->failure);
    else
        deliver(conduit, bytes, (size_t)size);
    if (conduit->received.failed)
        error_set(&conduit->failure, ST_ENOMEM, "out of memory");
}

void conduit_watch(const struct conduit *conduit, struct pollfd watched[2])
{
    bool open = conduit->failure.code == ST_OK;
    watched[0] = (struct pollfd){open ? conduit->in : -1, POLLIN, 0};
    watched[1] = (struct pollfd){open && conduit_backlog(conduit) > 0 ? conduit->out : -1, POLLOUT, 0};
}

void conduit_serve(struct conduit *conduit, const struct pollfd watched[2])
{
    if (watched[0].revents)
        read_some(conduit);
    if (watched[0].revents || watched[1].revents)
        write_some(conduit);
}

void poll_until(struct pollfd *watched, size_t count, st_time deadline)
{
    st_time wait = later(0, deadline - clock_now());
    ppoll(watched, count, deadline == NEVER ? NULL : &(struct timespec){wait / SECOND, wait % SECOND}, NULL);
}

void conduit_turn(struct conduit *conduit, st_time deadline)
{
    struct pollfd watched[2];
    conduit_watch(conduit, watched);
    poll_until(watched, 2, conduit->failure.code ? 0 : deadline);
    conduit_serve(conduit, watched);
}

static int turn_unless_over(struct conduit *conduit, st_time deadline, bool *late, struct error *error)
{
    if (conduit->failure.code) {
        *error = conduit->failure;
        return error_code(error);
    }
    if (*late)
        return FAIL(error, ST_ETIMEDOUT, "there is no answer");
    conduit_turn(conduit, deadline);
    *late = clock_now() >= deadline;
    return ST_OK;
}

int conduit_await(struct conduit *conduit, struct message *message, st_time deadline, struct error *error)
{
    for (bool late = false; !conduit_take(conduit, message);)
        if (turn_unless_over(conduit, deadline, &late, error))
            return error_code(error);
    return ST_OK;
}

int conduit_flush(struct conduit *conduit, st_time deadline, struct error *error)
{
    for (bool late = false; conduit_backlog(conduit) > 0;)
        if (turn_unless_over(conduit, deadline, &late, error))
            return error_code(error);
    return ST_OK;
}
