/* A connection's heartbeat, and its first measure. Any link of a tree may carry them. */
#ifndef CORE_MESSAGES_PING_H
#define CORE_MESSAGES_PING_H

#include "base/base.h"

enum { PING_MOST_PADDING = 1 << 22 };

struct link;

struct ping {
    const struct link *link; /* that the outstanding one went on; NULL if there is none */
    st_time sent_at;
    size_t padding;      /* of the outstanding one, or else of the next */
    uint64_t one_way;    /* an unpadded ping's travel time, plus the clocks' offset */
    st_time first_delay; /* that the first padding added to it */
    bool alone;          /* no frame was ahead of it */
    bool due, probed;
    bool is_survey;  /* see core/sync/capacity.h */
    bool is_two_way; /* its pong is padded too */
    unsigned surveys;
};

/* A link has joined a tree. */
static inline void ping_start(struct ping *ping)
{
    ping->due |= !ping->probed;
}

/* No pong will come on that link. */
static inline void ping_forget(struct ping *ping, const struct link *link)
{
    if (ping->link != link)
        return;
    ping->link = NULL;
    ping->due = !ping->probed || ping->padding > 0;
}

#endif
