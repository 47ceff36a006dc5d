#include "netsim/bucket.h"

#include <math.h>

double buckets_charge(const struct claim *claim, double bits, double burst_bits, st_time now)
{
    double paid = fmin(bits, burst_bits);
    for (size_t i = 0; i < claim->count && burst_bits > 0; i++) {
        struct channel *channel = claim->shares[i].channel;
        double owing =
            fmax(0, channel->spent_bits - channel->capacity_bps * to_seconds(now - channel->spent_at));
        paid = clamp(burst_bits - owing, 0, paid);
        channel->spent_bits = owing + bits;
        channel->spent_at = now;
    }
    return paid;
}
