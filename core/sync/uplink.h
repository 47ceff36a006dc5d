/* Has a member's trees take turns on its line, a frame at a time. Each link has a window of its own, and
 * with many trees their frames would all crawl along together, so that a relay had nothing to pass on until
 * it had everything.
 *
 * A frame goes when little is in flight, or else when the line must be done with the last one, so a peer that
 * is slow or silent holds nobody up. Without shards every frame goes. */
#ifndef CORE_SYNC_UPLINK_H
#define CORE_SYNC_UPLINK_H

#include "base/base.h"

struct forest;
struct mux;

/* Counts are bytes of frames, on all links. */
struct uplink {
    uint64_t sent, acked, in_flight;
    double rate;        /* bytes a second; 0 until measured, and with one tree */
    st_time rtt;        /* the longest of the links' least */
    st_time blocked;    /* the mean of the busy links', as in struct window */
    st_time free_at;    /* of the last frame */
    st_time busy_until; /* with pieces other than repairs */
    st_time acked_at;

    /* The frame that is being timed, as in struct mark: */
    uint64_t mark_end, mark_acked;
    st_time mark_at;
    bool held_back; /* another has had to wait meanwhile */
};

/* Before each poll. */
void uplink_update(struct forest *forest, st_time now);

/* Whether there are several connections to share it. */
bool uplink_takes_turns(const struct forest *forest);

/* The bytes that a frame is to have on a slow connection that carries so many elements. */
double uplink_least_frame(double elements);

/* Bytes a second for each connection, if all are busy; infinite unless they take turns. */
double uplink_share(const struct forest *forest);

/* When the connection may send a frame; 0 for now, NEVER for after an acknowledgement. The second is for a
 * frame that is waiting. */
st_time uplink_opens_at(const struct mux *mux);
bool uplink_admits(const struct mux *mux, st_time now);

/* A repair is large, and would hold up the other trees for nothing if more is still to come. So it waits
 * while any of them sends other pieces. */
void uplink_note_work(struct uplink *uplink, st_time now);

void uplink_sent(struct uplink *uplink, size_t size, st_time now);
void uplink_acked(struct uplink *uplink, size_t size, st_time now);

#endif
