#include "core/sync/uplink.h"

#include "core/engine.h"

/* Both are above 1, so that a line which is faster than it seems can show it. */
#define PACE_GAIN 1.25
#define FLIGHT_GAIN 2
enum { LEAST_FRAMES = 8 };

#define SLACK (4 * MILLISECOND)
#define LULL (200 * MILLISECOND)

/* A higher rate is believed at once, and a lower one slowly, and only if frames have had to wait. */
static void take_sample(struct uplink *uplink, st_time now)
{
    double rate =
        (double)(uplink->acked - uplink->mark_acked) / to_seconds(later(now - uplink->mark_at, MICROSECOND));
    if (rate > uplink->rate)
        uplink->rate = rate;
    else if (uplink->held_back)
        uplink->rate += (rate - uplink->rate) / 16;
    uplink->mark_end = 0;
    uplink->held_back = false;
}

void uplink_update(struct forest *forest, st_time now)
{
    struct uplink *uplink = &forest->uplink;
    st_time busy_links = 0;
    uplink->in_flight = 0;
    uplink->rtt = uplink->blocked = 0;
    EACH_MUX (mux, forest) {
        const struct window *window = &mux->window;
        if (mux->state != MUX_OPEN)
            continue;
        uplink->in_flight += window->sent - window->acked;
        uplink->rtt = later(uplink->rtt, window->least_rtt);
        uplink->rate = fmax(uplink->rate, window->rate);
        uplink->blocked += window->sent > window->acked ? window->blocked : 0;
        busy_links += window->sent > window->acked;
    }
    uplink->blocked /= later(1, busy_links);
    if (uplink->mark_end > 0 && uplink->sent >= uplink->mark_end + uplink->in_flight)
        take_sample(uplink, now);
}

static bool holds_less_than(const struct uplink *uplink, st_time time)
{
    return (double)uplink->in_flight < uplink->rate * to_seconds(time);
}

/* Where the line's rate is known for sure, the connections have equal shares of what keeps it busy, and a
 * frame more, with which acknowledgements can travel. On a slow line that is a number of frames, the same at
 * every member, or those that had measured more would crowd the others out. */
static bool has_room_on_full_line(const struct forest *forest, const struct window *window)
{
    double product = forest->capacity.rate *
                     (PACE_GAIN * to_seconds(forest->uplink.rtt) + to_seconds(SLACK + window->blocked));
    uint64_t own = window->sent - window->acked;
    return own * forest->neighbours <= LEAST_FRAMES * window->last_frame ||
           (double)forest->uplink.in_flight < product ||
           (double)own < product / (double)forest->neighbours + (double)window->last_frame;
}

bool uplink_takes_turns(const struct forest *forest)
{
    return forest->uplink.rate > 0 && forest->neighbours > 1;
}

/* What a frame costs beside its pieces, with TCP's and IP's headers; and about what a packet holds. */
enum { FRAME_OVERHEAD = 64, FRAME_LEAST_BYTES = 500, PACKET_BYTES = 1400 };

/* A frame's headers lengthen every pass over the table, and its size adds to its own age. The sum is least at
 * the geometric mean of a header and a pass. Beyond a packet there is little left to gain. */
double uplink_least_frame(double elements)
{
    return clamp(sqrt(FRAME_OVERHEAD * elements / 8), FRAME_LEAST_BYTES, PACKET_BYTES);
}

double uplink_share(const struct forest *forest)
{
    double rate = forest->capacity.is_limit ? forest->capacity.rate : forest->uplink.rate;
    return uplink_takes_turns(forest) ? rate / (double)forest->neighbours : INFINITY;
}

/* Else a connection that has to wait gets no more than its bandwidth-delay product, or one frame. */
st_time uplink_opens_at(const struct mux *mux)
{
    const struct forest *forest = mux->forest;
    const struct uplink *uplink = &forest->uplink;
    const struct window *window = &mux->window;
    st_time flight = FLIGHT_GAIN * uplink->rtt + SLACK;
    if (!uplink_takes_turns(forest))
        return 0;
    if (forest->capacity.is_limit)
        return has_room_on_full_line(forest, window) ? 0 : NEVER;
    if (holds_less_than(uplink, flight))
        return 0;
    bool has_its_share =
        (double)(window->sent - window->acked) > window->rate * to_seconds(window->least_rtt + SLACK);
    return has_its_share && !holds_less_than(uplink, flight + uplink->blocked) ? NEVER : uplink->free_at;
}

bool uplink_admits(const struct mux *mux, st_time now)
{
    bool admits = now >= uplink_opens_at(mux);
    mux->forest->uplink.held_back |= !admits;
    mux->forest->capacity.was_held_back |= !admits;
    return admits;
}

void uplink_note_work(struct uplink *uplink, st_time now)
{
    if (uplink->rate > 0)
        uplink->busy_until = now + LULL + from_seconds(fmin((double)uplink->in_flight / uplink->rate, 60));
}

void uplink_sent(struct uplink *uplink, size_t size, st_time now)
{
    uplink->sent += size;
    if (uplink->mark_end == 0) {
        uplink->mark_end = uplink->sent;
        uplink->mark_acked = uplink->acked;
        uplink->mark_at = uplink->in_flight > 0 ? uplink->acked_at : now;
    }
    uplink->in_flight += size;
    if (uplink->rate > 0)
        uplink->free_at = now + from_seconds((double)size / (PACE_GAIN * uplink->rate));
}

void uplink_acked(struct uplink *uplink, size_t size, st_time now)
{
    uplink->acked += size;
    uplink->acked_at = now;
}
