#include "tools/stbench/study/statistics.h"

#include <math.h>

void tally_add(struct tally *tally, double value)
{
    double step = value - tally->mean;
    tally->most = tally->count == 0 || value > tally->most || isnan(value) ? value : tally->most;
    tally->mean += step / (double)++tally->count;
    tally->squares += step * (value - tally->mean);
}

/* P(|T| < sqrt(degrees) tan(angle)), which for whole degrees is a finite series in the angle's cosine. */
static double share_within(double angle, size_t degrees)
{
    double cosine = cos(angle), term = degrees % 2 ? cosine : 1, sum = 0;
    for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_95(size_t degrees)
{
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 40; i++) {
        double middle = (low + high) / 2;
        *(share_within(middle, degrees) < 0.95 ? &low : &high) = middle;
    }
    return sqrt((double)degrees) * tan(low);
}

static double variance_of_mean(const struct tally *tally)
{
    return tally->count < 2 ? NAN : tally->squares / (double)(tally->count - 1) / (double)tally->count;
}

struct estimate estimate_mean(const struct tally *tally)
{
    double variance = variance_of_mean(tally);
    return (struct estimate){tally->count ? tally->mean : NAN,
                             variance > 0 ? student_95(tally->count - 1) * sqrt(variance) : variance};
}

/* The degrees of freedom are rounded down, which widens the interval a little. */
struct estimate estimate_difference(const struct tally *a, const struct tally *b)
{
    double of_a = variance_of_mean(a), variance = of_a + variance_of_mean(b);
    struct estimate difference = {a->count && b->count ? a->mean - b->mean : NAN, variance};
    if (variance > 0) {
        double share = of_a / variance;
        double degrees =
            1 / (share * share / (double)(a->count - 1) + (1 - share) * (1 - share) / (double)(b->count - 1));
        difference.half = student_95((size_t)clamp(degrees + 1e-9, 1, 1e6)) * sqrt(variance);
    }
    return difference;
}

bool estimate_covers_zero(struct estimate estimate)
{
    return fabs(estimate.mean) <= estimate.half;
}
