/* Max-min fair sharing. A channel is one direction of anything with a bandwidth, and a claim is a sender's
 * hold on every channel along its path. */
#ifndef NETSIM_CHANNEL_H
#define NETSIM_CHANNEL_H

#include "base/base.h"

/* All zeros is an idle one without capacity. */
struct channel {
    double capacity_bps;
    double level_bps; /* the most that it lets any one claim have */
    struct share *shares;
    struct channel *next_unsettled;
    bool unsettled;
    double load_bps;      /* what its claims take at that level */
    double tolerance_bps; /* by how much that may miss the capacity */

    double spent_bits; /* of its bucket, as of `spent_at` */
    st_time spent_at;
};

/* A claim's place on one channel. */
struct share {
    struct channel *channel;
    struct claim *claim;
    struct share *next, **back;
};

/* The owner fills in the first group and each share's channel, and zeroes the rest. */
struct claim {
    struct share *shares;
    size_t count;
    void (*changed)(void *owner, double old_bps); /* must not call anything here */
    void *owner;

    bool held;
    double rate_bps;
    const struct channel *bottleneck;
    double runner_up_bps; /* the lowest level of its other channels */
};

/* Each of these brings every rate up to date, at a cost that grows only with the claims that it affects.
 * Rates are exact, except that a channel with over 30 claims may be too full or too empty by 0.01% for each,
 * and 1% at most. */
void claim_hold(struct claim *claim);
void claim_release(struct claim *claim);
void channel_set_capacity(struct channel *channel, double capacity_bps);

#endif
