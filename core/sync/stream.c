#include "core/sync/stream.h"

#include <math.h>

#include "core/engine.h"

/* A tiny table is mostly headers. */
enum { LEAST_BYTES_A_STEP = 4096 };

/* A round trip of fewer steps or frames than this holds no queue to speak of. */
enum { STEPS_TO_PACE = 6, FRAMES_TO_PACE = 8 };

#define PROBING_GAIN 1.125
#define SLACK (4 * MILLISECOND)

void stream_note_time(struct forest *forest, st_time now)
{
    struct step_clock *step_clock = &forest->step_clock;
    if (forest->steps == step_clock->steps)
        return;
    if (step_clock->steps > 0 && forest->steps > step_clock->steps) {
        st_time taken = (now - step_clock->stepped_at) / (st_time)(forest->steps - step_clock->steps);
        st_time usual =
            earlier(step_clock->step_time, 2 * taken); /* the first may have been a long warm-up */
        step_clock->step_time = usual > 0 ? usual + (earlier(taken, 4 * usual) - usual) / 8 : taken;
    }
    step_clock->steps = forest->steps;
    step_clock->stepped_at = now;
}

static st_time paced_until(const struct link *link)
{
    const struct forest *forest = link->node->forest;
    bool is_paced = forest->step_clock.steps > 0 && forest->stage == STAGE_TRAINING &&
                    link->state == LINK_LIVE && !flush_is_draining(&link->flush) &&
                    !leave_has_begun(&link->node->leave);
    return is_paced ? forest->step_clock.stepped_at + 4 * forest->step_clock.step_time + SECOND : 0;
}

static double enough_rate(const struct link *link)
{
    st_time step_time = link->node->forest->step_clock.step_time;
    size_t elements = mux_live_elements(link->line.mux);
    double bytes =
        fmax(LEAST_BYTES_A_STEP / link->node->forest->stands_for, STREAM_MOST_BITS * (double)elements / 8);
    return step_time > 0 ? bytes / to_seconds(step_time) : INFINITY;
}

/* Each link was measured with the line to itself. */
static double fair_rate(const struct link *link)
{
    const struct node *node = link->node;
    size_t at_the_peer =
        min_size(node->counters.members - 1, (options_fanout(node->options) + 1) * node->forest->count);
    return link_window(link)->rate / (double)max_size(1, max_size(node->forest->neighbours, at_the_peer));
}

static bool is_long(const struct link *link)
{
    const struct window *window = link_window(link);
    return window->least_rtt > STEPS_TO_PACE * link->node->forest->step_clock.step_time &&
           window->rate * to_seconds(window->least_rtt) > FRAMES_TO_PACE * (double)window->last_frame;
}

double stream_rate(const struct link *link)
{
    if (link->node->now >= paced_until(link))
        return 0;
    double line = !is_long(link)                    ? INFINITY
                  : link->line.mux->stream.rate > 0 ? link->line.mux->stream.rate
                                                    : fair_rate(link);
    double rate = fmin(line, enough_rate(link));
    return isfinite(rate) ? rate : 0;
}

st_time stream_opens_at(const struct link *link)
{
    return earlier(link->line.mux->stream.free_at, paced_until(link));
}

bool stream_admits(struct link *link, st_time now)
{
    bool admits = now >= stream_opens_at(link);
    link->line.mux->stream.held_back |= !admits;
    return admits;
}

/* A queue that has stood for a whole round trip is drained in the next two. It may be someone else's, so the
 * rate has a floor. */
static void adapt(struct link *link, st_time now)
{
    const struct window *window = link_window(link);
    struct stream *stream = &link->line.mux->stream;
    double span = to_seconds(now - stream->began_at),
           delivered = (double)(window->acked - stream->acked) / span;
    st_time allowed = window->least_rtt / 16 + window->jitter + window->blocked + SLACK +
                      from_seconds(2 * (double)window->last_frame / stream->rate);
    double queue = to_seconds(stream->least_rtt - window->least_rtt - allowed);
    if (queue > 0)
        stream->rate = fmin(stream->rate, delivered) * fmax(0.5, 1 - queue / (2 * span));
    else if (stream->held_back)
        stream->rate *= PROBING_GAIN;
    stream->rate = clamp(stream->rate, fair_rate(link) / 2, 2 * window->rate);
}

void stream_sent(struct link *link, size_t size, st_time now)
{
    const struct window *window = link_window(link);
    struct stream *stream = &link->line.mux->stream;
    double rate = stream_rate(link);
    if (rate == 0)
        return;
    stream->free_at = later(stream->free_at, now - SLACK) + from_seconds((double)size / rate);
    stream->least_rtt = earlier(stream->least_rtt, window->rtt);
    if (stream->rate > 0 && now < stream->began_at + later(window->rtt, SLACK))
        return;
    if (stream->rate > 0 && is_long(link))
        adapt(link, now);
    *stream = (struct stream){!is_long(link)     ? 0
                              : stream->rate > 0 ? stream->rate
                                                 : fair_rate(link),
                              stream->free_at, now, NEVER, .acked = window->acked};
}
