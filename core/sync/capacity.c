#include "core/sync/capacity.h"

#include <math.h>

#include "core/engine.h"

/* A span lasts this long, and until what is in flight is a small part of it. */
#define LEAST_SPAN SECOND
enum { SPAN_ROUND_TRIPS = 8, SPAN_FLIGHTS = 12 };

/* A limit is forgotten once the line has carried this much more. */
#define OUTGROWN 1.25

/* A peer's line can hold a member back too, so only a deep and lasting fall is taken for its own. */
#define DEEP_FALL 3
#define LASTING_FALL (15 * SECOND)

/* A survey's padding grows until it takes several round trips. Others may be using the line, or the peer may
 * be the slow one, so there are a few. */
enum { SURVEYS = 3, FIRST_PADDING = 2048, PADDING_GROWTH = 4, TELLING_ROUND_TRIPS = 3 };
#define TELLING_TIME (50 * MILLISECOND)
#define SURVEY_PAUSE (400 * MILLISECOND)

static void note_rate(struct capacity *capacity, double rate, bool is_limit)
{
    if (rate > capacity->rate || (is_limit && rate > capacity->rate / 2))
        capacity->is_limit = is_limit || (capacity->is_limit && rate < capacity->rate * OUTGROWN);
    capacity->rate = fmax(capacity->rate, rate);
}

static void note_fall(struct capacity *capacity, double rate, st_time now)
{
    capacity->low_rate = capacity->low_since ? fmax(capacity->low_rate, rate) : rate;
    capacity->low_since = rate * DEEP_FALL > capacity->rate ? 0
                          : capacity->low_since             ? capacity->low_since
                                                            : now;
    if (capacity->low_since && now >= capacity->low_since + LASTING_FALL) {
        capacity->rate = capacity->low_rate;
        capacity->is_limit = true;
        capacity->low_since = 0;
    }
}

static void end_span(struct capacity *capacity, double rate, st_time now)
{
    bool is_full = capacity->was_held_back && !capacity->has_idled;
    note_rate(capacity, rate, is_full);
    if (is_full)
        note_fall(capacity, rate, now);
    else
        capacity->low_since = 0;
}

static void time_frames(struct forest *forest, st_time now)
{
    struct capacity *capacity = &forest->capacity;
    const struct uplink *uplink = &forest->uplink;
    st_time span = now - capacity->began_at;
    double delivered = (double)(uplink->sent - capacity->sent_before) - (double)uplink->in_flight;
    capacity->has_idled |= uplink->in_flight == 0 && delivered > 0;
    bool is_over = span >= later(LEAST_SPAN, SPAN_ROUND_TRIPS * uplink->rtt) &&
                   delivered >= SPAN_FLIGHTS * (double)uplink->in_flight;
    if (is_over && delivered > 0)
        end_span(capacity, delivered / to_seconds(span - uplink->rtt), now);
    if (is_over && capacity->down_rate > 0 && forest->bytes_received > capacity->received_before)
        capacity->down_rate =
            fmax(capacity->down_rate,
                 (double)(forest->bytes_received - capacity->received_before) / to_seconds(span));
    if (is_over || uplink->sent == capacity->sent_before) {
        capacity->received_before = forest->bytes_received;
        capacity->began_at = now;
        capacity->sent_before = uplink->sent;
        capacity->has_idled = capacity->was_held_back = false;
    }
}

static bool seems_slow_down(const struct capacity *capacity)
{
    return capacity->down_rate * DEEP_FALL < capacity->rate;
}

double capacity_to_relay(const struct capacity *capacity)
{
    return seems_slow_down(capacity) && capacity->two_way_surveys >= SURVEYS ? capacity->down_rate
                                                                             : capacity->rate;
}

bool capacity_is_surveyed(const struct capacity *capacity)
{
    return capacity->surveys >= SURVEYS &&
           (capacity->two_way_surveys >= SURVEYS || !seems_slow_down(capacity));
}

static bool is_to_survey(const struct forest *forest)
{
    return !capacity_is_surveyed(&forest->capacity) && forest->neighbours > 0 &&
           steer_may_move(forest->shards[0].node) && forest->shards[0].node->counters.members > 2 &&
           forest_is_member(forest);
}

static bool can_be_surveyed(const struct mux *mux)
{
    return mux->state == MUX_OPEN && mux_is_live(mux) && mux->window.least_rtt > 0 && !mux->ping.link &&
           !mux->ping.due;
}

/* Each survey takes another connection, if there is one. */
static void start_ping(struct forest *forest)
{
    struct capacity *capacity = &forest->capacity;
    struct mux *chosen = NULL;
    EACH_MUX (mux, forest) {
        if (mux->ping.is_survey && mux->state == MUX_OPEN && mux_is_live(mux))
            return;
        if (can_be_surveyed(mux) && (!chosen || mux->ping.surveys < chosen->ping.surveys))
            chosen = mux;
    }
    if (!chosen)
        return;
    capacity->padding = max_size(capacity->padding, FIRST_PADDING);
    capacity->sent_before_survey = forest->uplink.sent;
    capacity->received_before_survey = forest->bytes_received;
    chosen->ping.padding = capacity->padding;
    chosen->ping.is_survey = chosen->ping.due = true;
    chosen->ping.is_two_way = capacity->surveys == 0 || seems_slow_down(capacity);
    EACH_CHANNEL (link, chosen)
        link->node->again = true;
}

void capacity_update(struct forest *forest, st_time now)
{
    time_frames(forest, now);
    if (now < capacity_deadline(forest))
        return;
    forest->capacity.survey_at = now + SURVEY_PAUSE;
    start_ping(forest);
}

st_time capacity_deadline(const struct forest *forest)
{
    return is_to_survey(forest) ? forest->capacity.survey_at : NEVER;
}

/* A line that takes a good part of the table at once is fast enough. */
static size_t most_padding(const struct forest *forest)
{
    double elements = (double)forest->layout.elements * forest->stands_for;
    return (size_t)fmin(PING_MOST_PADDING, fmax(elements / 16, fmin(elements / 4, 1 << 18)));
}

/* Whatever else has come meanwhile counts as if it had come with the pong, so this errs high. */
static void note_pong(struct forest *forest, st_time taken)
{
    struct capacity *capacity = &forest->capacity;
    uint64_t bytes =
        forest->bytes_received - min_size(forest->bytes_received, capacity->received_before_survey);
    capacity->down_rate = fmax(capacity->down_rate, (double)max_size(bytes, capacity->padding) /
                                                        to_seconds(later(taken, MILLISECOND)));
}

void capacity_note_survey(struct mux *mux, st_time there_and_back, st_time now)
{
    struct forest *forest = mux->forest;
    struct capacity *capacity = &forest->capacity;
    st_time rtt = mux->window.least_rtt, telling = later(TELLING_TIME, TELLING_ROUND_TRIPS * rtt);
    st_time back = earlier(mux->window.held_up, there_and_back), taken = there_and_back - back;
    if (mux->ping.is_two_way)
        note_pong(forest, back);
    double frames = fmax(0, (double)(forest->uplink.sent - capacity->sent_before_survey) -
                                (double)forest->uplink.in_flight);
    bool tells = taken >= telling;
    note_rate(capacity,
              ((double)capacity->padding + frames) /
                  to_seconds(later(taken - (tells ? rtt : 0), MILLISECOND)),
              tells);
    size_t most = most_padding(forest);
    bool is_enough = tells || back >= 4 * telling;
    if (!is_enough && capacity->padding < most) {
        capacity->padding = min_size(most, capacity->padding * PADDING_GROWTH);
        capacity->survey_at = now;
        return;
    }
    capacity->surveys = is_enough ? capacity->surveys + 1 : SURVEYS;
    capacity->two_way_surveys += mux->ping.is_two_way;
    capacity->is_limit &= tells;
    capacity->survey_at =
        now + SURVEY_PAUSE + (st_time)random_below(&forest->shards[0].node->random, (size_t)(4 * telling));
    mux->ping.surveys++;
}
