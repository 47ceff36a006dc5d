/* stbench plan */
#include "tools/stbench/plan/plan.h"
#include "scenarios/shipped.h"
#include "tools/stbench/cli/commands.h"
#include "tools/stbench/config/roles.h"
#include "tools/stbench/plan/print.h"

/* The network's flags are short for --set, whose own values come after and so win. */
struct flag_settings {
    char texts[3][KEY_TEXT + 32];
    char *list[MAX_SETTINGS + 3];
    size_t count;
};

static void gather_settings(struct flag_settings *settings, const struct arguments *arguments)
{
    const char *flags[][2] = {
        {"nodes", arguments->nodes}, {"bandwidth", arguments->bandwidth}, {"latency", arguments->latency}};
    settings->count = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i][1][0] && text_format(settings->texts[i], sizeof settings->texts[i], "network.%s=%s",
                                          flags[i][0], flags[i][1]))
            settings->list[settings->count++] = settings->texts[i];
    for (size_t i = 0; i < arguments->setting_count; i++)
        settings->list[settings->count++] = arguments->settings[i];
}

static int check_memory(double needed, const char *who, const struct arguments *arguments, const char *remedy,
                        struct error *error)
{
    char needs[LOOK_TEXT_BYTES], has[LOOK_TEXT_BYTES];
    if (arguments->memory == 0 || needed <= (double)arguments->memory)
        return ST_OK;
    return FAIL(error, ST_EINVAL, "the model is too large for %s of memory: %s needs %s. %s",
                look_of(LOOK_BYTES, (double)arguments->memory, has), who, look_of(LOOK_BYTES, needed, needs),
                remedy);
}

/* A figure that cannot be drawn gets a message, and does not fail the plan. */
static int show(const struct job_plan *plan, const struct arguments *arguments, struct error *error)
{
    char path[PATH_MAX];
    struct error undrawn;
    bool drawn = !arguments->no_plot && plan_plot(plan, arguments->out, path, &undrawn) == ST_OK;
    if (!arguments->no_plot && !drawn)
        fprintf(stderr, "The plan has no plot: %s\n", undrawn.text);
    if (arguments->json)
        return plan_print_json(plan, drawn ? path : NULL, error);
    int status = plan_print_text(plan, error);
    if (drawn)
        printf("\nPlot, also as .png: %s\n", path);
    return status;
}

static int answer(const struct plan_job *job, const struct arguments *arguments, struct error *error)
{
    struct job_plan plan;
    char who[32];
    if (check_memory(plan_least_memory_bytes(job), "even a member with one link", arguments,
                     "Share only some tensors, such as adapters, or keep the arrays on disk with `spill`",
                     error))
        return EXIT_BAD_INPUT;
    if (plan_make(&plan, job, arguments->lag, error) || show(&plan, arguments, error))
        return EXIT_RUN_FAILED;
    double trainer_bytes = plan.largest < run_servers(&job->run) ? 0 : plan_trainer_memory_bytes(job);
    text_format(who, sizeof who, "node %zu", plan.largest);
    return check_memory(
               plan.members[plan.largest].memory_bytes + trainer_bytes, who, arguments,
               "With `fanout` set, a lower one gives it fewer links; `spill` keeps its arrays on disk", error)
               ? EXIT_RUN_FAILED
               : EXIT_DONE;
}

static int plan(const struct arguments *arguments, struct error *error)
{
    struct flag_settings settings;
    struct plan_job job;
    if (!arguments->file && !arguments->bandwidth[0] && arguments->setting_count == 0) {
        error_set(error, ST_EINVAL,
                  "a plan needs the network: give a scenario or a network file, or --nodes 8 --bandwidth "
                  "100Mbit/s --latency 40ms");
        return EXIT_BAD_INPUT;
    }
    gather_settings(&settings, arguments);
    char shipped[PATH_MAX];
    struct job_request request = {arguments->file ? shipped_scenario(arguments->file, shipped) : NULL,
                                  settings.list,
                                  settings.count,
                                  arguments->model,
                                  arguments->tensors,
                                  arguments->step_time};
    int status = job_load(&job, &request, error) ? EXIT_BAD_INPUT : answer(&job, arguments, error);
    job_free(&job);
    return status;
}

const struct command command_plan = {
    "plan",
    "find the lag, memory and bandwidth of a job of any size, in seconds",
    "--model 1.3B --step-time 2s --nodes 8 --bandwidth 100Mbit/s --latency 40ms",
    "[SCENARIO.ini|NETWORK]",
    {"model", "tensors", "step-time", "nodes", "bandwidth", "latency", "set", "lag", "memory", "out",
     "no-plot", "json"},
    plan};
