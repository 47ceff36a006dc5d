#include "netsim/events.h"

struct event {
    st_time time;
    uint64_t order;
    event_handler *fire;
    void *subject;
    size_t amount;
    struct timer *timer;
};

static bool before(const struct event *a, const struct event *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static struct event *heap_of(const struct events *events)
{
    return (struct event *)(void *)events->heap.data;
}

static void put(struct event *heap, size_t at, const struct event *event)
{
    heap[at] = *event;
    if (event->timer)
        event->timer->place = at + 1;
}

/* Fills the hole at `at`, after moving it up or down to where the event belongs. */
static void sift(struct events *events, size_t at, struct event event)
{
    struct event *heap = heap_of(events);
    size_t count = events->heap.size / sizeof event;
    for (; at > 0 && before(&event, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        put(heap, at, &heap[(at - 1) / 2]);
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && before(&heap[child + 1], &heap[child]);
        if (!before(&heap[child], &event))
            break;
        put(heap, at, &heap[child]);
    }
    put(heap, at, &event);
}

static void schedule(struct events *events, struct event event)
{
    event.time = later(event.time, events->now);
    event.order = events->scheduled++;
    if (event.timer && timer_is_set(event.timer)) {
        sift(events, event.timer->place - 1, event);
    } else if (buffer_reserve(&events->heap, sizeof event)) {
        events->heap.size += sizeof event;
        sift(events, events->heap.size / sizeof event - 1, event);
    }
}

static void take_out(struct events *events, size_t at)
{
    struct event *heap = heap_of(events);
    if (heap[at].timer)
        heap[at].timer->place = 0;
    events->heap.size -= sizeof *heap;
    size_t last = events->heap.size / sizeof *heap;
    if (at < last)
        sift(events, at, heap[last]);
}

void events_at(struct events *events, st_time time, event_handler *fire, void *subject, size_t amount)
{
    schedule(events, (struct event){.time = time, .fire = fire, .subject = subject, .amount = amount});
}

void timer_set(struct events *events, struct timer *timer, st_time time, event_handler *fire, void *subject)
{
    schedule(events, (struct event){.time = time, .fire = fire, .subject = subject, .timer = timer});
}

void timer_cancel(struct events *events, struct timer *timer)
{
    if (timer_is_set(timer))
        take_out(events, timer->place - 1);
}

st_time events_next(const struct events *events)
{
    return events->heap.size > 0 ? heap_of(events)->time : NEVER;
}

bool events_step(struct events *events, st_time limit)
{
    if (events->heap.size == 0 || heap_of(events)->time > limit)
        return false;
    struct event next = *heap_of(events);
    take_out(events, 0);
    events->now = next.time;
    next.fire(next.subject, next.amount);
    return true;
}
