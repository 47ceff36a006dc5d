/* stbench run */
#include <signal.h>

#include "scenarios/shipped.h"
#include "tools/stbench/commands.h"
#include "tools/stbench/runner.h"

static int run_sweep(const struct arguments *arguments, const struct sweep *sweep, struct error *error)
{
    struct outcome outcome;
    struct orders orders = {arguments->out, arguments->jobs, arguments->resume};
    signal(SIGXFSZ, SIG_IGN); /* a limit on files then fails a write, as a full disk does */
    int status = runner_run(sweep, &orders, &outcome, error);
    if (!outcome.batch)
        return EXIT_BAD_INPUT;
    if (status || outcome.signal) {
        fprintf(stderr, "%s. The runs that had ended are kept, as batch %lld; --resume does the rest.\n",
                status ? "Stopped" : "Interrupted", (long long)outcome.batch);
        if (outcome.signal)
            raise(outcome.signal);
        return EXIT_RUN_FAILED;
    }
    return show_batch(arguments, outcome.batch, error) || outcome.failed ? EXIT_RUN_FAILED : EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *error)
{
    char shipped[PATH_MAX];
    struct scenario scenario;
    struct sweep sweep = {0};
    bool bad = scenario_load(&scenario, shipped_scenario(arguments->file, shipped), arguments->settings,
                             arguments->setting_count, error) ||
               sweep_plan(&sweep, &scenario, error);
    int status = bad ? EXIT_BAD_INPUT : run_sweep(arguments, &sweep, error);
    sweep_free(&sweep);
    scenario_free(&scenario);
    return status;
}

const struct command command_run = {"run",
                                    "run each combination of a scenario, record it, compare and plot",
                                    "scenarios/char-rnn.ini --set network.bandwidth=500kbit/s",
                                    "FILE.ini",
                                    {"set", "out", "jobs", "resume", "no-plot", "json", "csv"},
                                    run};
