#include "netsim/slow_start.h"

enum { INITIAL_SEGMENTS = 10 }; /* RFC 6928 */

struct ack {
    st_time at;
    size_t bytes;
};

struct slow_start slow_start_open(size_t segment, st_time timeout)
{
    return (struct slow_start){segment, INITIAL_SEGMENTS * segment, .timeout = timeout};
}

void slow_start_free(struct slow_start *start)
{
    buffer_free(&start->acks);
}

static const struct ack *next_ack(const struct slow_start *start)
{
    return (const struct ack *)(const void *)start->acks.data + start->first_ack;
}

/* A window grows only to twice what has been used of it. */
static void take_acks(struct slow_start *start, st_time now)
{
    for (; start->acked < start->sent && next_ack(start)->at <= now; start->first_ack++) {
        size_t bytes = next_ack(start)->bytes;
        start->acked += bytes;
        start->window = max_size(start->window, min_size(start->window + bytes, 2 * start->fullest));
    }
    if (start->first_ack > 0 && 2 * start->first_ack * sizeof(struct ack) >= start->acks.size) {
        buffer_drop_front(&start->acks, start->first_ack * sizeof(struct ack));
        start->first_ack = 0;
    }
}

/* It halves with each timeout that has passed (RFC 2861). */
static void restart_after_idling(struct slow_start *start, st_time now)
{
    st_time timeouts = (now - start->last_sent) / start->timeout;
    start->last_sent += timeouts * start->timeout;
    start->window = max_size(INITIAL_SEGMENTS * start->segment, start->window >> earlier(timeouts, 63));
}

size_t slow_start_admit(struct slow_start *start, size_t bytes, st_time now, st_time *retry)
{
    if (start->window == 0)
        return bytes;
    take_acks(start, now);
    if (start->acked == start->sent)
        restart_after_idling(start, now);
    size_t room = start->window - min_size(start->window, start->sent - start->acked);
    size_t admitted = bytes <= room ? bytes : room / start->segment * start->segment;
    if (admitted == 0)
        *retry = next_ack(start)->at;
    return admitted;
}

bool slow_start_sent(struct slow_start *start, size_t bytes, st_time now, st_time acked_at)
{
    if (start->window == 0 || bytes == 0)
        return true;
    put_bytes(&start->acks, &(struct ack){acked_at, bytes}, sizeof(struct ack));
    if (start->acks.failed)
        return false;
    start->sent += bytes;
    start->last_sent = now;
    if (start->sent - start->acked > start->fullest || start->acked >= start->fullest_until) {
        start->fullest = start->sent - start->acked;
        start->fullest_until = start->sent;
    }
    return true;
}
