#include "core/uplink.h"

#include "core/engine.h"

/* Both are above 1, so that a line which is faster than it seems can show it. */
#define PACE_GAIN 1.25
#define FLIGHT_GAIN 2

#define SLACK (4 * MILLISECOND)

/* A higher rate is believed at once, and a lower one slowly, and only if frames have had to wait. */
static void take_sample(struct uplink *uplink, st_time now)
{
    double rate =
        (double)(uplink->acked - uplink->mark_acked) / to_seconds(later(now - uplink->mark_at, MICROSECOND));
    if (rate > uplink->rate)
        uplink->rate = rate;
    else if (uplink->held_back)
        uplink->rate += (rate - uplink->rate) / 16;
    uplink->mark_end = 0;
    uplink->held_back = false;
}

void uplink_update(struct forest *forest, st_time now)
{
    struct uplink *uplink = &forest->uplink;
    uplink->in_flight = 0;
    uplink->rtt = 0;
    EACH_SHARD (shard, forest) {
        EACH_LINK (link, shard->node) {
            if (!link_is_flowing(link))
                continue;
            uplink->in_flight += link->window.sent - link->window.acked;
            uplink->rtt = later(uplink->rtt, link->window.least_rtt);
            uplink->rate = fmax(uplink->rate, link->window.rate);
        }
    }
    if (uplink->mark_end > 0 && uplink->sent >= uplink->mark_end + uplink->in_flight)
        take_sample(uplink, now);
}

st_time uplink_opens_at(const struct uplink *uplink)
{
    double room = uplink->rate * to_seconds(FLIGHT_GAIN * uplink->rtt + SLACK);
    return uplink->rate == 0 || (double)uplink->in_flight < room ? 0 : uplink->free_at;
}

bool uplink_admits(struct uplink *uplink, st_time now)
{
    bool admits = now >= uplink_opens_at(uplink);
    uplink->held_back |= !admits;
    return admits;
}

void uplink_sent(struct uplink *uplink, size_t size, st_time now)
{
    uplink->sent += size;
    if (uplink->mark_end == 0) {
        uplink->mark_end = uplink->sent;
        uplink->mark_acked = uplink->acked;
        uplink->mark_at = uplink->in_flight > 0 ? uplink->acked_at : now;
    }
    uplink->in_flight += size;
    if (uplink->rate > 0)
        uplink->free_at = now + from_seconds((double)size / (PACE_GAIN * uplink->rate));
}

void uplink_acked(struct uplink *uplink, size_t size, st_time now)
{
    uplink->acked += size;
    uplink->acked_at = now;
}
