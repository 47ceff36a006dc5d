#include "tools/stbench/plan/lag_curve.h"

#include "tools/stbench/plan/steady_state.h"

/* The curve covers lags from about the first of these, for each doubling of the nodes, to the second, and the
 * goal. Beyond it, lag goes as one over the bandwidth. */
#define SHORT_LAG 2.0
#define LONG_LAG 30.0

#define STRIDE 6.0

/* Lines that are a stride faster and gain less than this have met what latency or loss leaves. */
#define LEAST_GAIN 1.1

int lag_on_lines(struct lag_source source, double lines, struct codec_speed speed, double *lag_steps,
                 struct error *error)
{
    const struct plan_job *job = source.estimate->job;
    struct rehearsal rehearsal = {0};
    struct lags lags = {0};
    bool failed = source.estimate->connections
                      ? estimate_lags(source.estimate, lines, speed, &lags, error) != ST_OK
                      : rehearsal_open(&rehearsal, job, source.elements, lines, speed, error) ||
                            steady_state_lag(&rehearsal, &lags);
    rehearsal_free(&rehearsal);
    *lag_steps = lags.mean_s / to_seconds(job->step_time);
    return failed ? error_code(error) : ST_OK;
}

struct curve_search {
    struct lag_curve *curve;
    const struct plan_job *job;
    struct lag_source source;
    struct error *error;
};

static int add_point(const struct curve_search *search, double lines)
{
    struct lag_curve *curve = search->curve;
    struct curve_point point = {.lines = lines};
    if (lag_on_lines(search->source, lines, search->job->calibration, &point.lag_steps, search->error))
        return error_code(search->error);
    size_t at = curve->count++;
    for (; at > 0 && curve->points[at - 1].lines > lines; at--)
        curve->points[at] = curve->points[at - 1];
    curve->points[at] = point;
    return ST_OK;
}

static int go_faster(const struct curve_search *search)
{
    struct lag_curve *curve = search->curve;
    for (double gain = INFINITY; gain > LEAST_GAIN && curve->count < MOST_CURVE_POINTS / 2;) {
        struct curve_point last = curve->points[curve->count - 1];
        if (last.lag_steps <
            fmin(SHORT_LAG * log2((double)search->job->run.network.nodes), curve->goal_steps))
            break;
        if (add_point(search, last.lines * fmax(STRIDE, last.lag_steps / LONG_LAG)))
            return error_code(search->error);
        gain = last.lag_steps / curve->points[curve->count - 1].lag_steps;
    }
    return ST_OK;
}

/* From lines that are far faster than need be, the first stride is longer. */
static int go_slower(const struct curve_search *search)
{
    struct lag_curve *curve = search->curve;
    double pass_s = job_pass_s(search->job), fastest_lag = curve->points[curve->count - 1].lag_steps;
    while (curve->points[0].lag_steps < fmax(fmax(LONG_LAG, 2 * fastest_lag), curve->goal_steps) &&
           curve->count < MOST_CURVE_POINTS - 1) {
        double lines = fmin(curve->points[0].lines / STRIDE,
                            STRIDE * STRIDE * pass_s / to_seconds(search->job->step_time));
        if (pass_s / lines > PLAN_LONGEST_PASS_S)
            break;
        if (add_point(search, lines))
            return error_code(search->error);
    }
    return ST_OK;
}

/* Between two points, lag is taken to be a constant plus another over the bandwidth. That is `sure` where the
 * first is small. */
static double lines_for_goal(const struct lag_curve *curve, bool *sure)
{
    const struct curve_point *fast = curve->points, *end = fast + curve->count;
    *sure = true;
    while (fast < end && fast->lag_steps > curve->goal_steps)
        fast++;
    if (fast == end)
        return NAN;
    if (fast == curve->points)
        return fast->lines * fast->lag_steps / curve->goal_steps;
    const struct curve_point *slow = fast - 1;
    *sure = fast->lag_steps * fast->lines < 1.2 * slow->lag_steps * slow->lines;
    double share = (curve->goal_steps - fast->lag_steps) / (slow->lag_steps - fast->lag_steps);
    return 1 / ((1 - share) / fast->lines + share / slow->lines);
}

int lag_curve_measure(struct lag_curve *curve, struct lag_source source, double lag_steps, double goal_steps,
                      struct error *error)
{
    struct curve_search search = {curve, source.estimate->job, source, error};
    *curve = (struct lag_curve){{{1, lag_steps}}, 1, .goal_steps = goal_steps};
    if (go_faster(&search) || go_slower(&search))
        return error_code(error);
    bool sure;
    double guess = lines_for_goal(curve, &sure);
    if (!sure && add_point(&search, guess))
        return error_code(error);
    curve->least_lines = lines_for_goal(curve, &sure);
    return ST_OK;
}
