/* Events in virtual time. Those at the same time fire in the order in which they were scheduled. */
#ifndef NETSIM_EVENTS_H
#define NETSIM_EVENTS_H

#include "base/bytes.h"

typedef void event_handler(void *subject, size_t amount);

/* All zeros is an empty queue at time 0. */
struct events {
    st_time now;
    uint64_t scheduled;
    struct buffer heap; /* `failed` once an event has been lost for want of memory */
};

/* An event that can be moved or called off. All zeros is one that is not set. It must stay where it is while
 * it is set. */
struct timer {
    size_t place; /* in the heap, from 1 */
};

void events_at(struct events *events, st_time time, event_handler *fire, void *subject, size_t amount);

/* Replaces whatever the timer was set to. It is no longer set once it fires. */
void timer_set(struct events *events, struct timer *timer, st_time time, event_handler *fire, void *subject);
void timer_cancel(struct events *events, struct timer *timer);

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->place > 0;
}

/* When the next event is due; NEVER if there is none. */
st_time events_next(const struct events *events);

/* Fires the next event if it is due by `limit`, and says whether there was one. */
bool events_step(struct events *events, st_time limit);

#endif
