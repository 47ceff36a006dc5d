/* Token buckets, as traffic shapers have: a channel that has had time to spare lets a burst through at once.
 */
#ifndef NETSIM_BUCKET_H
#define NETSIM_BUCKET_H

#include "netsim/channel.h"

/* Charges the bits to every channel of the claim, and returns how many of them all its buckets could pay for.
 */
double buckets_charge(const struct claim *claim, double bits, double burst_bits, st_time now);

#endif
