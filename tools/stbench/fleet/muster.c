#include "tools/stbench/fleet/muster.h"

#include <signal.h>
#include <unistd.h>

#include "tools/stbench/interruption.h"

static int read_list(struct muster *muster, const struct arguments *arguments, bool by_node_file,
                     struct error *error)
{
    if (arguments->hosts[0] && arguments->hostfile[0])
        return FAIL(error, ST_EINVAL, "choose one of --hosts and --hostfile");
    if (arguments->hosts[0])
        return host_list_parse(&muster->list, arguments->hosts, error) ? FAIL_IN(error, "--hosts") : ST_OK;
    if (arguments->hostfile[0])
        return host_list_read(&muster->list, arguments->hostfile, error);
    if (muster->job.launcher || !muster->job.node_file || !by_node_file)
        return ST_OK;
    return host_list_read(&muster->list, muster->job.node_file, error) ? FAIL_IN(error, "PBS_NODEFILE")
                                                                       : ST_OK;
}

int muster_find(struct muster *muster, const struct arguments *arguments, bool by_node_file,
                struct error *error)
{
    *muster = (struct muster){0};
    if (launcher_find(&muster->job, error) || read_list(muster, arguments, by_node_file, error))
        return error_code(error);
    if (muster->list.count > 0 && muster->job.size > 1)
        return FAIL(error, ST_EINVAL,
                    "this is one of %zu ranks, which are the hosts, so it takes no list of them",
                    muster->job.size);
    for (size_t i = 0; i < muster->list.count; i++)
        muster->slots += muster->list.hosts[i].slots;
    if (muster->list.count == 0 && muster->job.launcher)
        muster->slots = muster->job.size;
    return ST_OK;
}

static const char *engine_setting(const struct scenario *scenario, const char *name)
{
    const struct entry *entry = scenario ? scenario_find(scenario, SECTION_ENGINE, name) : NULL;
    return entry ? entry->values[0] : "";
}

int muster_open(struct muster *muster, const struct arguments *arguments, const struct scenario *scenario,
                struct error *error)
{
    muster->opened_by = getpid();
    if (muster_is_job(muster))
        return fleet_open_job(&muster->fleet, &muster->job, engine_setting(scenario, "key_file"),
                              strcmp(engine_setting(scenario, "trust"), "network") == 0, error);
    interruption_catch();
    return fleet_open_ssh(&muster->fleet, &muster->list, arguments->ssh,
                          !arguments->hosts[0] && !arguments->hostfile[0], error);
}

void muster_dismiss(struct muster *muster)
{
    fleet_close(&muster->fleet);
}

int muster_end(struct muster *muster, int exit_status, const struct error *error)
{
    muster_dismiss(muster);
    host_list_free(&muster->list);
    int signal = interruption_release();
    if (signal) {
        fflush(NULL);
        raise(signal);
    }
    if (!muster->opened_by || muster->opened_by == getpid())
        return exit_status;
    if (exit_status != EXIT_DONE && error->code)
        fprintf(stderr, "%s\n", error->text);
    fflush(NULL);
    _exit(exit_status);
}
