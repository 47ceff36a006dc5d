/* The acknowledgement window: keeps little more than a connection's bandwidth-delay product in flight, so
 * that updates wait in `owed`, where they merge, and not in a socket buffer, where they go stale. */
#ifndef CORE_SYNC_WINDOW_H
#define CORE_SYNC_WINDOW_H

#include "base/base.h"

enum { WINDOW_MARKS = 32, STAMP_BYTES = 3 };

/* A frame that is being timed. */
struct mark {
    uint64_t end;   /* `sent`, this frame included */
    uint64_t acked; /* `acked`, when it was sent */
    st_time sent_at, delivered_at;
};

/* All zeros is a connection about which nothing is known. Counts are bytes of frames. */
struct window {
    uint64_t sent, acked;
    uint64_t full_at; /* `sent`, when the window last held a frame back */
    uint64_t
        unacked_until; /* what has to be acknowledged without a queue showing, before the window doubles */
    size_t last_frame;
    bool is_shaped;  /* a bitrate paces it already */
    bool is_settled; /* it has not been idle for some round trips */
    st_time acked_at;
    st_time delivered_at; /* the same, had the acknowledgement not been held up */
    st_time free_at;      /* when the line will be done with the last frame */

    double rate;      /* bytes a second; 0 until measured */
    double peak_rate; /* since window_has_slowed last said so */
    st_time least_rtt, rtt, jitter;

    /* The latest, less what its acknowledgement was held up. Only this tells of a queue: else of two ends
     * that both send, the one with the longer queue would starve the other. */
    st_time own_rtt;
    st_time blocked; /* how long an acknowledgement may be stuck behind one of the peer's own frames */

    /* The way back: */
    bool has_stamp;
    uint32_t least_return; /* between a stamp and its arrival, which takes in the clocks' offset */
    st_time held_up;       /* how much longer the latest took */
    st_time most_held_up;  /* lately */

    /* Clocks drift, which shows only while this end has no queue. So it lets that drain now and then. */
    st_time drained_at;
    uint64_t drains_until; /* that much is acknowledged */

    struct mark marks[WINDOW_MARKS];
    size_t first_mark, mark_count;
};

/* When it has room for another frame; NEVER for after an acknowledgement. */
st_time window_opens_at(const struct window *window);

/* The same, with a frame to send: a refusal is evidence that the link, not the sender, sets the pace. */
bool window_admits(struct window *window, st_time now);

/* Whether the rate has fallen by more than sharing a line explains. It says so once for each fall. */
bool window_has_slowed(struct window *window);

void window_sent(struct window *window, size_t size, st_time now);

/* `acked` lies between window->acked and window->sent. */
void window_acked(struct window *window, uint64_t acked, st_time now);

/* Takes over the rate and the round trip. */
void window_inherit(struct window *window, const struct window *from);

/* That many of the bytes in flight will never be acknowledged. */
void window_forget(struct window *window, uint64_t size);

/* One of the peer's messages has so far taken this long to arrive. */
void window_saw_arrival(struct window *window, st_time duration);

/* A member's clock, as its acknowledgements tell it. They so show whether a round trip is long because of
 * this end's frames or the peer's. */
uint32_t window_stamp(st_time time);
void window_saw_stamp(struct window *window, uint32_t stamp, st_time now);

/* A round trip that no frame of this end was ahead of. */
void window_saw_idle_rtt(struct window *window, st_time rtt);

#endif
