/* ping and pong: the heartbeat of an idle connection, and the first measure of a new one. survey: a ping
 * whose pong is padded too.
 *
 * A pong says when its ping arrived. A padded ping arrives later than a bare one by the time that the padding
 * takes, whatever the offset between the clocks; so the first update already finds a window that fits. */
#include <math.h>

#include "core/messages/messages.h"

/* The second is no larger than this, so that it fits in TCP's first window. */
enum { FIRST_PADDING = 2048, SECOND_PADDING = 12288, MOST_PADDING = 1 << 20, PADDING_GROWTH = 8 };

/* A link too slow for a second probe in this time does without. */
#define SECOND_PROBE_SECONDS 0.1

st_time ping_deadline(const struct link *link)
{
    const struct mux *mux = link->line.mux;
    if (mux->ping.link)
        return NEVER;
    return mux->ping.due ? 0 : mux->last_sent_at + HEARTBEAT;
}

bool ping_send(struct link *link, st_time now)
{
    struct ping *ping = &link->line.mux->ping;
    if (now < ping_deadline(link))
        return false;
    wire_send_padded(link, ping->is_two_way ? MESSAGE_SURVEY : MESSAGE_PING, ping->padding);
    ping->link = link;
    ping->sent_at = now;
    ping->alone = link_window(link)->sent == link_window(link)->acked;
    ping->due = false;
    return true;
}

static void send_pong(struct link *link, size_t padding, st_time now)
{
    size_t start = wire_begin(link, MESSAGE_PONG);
    put_u64(&link->outbox, (uint64_t)now);
    wire_pad(link, padding);
    wire_end(link, start);
}

int ping_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)body, (void)error;
    send_pong(link, 0, now);
    return ST_OK;
}

int survey_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)error;
    send_pong(link, body->left, now);
    return ST_OK;
}

/* A shaper's token bucket lets the first bytes through at once, so the first probe may seem much too fast.
 * What the second takes longer is free of that, and it can lower the rate too. Any later one may have waited
 * for TCP's window instead of the line. A delay too short to tell from jitter gives only a lower bound. */
static void note_probe(struct link *link, st_time delay, st_time telling)
{
    struct ping *ping = &link->line.mux->ping;
    bool second = ping->padding > FIRST_PADDING && ping->padding <= SECOND_PADDING && ping->alone;
    st_time taken = delay - ping->first_delay;
    double rate = (double)ping->padding / to_seconds(later(delay, telling));
    if (second)
        rate = fmin(rate, (double)(ping->padding - FIRST_PADDING) / to_seconds(later(taken, telling)));
    link_window(link)->rate = second && taken >= telling ? rate : fmax(link_window(link)->rate, rate);
    if (ping->padding == FIRST_PADDING)
        ping->first_delay = later(0, delay);
}

/* 0 if enough is known. A lower bound is worth raising while the round trip is long and the table is large.
 */
static size_t next_padding(const struct link *link, bool told)
{
    size_t padding = link->line.mux->ping.padding;
    if (padding >= link->node->forest->layout.elements / 4 || link->node->forest->pacer.rate > 0)
        return 0;
    if (!told && link_window(link)->least_rtt < 2 * MILLISECOND)
        return 0;
    if (padding > FIRST_PADDING)
        return told || padding * PADDING_GROWTH > MOST_PADDING ? 0 : padding * PADDING_GROWTH;
    if (!told)
        return SECOND_PADDING;
    return link_window(link)->rate * SECOND_PROBE_SECONDS >= 2 * FIRST_PADDING ? 2 * FIRST_PADDING : 0;
}

static size_t take_probe(struct link *link, st_time delay)
{
    st_time telling = later(MILLISECOND, link_window(link)->least_rtt / 16);
    note_probe(link, delay, telling);
    return next_padding(link, delay >= telling);
}

int pong_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    struct ping *ping = &link->line.mux->ping;
    uint64_t arrival = get_u64(body), one_way = arrival - (uint64_t)ping->sent_at;
    get_bytes(body, ping->is_two_way ? body->left : 0);
    if (wire_done(body, error))
        return error_code(error);
    if (ping->link != link)
        return FAIL(error, ST_EPROTOCOL, "no ping is waiting");

    window_saw_stamp(link_window(link), window_stamp((st_time)(arrival & INT64_MAX)), now);
    bool again =
        !ping->is_survey && ping->padding > 0 && now - ping->sent_at < link_window(link)->least_rtt / 2;
    if (ping->is_survey) {
        capacity_note_survey(link->line.mux, now - ping->sent_at, now);
        ping->padding = 0;
        ping->is_survey = ping->is_two_way = false;
    } else if (again) { /* the bare ping was held up, so nothing can be measured against it */
        window_saw_idle_rtt(link_window(link), now - ping->sent_at);
        ping->padding = 0;
        ping->probed = false;
    } else if (ping->padding > 0) {
        ping->padding = take_probe(link, (st_time)(one_way - ping->one_way));
    } else if (ping->alone) {
        window_saw_idle_rtt(link_window(link), now - ping->sent_at);
        ping->one_way = one_way;
        ping->padding =
            !ping->probed && link->node->forest->layout.elements > FIRST_PADDING / 4 ? FIRST_PADDING : 0;
        ping->probed = true;
    }
    ping->due = again || ping->padding > 0;
    ping->link = NULL;
    return ST_OK;
}
