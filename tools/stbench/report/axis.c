#include "tools/stbench/report/axis.h"

#include <math.h>

#include "base/text.h"

#define WIDE_SPREAD 15 /* the ratio from which a scale by spread is logarithmic */
enum { TICKS_WANTED = 6 };

bool axis_can_show(const struct axis *axis, double value)
{
    return fabs(value) < 1e300 && (axis->scale != SCALE_LOG || value > 0);
}

void axis_take_in(struct axis *axis, double value)
{
    if (!axis_can_show(axis, value))
        return;
    axis->low = axis->count ? fmin(axis->low, value) : value;
    axis->high = axis->count ? fmax(axis->high, value) : value;
    axis->count++;
}

static void add_tick(struct axis *axis, double at)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    if (axis->tick_count == MOST_TICKS || fabs(axis_percent(axis, at) - 50) > 50.001)
        return;
    struct tick *tick = &axis->ticks[axis->tick_count++];
    size_t unit =
        axis->in_bytes ? min_size((size_t)clamp(log10(at * 1.000001) / 3, 0, 100), COUNT_OF(units) - 1) : 0;
    tick->at = at;
    text_format(tick->text, TICK_TEXT, "%.6g", at / pow(1000, (double)unit));
    if (axis->in_bytes && at > 0)
        text_append(tick->text, TICK_TEXT, " %s", units[unit]);
}

static void add_even_ticks(struct axis *axis, double low, double high)
{
    double least = (high - low) / TICKS_WANTED, power = pow(10, floor(log10(least)));
    double step = power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    for (int i = 0; i <= TICKS_WANTED; i++)
        add_tick(axis, (ceil(low / step) + i) * step + 0.0);
}

/* `low` and `high` are exponents by now. */
static void add_decades(struct axis *axis)
{
    double span = axis->high - axis->low;
    int stride = (int)ceil(span / TICKS_WANTED);
    for (int exponent = (int)floor(axis->low / stride) * stride; exponent <= axis->high; exponent += stride) {
        add_tick(axis, pow(10, exponent));
        if (span < 3)
            add_tick(axis, (span < 1.7 ? 2 : 3) * pow(10, exponent));
        if (span < 1.7)
            add_tick(axis, 5 * pow(10, exponent));
    }
}

void axis_settle(struct axis *axis)
{
    if (axis->top != 0 && axis->top > axis->low)
        axis->high = fmin(axis->high, axis->top);
    if (axis->scale == SCALE_BY_SPREAD)
        axis->scale = axis->low > 0 && axis->high > WIDE_SPREAD * axis->low ? SCALE_LOG : SCALE_LINEAR;
    bool log = axis->scale == SCALE_LOG, positive = axis->low >= 0;
    double low = log ? log10(axis->low) : axis->low, high = log ? log10(axis->high) : axis->high;
    double room = high - low > 1e-9 * fabs(high) ? axis->margin * (high - low)
                  : log || high == 0             ? 1
                                                 : 0.1 * fabs(high);
    axis->low = low - room;
    axis->high = high + room;
    if (axis->tick_count > 0)
        return;
    if (log && axis->high - axis->low >= 1)
        add_decades(axis);
    else if (log)
        add_even_ticks(axis, pow(10, axis->low), pow(10, axis->high));
    else
        add_even_ticks(axis, positive ? fmax(axis->low, 0) : axis->low, axis->high);
}

double axis_percent(const struct axis *axis, double value)
{
    double place = axis->scale == SCALE_LOG ? log10(value) : value;
    return clamp(100 * (place - axis->low) / (axis->high - axis->low), -1e4, 1e4);
}
