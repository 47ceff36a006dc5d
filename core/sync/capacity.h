/* What a member's uplink can carry, over all its connections. A window's rate is quick and often far too
 * high. This one is slow, and counts only bytes that were both sent and answered in a span, so it errs low.
 */
#ifndef CORE_SYNC_CAPACITY_H
#define CORE_SYNC_CAPACITY_H

#include "base/base.h"

struct forest;
struct mux;

/* All zeros knows nothing. */
struct capacity {
    double rate;      /* bytes a second */
    bool is_limit;    /* the line has been seen to take no more; else it may be far faster */
    double down_rate; /* of what it receives, which errs high; 0 until surveyed */

    /* The span of frames that is being timed: */
    st_time began_at;
    uint64_t sent_before, received_before;
    bool has_idled, was_held_back;
    st_time low_since; /* 0 unless every full span since has been far slower */
    double low_rate;

    /* Padded pings and pongs, for a line that has yet to be busy: */
    unsigned surveys, two_way_surveys; /* that are over */
    size_t padding;
    uint64_t sent_before_survey, received_before_survey;
    st_time survey_at;
};

/* Before each poll. */
void capacity_update(struct forest *forest, st_time now);
st_time capacity_deadline(const struct forest *forest);

bool capacity_is_surveyed(const struct capacity *capacity);

/* The lesser of the two directions, since a relay needs both. */
double capacity_to_relay(const struct capacity *capacity);

/* The pong of a survey's ping has come, that long after it. */
void capacity_note_survey(struct mux *mux, st_time there_and_back, st_time now);

#endif
