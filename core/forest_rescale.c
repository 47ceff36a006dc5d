/* For a simulated table that stands for a larger one: see netsim/sim_scale.h. */
#include "core/engine.h"

static void rescale_window(struct window *window, double slower, double rate_factor)
{
    st_time *times[] = {&window->least_rtt, &window->rtt, &window->own_rtt, &window->jitter,
                        &window->blocked};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = (st_time)((double)*times[i] / slower);
    window->has_stamp = false;
    window->held_up = 0;
    window->rate *= rate_factor;
    window->peak_rate *= rate_factor;
}

void forest_rescale(struct forest *forest, double slower, double rate_factor)
{
    forest->uplink.rate *= rate_factor;
    forest->capacity.rate *= rate_factor;
    forest->capacity.down_rate *= rate_factor;
    EACH_MUX (mux, forest)
        rescale_window(&mux->window, slower, rate_factor);
}
