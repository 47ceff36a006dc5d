/* TCP's congestion window while nothing is lost, as Linux keeps it. It starts at ten segments, grows by each
 * byte that is acknowledged, and shrinks again in idleness. */
#ifndef NETSIM_SLOW_START_H
#define NETSIM_SLOW_START_H

#include "base/bytes.h"

/* All zeros is a window without limit. Counts are bytes. */
struct slow_start {
    size_t segment, window;
    st_time timeout, last_sent;
    uint64_t sent, acked;
    uint64_t fullest, fullest_until; /* the most that was in flight, remembered until this much is acked */

    struct buffer acks; /* those to come */
    size_t first_ack;
};

struct slow_start slow_start_open(size_t segment, st_time timeout);
void slow_start_free(struct slow_start *start);

/* How many of the bytes may leave now. If none, *retry is when to ask again. */
size_t slow_start_admit(struct slow_start *start, size_t bytes, st_time now, st_time *retry);

/* False if memory ran out. */
bool slow_start_sent(struct slow_start *start, size_t bytes, st_time now, st_time acked_at);

#endif
