#include "core/sync/window.h"

#include <math.h>

enum { FIRST_WINDOW = 8192, LEAST_WINDOW = 256, MOST_WINDOW = 1 << 27, SLOWDOWN = 6 };

/* A receiver that is busy or asleep for this long does not stall the link. */
#define SLACK (4 * MILLISECOND)

/* Stamps wrap round in 37 minutes. */
#define STAMP_UNIT ((st_time)1 << 17)
#define STAMP_MASK ((1U << 8 * STAMP_BYTES) - 1)

#define DRAIN_PERIOD (20 * SECOND)

/* Twice the product doubles the rate each round trip until a queue shows; a quarter more then keeps looking.
 * A line that has been busy for some round trips is known better, and what waits for it would only age. */
#define GROWING_GAIN 2
#define LOOKING_GAIN 1.25
#define SETTLED_GAIN 1.08
#define DRAINING_GAIN 0.75
enum { ROUNDS_TO_SETTLE = 8 };

enum { PACKET_BYTES = 1500 };

static st_time time_for(const struct window *window, double bytes)
{
    return window->rate > 0 ? from_seconds(fmin(bytes / window->rate, 60)) : 0;
}

/* Once settled, less is a sign of a queue, but a frame's own time on the line is none. */
static bool is_queueing(const struct window *window)
{
    st_time allowed = window->is_settled
                          ? window->least_rtt / 16 + time_for(window, (double)window->last_frame)
                          : window->least_rtt / 8;
    return window->own_rtt > window->least_rtt + allowed + SLACK / 2;
}

static double gain_of(const struct window *window)
{
    if (window->acked < window->drains_until)
        return DRAINING_GAIN;
    if (window->acked >= window->unacked_until && !is_queueing(window))
        return GROWING_GAIN;
    return window->is_settled ? SETTLED_GAIN : LOOKING_GAIN;
}

static st_time margin_of(const struct window *window)
{
    return SLACK + earlier(3 * window->jitter, window->least_rtt);
}

/* On a short path the queue is slight, and a pace would only lose the time for which a thread is kept
 * waiting. */
static bool may_settle(const struct window *window)
{
    return window->least_rtt > 4 * SLACK && !window->is_shaped;
}

static double window_size(const struct window *window)
{
    if (window->rate == 0)
        return FIRST_WINDOW;
    double size = window->rate * (gain_of(window) * to_seconds(window->least_rtt) +
                                  to_seconds(margin_of(window) + window->blocked));
    return clamp(size, LEAST_WINDOW, MOST_WINDOW);
}

/* A frame is acknowledged only when all of it has arrived, so one more is allowed than the size says, or a
 * packet of small ones. Once settled they are paced, or acknowledgements that come in a burst would release a
 * burst, which would hold up the peer's in turn. */
st_time window_opens_at(const struct window *window)
{
    /* Without a pace, what is spare stands in a queue. */
    size_t spare = max_size(window->last_frame, may_settle(window) ? PACKET_BYTES : PACKET_BYTES / 2);
    if ((double)(window->sent - window->acked) >= window_size(window) + (double)spare)
        return NEVER;
    return window->sent > window->acked ? later(0, window->free_at - margin_of(window) / 2) : 0;
}

bool window_admits(struct window *window, st_time now)
{
    if (now >= window_opens_at(window))
        return true;
    window->full_at = window->sent;
    return false;
}

bool window_has_slowed(struct window *window)
{
    bool slowed = window->rate * SLOWDOWN < window->peak_rate;
    if (slowed || window->rate > window->peak_rate)
        window->peak_rate = window->rate;
    return slowed;
}

static struct mark *mark_at(struct window *window, size_t index)
{
    return &window->marks[(window->first_mark + index) % WINDOW_MARKS];
}

void window_sent(struct window *window, size_t size, st_time now)
{
    if (window->sent == window->acked) {
        window->acked_at = window->delivered_at = window->drained_at = window->free_at = now;
        window->is_settled = false;
        window->unacked_until = window->sent + (uint64_t)(window->rate * to_seconds(window->least_rtt));
    }
    window->free_at = gain_of(window) <= SETTLED_GAIN
                          ? later(window->free_at, now) + time_for(window, (double)size / SETTLED_GAIN)
                          : now;
    window->sent += size;
    window->last_frame = size;

    size_t marks = window->mark_count;
    bool too_close = marks > 0 && (double)(window->sent - mark_at(window, marks - 1)->end) <
                                      window_size(window) * 2 / WINDOW_MARKS;
    if (marks < WINDOW_MARKS && !too_close)
        *mark_at(window, window->mark_count++) =
            (struct mark){window->sent, window->acked, now, window->delivered_at};
}

static void note_rtt(struct window *window, st_time rtt)
{
    st_time before = window->own_rtt;
    window->rtt = later(rtt, 1);
    if (window->least_rtt == 0)
        window->least_rtt = before = window->rtt;
    window->least_rtt = earlier(window->least_rtt, window->rtt);
    st_time drift = later(0, window->held_up - (window->rtt - window->least_rtt));
    window->least_return += (uint32_t)(drift / STAMP_UNIT);
    window->held_up -= drift;
    window->own_rtt = window->rtt - window->held_up;
    st_time packet = time_for(window, PACKET_BYTES); /* a wait for one is no jitter */
    st_time change = later(window->own_rtt - before, before - window->own_rtt);
    window->jitter += (later(0, change - packet) - window->jitter) / 8;
}

static bool has_collapsed(const struct window *window)
{
    return window->own_rtt >
           8 * (window->least_rtt + time_for(window, (double)window->last_frame)) + 200 * MILLISECOND;
}

/* A higher rate is believed at once. A lower one may only mean that there was little to send, so it counts
 * when frames had to wait, and then by about half in each round trip. Where the link has
 * collapsed, round trips are too long to wait for. */
static void note_rate(struct window *window, const struct mark *mark, size_t marks_acked)
{
    st_time span = later(window->delivered_at - mark->delivered_at, MICROSECOND);
    double rate = (double)(window->acked - mark->acked) / to_seconds(span);
    if (span < SLACK && window->rate > 0) /* it may be a burst that a shaper has let through */
        rate = fmin(rate, 2 * window->rate);
    bool held_back = window->full_at > mark->acked && is_queueing(window);
    bool swamped = window->own_rtt > 3 * window->least_rtt + 50 * MILLISECOND;
    if (rate > window->rate || has_collapsed(window))
        window->rate = rate;
    else if (held_back || swamped)
        window->rate +=
            (rate - window->rate) * (double)marks_acked / (double)(marks_acked + window->mark_count) / 2;
}

static void drain_now_and_then(struct window *window, st_time now)
{
    if (now < window->drained_at + DRAIN_PERIOD + 32 * window->rtt)
        return;
    window->drained_at = now;
    window->drains_until = window->sent + 1;
}

void window_acked(struct window *window, uint64_t acked, st_time now)
{
    window->acked = acked;
    window->acked_at = now;
    size_t count = 0;
    while (count < window->mark_count && mark_at(window, count)->end <= acked)
        count++;
    struct mark latest = *mark_at(window, count - (count > 0));
    if (count > 0)
        note_rtt(window, now - latest.sent_at);
    window->delivered_at = later(window->delivered_at, now - window->held_up);
    if (count == 0)
        return;
    window->first_mark += count;
    window->mark_count -= count;
    window->blocked = later(window->blocked * 3 / 4, earlier(window->held_up, window->least_rtt + 5 * SLACK));
    window->most_held_up =
        has_collapsed(window) ? 0 : later(window->held_up, window->most_held_up - window->most_held_up / 64);
    note_rate(window, &latest, count);
    window->is_settled = may_settle(window) &&
                         (window->is_settled || now >= window->drained_at + ROUNDS_TO_SETTLE * window->rtt);
    drain_now_and_then(window, now);
    if (is_queueing(window))
        window->unacked_until = window->sent;
}

void window_inherit(struct window *window, const struct window *from)
{
    *window = (struct window){.rate = from->rate,
                              .peak_rate = from->peak_rate,
                              .least_rtt = from->least_rtt,
                              .rtt = from->rtt,
                              .own_rtt = from->own_rtt,
                              .jitter = from->jitter};
}

void window_forget(struct window *window, uint64_t size)
{
    window->acked += size;
    window->mark_count = size > 0 ? 0 : window->mark_count;
}

uint32_t window_stamp(st_time time)
{
    return (uint32_t)(time / STAMP_UNIT) & STAMP_MASK;
}

void window_saw_stamp(struct window *window, uint32_t stamp, st_time now)
{
    uint32_t taken = window_stamp(now) - stamp, more = (taken - window->least_return) & STAMP_MASK;
    if (!window->has_stamp || more > STAMP_MASK / 2)
        window->least_return = taken, more = 0;
    window->has_stamp = true;
    window->held_up = more * STAMP_UNIT;
}

/* A line that has collapsed makes messages slow too, and is no place for more. So it takes an acknowledgement
 * that was held up to show that the way there is clear. */
void window_saw_arrival(struct window *window, st_time duration)
{
    window->blocked = later(earlier(duration, 2 * window->most_held_up + 10 * SLACK), window->blocked);
}

/* The least round trip creeps up towards these, so that it follows a route that has grown longer. */
void window_saw_idle_rtt(struct window *window, st_time rtt)
{
    note_rtt(window, rtt);
    window->least_rtt += earlier(window->rtt - window->least_rtt, window->least_rtt) / 16;
}
