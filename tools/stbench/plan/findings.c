#include "tools/stbench/plan/findings.h"

#include "base/text.h"

/* The share of the gain that all-reduce on a free network has over one worker, by rising lag. */
static const struct measured_gain {
    double lag_steps, share;
} findings[] = {{3, 0.65}, {5, 0.60}, {46, 0.43}, {370, 0}};

void findings_at_lag(double lag_steps, char *out, size_t size)
{
    const struct measured_gain *above = findings, *last = findings + COUNT_OF(findings) - 1;
    while (above < last && above->lag_steps < lag_steps)
        above++;
    text_format(out, size,
                "In our runs, 4 workers got %.0f%% of what a free network would gain over one worker, at a "
                "lag of %.0f",
                100 * above->share, above->lag_steps);
    if (lag_steps > last->lag_steps)
        text_append(out, size, ". We have found no gain to count on at a longer one");
    else if (above > findings)
        text_append(out, size, ", and %.0f%% at %.0f", 100 * above[-1].share, above[-1].lag_steps);
    text_append(out, size,
                ". Those were short runs of small models, and a large one may differ: try a small one of "
                "yours with `stands_for`.");
}
