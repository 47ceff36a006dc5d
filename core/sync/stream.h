/* Paces a trainer's frames. A window alone suits a single update, which is to arrive as soon as it can. Steps
 * keep coming, so there a queue on the line only makes each of them older, and detail that the next step will
 * swamp only costs bytes and processor time. Flushes and joins are not paced. */
#ifndef CORE_SYNC_STREAM_H
#define CORE_SYNC_STREAM_H

#include "base/base.h"

/* More than this for an element in a step, on one link, trains no better. */
#define STREAM_MOST_BITS 1.0

struct forest;
struct link;

/* How this member's steps come. */
struct step_clock {
    uint64_t steps;
    st_time stepped_at, step_time;
};

/* All zeros is a link that has not been paced. */
struct stream {
    double rate; /* bytes a second at which no queue shows */
    st_time free_at;

    /* Of the round trip that is being watched: */
    st_time began_at, least_rtt;
    uint64_t acked;
    bool held_back;
};

/* Before each poll. */
void stream_note_time(struct forest *forest, st_time now);

/* Bytes a second; 0 for no limit. */
double stream_rate(const struct link *link);

/* When the link may send a frame. The second is for a frame that is waiting. */
st_time stream_opens_at(const struct link *link);
bool stream_admits(struct link *link, st_time now);

void stream_sent(struct link *link, size_t size, st_time now);

#endif
