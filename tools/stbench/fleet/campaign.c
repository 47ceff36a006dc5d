#include "tools/stbench/fleet/campaign.h"

#include <stdlib.h>

#include "backends/clock.h"
#include "tools/stbench/backend.h"
#include "tools/stbench/fleet/conduct.h"
#include "tools/stbench/fleet/simulate.h"
#include "tools/stbench/interruption.h"
#include "tools/stbench/progress.h"

#define LOOK_EVERY (200 * MILLISECOND)

/* One run, from its start until it is stored. */
struct attempt {
    size_t index;
    st_time began;
    double progress;
    bool has_results;
    struct run run;
    struct model model;
    struct recorder recorder;
};

struct campaign {
    struct fleet *fleet;
    const struct sweep *sweep;
    const char *folder;
    const struct booking *booking;
    struct attempt **attempts; /* by lane; NULL where it is free */
    size_t lanes, ended, *failed;
    st_time began;
};

static void show_progress(void *context, double share)
{
    const struct campaign *campaign = context;
    for (size_t lane = 0; lane < campaign->lanes; lane++)
        share += campaign->attempts[lane] ? campaign->attempts[lane]->progress : 0;
    progress_show((share + (double)campaign->ended) / (double)campaign->booking->left, campaign->ended,
                  campaign->booking->left, clock_now() - campaign->began);
}

static void attempt_free(struct attempt *attempt)
{
    if (!attempt)
        return;
    recorder_free(&attempt->recorder);
    run_close_model(&attempt->run, &attempt->model);
    free(attempt);
}

/* The model is only described here. The hosts prepare theirs. */
static int describe(struct attempt *attempt, struct error *error)
{
    if (run_describe_model(&attempt->run, &attempt->model, error))
        return error_code(error);
    return recorder_init_bare(&attempt->recorder, &attempt->run, &attempt->model, error);
}

static int end_attempt(struct campaign *campaign, struct attempt *attempt, const struct error *ending,
                       struct error *error)
{
    int64_t id = campaign->booking->runs[attempt->index];
    const char *status = recorder_status(&attempt->recorder, ending->code);
    bool failed = ending->code != ST_OK && ending->code != ST_ERANGE;
    campaign->ended++;
    *campaign->failed += failed;
    progress_clear();
    if (failed)
        fprintf(stderr, "run %lld %s: %s\n", (long long)id, status ? "is partial" : "failed", ending->text);
    return status ? store_save(campaign->folder, id, &attempt->recorder, status,
                               ending->code ? ending->text : NULL, to_seconds(clock_now() - attempt->began),
                               error)
                  : store_mark(campaign->folder, id, "failed", ending->text, error);
}

static int end_simulation(struct campaign *campaign, size_t lane, struct error *error)
{
    struct attempt *attempt = campaign->attempts[lane];
    struct error ending = campaign->fleet->lanes[lane].failure;
    campaign->attempts[lane] = NULL;
    if (!attempt->has_results && !ending.code)
        error_set(&ending, ST_EPROTOCOL, "its results have not arrived whole");
    int status = end_attempt(campaign, attempt, &ending, error);
    attempt_free(attempt);
    return status;
}

static int hear_simulations(struct campaign *campaign, struct error *error)
{
    struct message message;
    int status = fleet_await(campaign->fleet, &message, clock_now() + LOOK_EVERY, error);
    show_progress(campaign, 0);
    struct attempt *attempt =
        status || message.lane >= campaign->lanes ? NULL : campaign->attempts[message.lane];
    if (!attempt)
        return status == ST_ETIMEDOUT ? ST_OK : status;
    if (message.kind == SIMULATE_PROGRESS)
        attempt->progress = get_double(&message.body);
    if (message.kind == SIMULATE_RESULTS) {
        get_results(&message.body, &attempt->recorder.results);
        attempt->has_results = reader_done(&message.body);
    }
    return message.kind == SAY_ENDED ? end_simulation(campaign, message.lane, error) : ST_OK;
}

static int await_simulations(struct campaign *campaign, struct error *error)
{
    for (size_t lane = 0; lane < campaign->lanes; lane++)
        while (campaign->attempts[lane])
            if (hear_simulations(campaign, error))
                return error_code(error);
    return ST_OK;
}

static int await_free_lane(struct campaign *campaign, size_t *lane, struct error *error)
{
    for (;;) {
        bool busy = false;
        for (*lane = 0; *lane < campaign->lanes; ++*lane) {
            if (!campaign->attempts[*lane] && !fleet_place(campaign->fleet, *lane)->conduit.failure.code)
                return ST_OK;
            busy |= campaign->attempts[*lane] != NULL;
        }
        if (!busy)
            return fleet_check(campaign->fleet, 1, error);
        if (hear_simulations(campaign, error))
            return error_code(error);
    }
}

static int mark_begun(struct campaign *campaign, struct attempt *attempt, struct error *error)
{
    attempt->began = clock_now();
    return store_mark(campaign->folder, campaign->booking->runs[attempt->index], "running", NULL, error);
}

/* On success the lane has the attempt. */
static int deal(struct campaign *campaign, struct attempt **attempt, struct error *error)
{
    size_t lane;
    if (await_free_lane(campaign, &lane, error) || mark_begun(campaign, *attempt, error))
        return error_code(error);
    struct buffer orders = {0};
    put_varint(&orders, campaign->sweep->combinations[(*attempt)->index]);
    fleet_start(campaign->fleet, lane, fleet_place(campaign->fleet, lane), &task_simulate, false, &orders);
    buffer_free(&orders);
    campaign->attempts[lane] = *attempt;
    *attempt = NULL;
    return ST_OK;
}

static int conduct(struct campaign *campaign, struct attempt *attempt, struct error *error)
{
    if (await_simulations(campaign, error) ||
        fleet_check(campaign->fleet, attempt->run.network.nodes, error) ||
        mark_begun(campaign, attempt, error))
        return error_code(error);
    struct error ending;
    ending.code = conduct_run(campaign->fleet, campaign->sweep, attempt->index, &attempt->recorder,
                              (struct audience){campaign, show_progress}, &ending);
    return interruption_signal() && ending.code && !attempt->recorder.results.partial
               ? ST_OK
               : end_attempt(campaign, attempt, &ending, error);
}

static int begin_run(struct campaign *campaign, size_t index, struct error *error)
{
    struct attempt *attempt = calloc(1, sizeof *attempt);
    if (!attempt)
        return FAIL_NO_MEMORY(error);
    attempt->index = index;
    struct error ending;
    int status = sweep_run(campaign->sweep, index, &attempt->run, &ending) || describe(attempt, &ending)
                     ? end_attempt(campaign, attempt, &ending, error)
                 : backend_at(attempt->run.backend)->real ? conduct(campaign, attempt, error)
                                                          : deal(campaign, &attempt, error);
    attempt_free(attempt);
    return status;
}

int campaign_run(struct fleet *fleet, const struct sweep *sweep, const char *folder,
                 const struct booking *booking, size_t jobs, size_t *failed, struct error *error)
{
    struct campaign campaign = {fleet, sweep, folder, booking,    calloc(jobs, sizeof(struct attempt *)),
                                jobs,  0,     failed, clock_now()};
    if (!campaign.attempts)
        return FAIL_NO_MEMORY(error);
    int status = ST_OK;
    for (size_t index = 0; index < sweep->count && status == ST_OK && !interruption_signal(); index++)
        status = booking->runs[index] ? begin_run(&campaign, index, error) : ST_OK;
    status = status ? status : await_simulations(&campaign, error);
    progress_clear();
    for (size_t lane = 0; lane < jobs; lane++)
        attempt_free(campaign.attempts[lane]);
    free(campaign.attempts);
    return interruption_signal() ? ST_OK : status;
}
