#include "tools/stbench/crew.h"

#include <stdlib.h>

#include "tools/stbench/roles.h"

/* How often an add that `max_owed` holds back looks again. */
#define RETRY MILLISECOND

int crew_init(struct crew *crew, struct recorder *recorder, struct sim *sim, struct error *error)
{
    struct model *model = recorder->model;
    *crew = (struct crew){recorder, sim, calloc(model->workers, sizeof *crew->workers),
                          .values = calloc(model->elements, sizeof(float)), .error = error};
    if (!crew->workers || !crew->values)
        return FAIL_NO_MEMORY(error);
    crew->servers = run_servers(recorder->run);
    for (size_t i = 0; i < model->workers; i++) {
        crew->workers[i] = (struct worker){crew, .node = crew->servers + i};
        if (run_start_trainer(recorder->run, model, i, &crew->workers[i].trainer, error))
            return error_code(error);
    }
    return ST_OK;
}

void crew_free(struct crew *crew)
{
    for (size_t i = 0; crew->workers && i < crew->recorder->model->workers; i++) {
        timer_cancel(&crew->sim->network.events, &crew->workers[i].step_ends);
        trainer_free(&crew->workers[i].trainer);
    }
    free(crew->workers);
    free(crew->values);
}

static void copy_flat(struct crew *crew, size_t node, float *out)
{
    const struct model *model = crew->recorder->model;
    for (size_t t = 0; t < model->tensor_count; t++) {
        sim_copy(crew->sim, node, t, out);
        out += tensor_elements(&model->tensors[t]);
    }
}

const float *crew_replica(struct crew *crew, size_t node)
{
    copy_flat(crew, node, crew->values);
    return crew->values;
}

static const struct forest *forest_of(const struct worker *worker)
{
    return &worker->crew->sim->members[worker->node].forest;
}

static void replica_copy(void *context, float *out)
{
    struct worker *worker = context;
    copy_flat(worker->crew, worker->node, out);
}

static size_t replica_trainers(void *context)
{
    return forest_counters(forest_of(context)).trainers;
}

static bool must_wait(const struct worker *worker)
{
    const struct recorder *recorder = worker->crew->recorder;
    double most = recorder->run->engine.limits.max_owed;
    for (size_t t = 0; most > 0 && t < recorder->model->tensor_count; t++)
        if (forest_owed(forest_of(worker), t) > most)
            return true;
    return false;
}

static void add_update(struct worker *worker)
{
    struct crew *crew = worker->crew;
    const struct model *model = crew->recorder->model;
    const float *update = worker->trainer.update;
    for (size_t t = 0; crew->status == ST_OK && t < model->tensor_count; t++) {
        crew->status = sim_add(crew->sim, worker->node, t, update, crew->error);
        update += tensor_elements(&model->tensors[t]);
    }
    for (size_t i = 0; i < model->elements; i++)
        crew->recorder->moved[i] += worker->trainer.update[i];
}

static void end_step(void *subject, size_t unused)
{
    (void)unused;
    struct worker *worker = subject;
    struct crew *crew = worker->crew;
    struct events *events = &crew->sim->network.events;
    size_t node = worker->node;
    if (crew->status)
        return;
    if (crew->sim->members[node].paused || (worker->trainer.adds && must_wait(worker))) {
        sim_poll(crew->sim, node);
        timer_set(events, &worker->step_ends, events->now + RETRY, end_step, worker);
        return;
    }
    if (worker->trainer.adds)
        add_update(worker);
    crew->working--;
    if (worker->trainer.step == crew->recorder->model->steps)
        recorder_last_step(crew->recorder, node, crew_replica(crew, node));
    crew_start(crew, node);
}

/* NULL for a node that takes no steps. */
static struct worker *worker_at(const struct crew *crew, size_t node)
{
    bool works = node >= crew->servers && node - crew->servers < crew->recorder->model->workers;
    return works ? &crew->workers[node - crew->servers] : NULL;
}

bool crew_has_steps(const struct crew *crew, size_t node)
{
    const struct worker *worker = worker_at(crew, node);
    return crew->status == ST_OK && worker && worker->trainer.step < crew->recorder->model->steps;
}

void crew_stop(struct crew *crew, size_t node)
{
    struct worker *worker = worker_at(crew, node);
    if (!worker || !timer_is_set(&worker->step_ends))
        return;
    timer_cancel(&crew->sim->network.events, &worker->step_ends);
    crew->working--;
}

void crew_start(struct crew *crew, size_t node)
{
    const struct model *model = crew->recorder->model;
    struct worker *worker = worker_at(crew, node);
    if (!crew_has_steps(crew, node) || !sim_is_staying(crew->sim, node) || timer_is_set(&worker->step_ends))
        return;
    struct events *events = &crew->sim->network.events;
    struct replica replica = {worker, replica_copy, replica_trainers};
    crew->status = trainer_step(&worker->trainer, &replica, crew->error);
    crew->working++;
    timer_set(events, &worker->step_ends, events->now + run_step_time(crew->recorder->run, model, node),
              end_step, worker);
}
