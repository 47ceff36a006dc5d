/* The functions of sharedtensor/trainer.h. */
#include "core/training/trainer.h"

#include <stdlib.h>

#include "backends/api/api.h"
#include "backends/api/drivers.h"
#include "backends/instrument/meter.h"
#include "backends/instrument/simulated.h"
#include "base/floats.h"

struct st_trainer {
    st_table *table;
    struct trainer trainer;
    struct driven driven;
    bool *is_statistic;
    bool has_stepped, has_ended;
    bool is_steered; /* one of stbench's baselines says what the weights become */
};

static int change_table(void *context, size_t tensor, struct change change, struct error *error)
{
    (void)error; /* which is api_error() */
    return table_change_tensor(((st_trainer *)context)->table, tensor, change);
}

static int turn_table(void *context, const struct train_turn *turns, void *stream, struct error *error)
{
    (void)error;
    return table_train(((st_trainer *)context)->table, turns, stream);
}

static struct counters count_table(void *context)
{
    return table_counters(((st_trainer *)context)->table);
}

static int check_arrays(const st_tensor *tensors, const st_array *arrays, size_t count, struct error *error)
{
    if (!tensors || !arrays)
        return FAIL(error, ST_EINVAL, "%s is NULL", tensors ? "arrays" : "tensors");
    struct layout layout;
    int status = layout_init(&layout, tensors, count, 1, error);
    for (size_t i = 0; status == ST_OK && i < count; i++) {
        const char *name = layout.tensors[i].name;
        if (!arrays[i].values && layout.tensors[i].count > 0)
            status = FAIL(error, ST_EINVAL, "the array of \"%s\" is NULL", name);
        else if ((unsigned)arrays[i].type > ST_BFLOAT16)
            status = FAIL(error, ST_EINVAL, "the array of \"%s\" is of no type that there is", name);
        else if (!arrays[i].on_device != !arrays[0].on_device)
            status =
                FAIL(error, ST_EINVAL, "only one of \"%s\" and \"%s\" is on a GPU", name, tensors[0].name);
    }
    layout_free(&layout);
    return status;
}

static float *widened(const st_tensor *tensor, const st_array *array)
{
    size_t count = 1;
    for (int d = 0; d < tensor->ndim; d++)
        count *= (size_t)tensor->shape[d];
    float *floats = floats_new(count + 1);
    for (size_t i = 0; floats && i < count; i++)
        floats[i] = weight_at(array->values, array->type, i);
    return floats;
}

static int open_table(st_trainer *trainer, const char *address, const st_tensor *tensors,
                      const st_array *arrays, size_t count, const char *options)
{
    st_tensor *described = calloc(count, sizeof *described);
    float **copies = calloc(count, sizeof *copies);
    bool made = described && copies && (trainer->is_statistic = calloc(count, sizeof(bool)));
    for (size_t i = 0; made && i < count; i++) {
        described[i] = tensors[i];
        trainer->is_statistic[i] = arrays[i].is_statistic;
        if (!tensors[i].initial && !arrays[i].on_device && arrays[i].type == ST_FLOAT32)
            described[i].initial = arrays[i].values;
        else if (!tensors[i].initial && !arrays[i].on_device)
            made = (described[i].initial = copies[i] = widened(&tensors[i], &arrays[i]));
    }
    int status = made ? table_open(&trainer->table, address, described, count, options, trainer->is_statistic)
                      : FAIL_NO_MEMORY(api_error());
    for (size_t i = 0; copies && i < count; i++)
        floats_free(copies[i]);
    free(copies);
    free(described);
    return status;
}

static void settle_for_another(void *trainer)
{
    trainer_settle(&((st_trainer *)trainer)->trainer, ON_FLUSH, api_error());
}

/* A scenario's method overrides the program's. */
static int start(st_trainer *trainer, struct training *training, const st_array *arrays, struct error *error)
{
    st_table *table = trainer->table;
    const struct meter_invitation *invitation = meter_invitation_of(table);
    struct device *device = forest_device(&table->forest);
    if (invitation && invitation->method[0] && training_parse(training, invitation->method, error))
        return error_code(error);
    if (arrays[0].on_device && !device->kind->train)
        return FAIL(error, ST_EINVAL, "arrays on a GPU need the option device=cuda");
    if (trainer_init(&trainer->trainer, training, &table->forest.layout, arrays,
                     (struct replica){trainer, change_table, count_table,
                                      table_can_train(table, arrays[0].on_device) ? turn_table : NULL},
                     arrays[0].on_device ? device : NULL, error))
        return error_code(error);
    trainer->is_steered = invitation && invitation->steers;
    for (size_t i = 0; trainer->is_steered && i < table->forest.layout.tensor_count; i++)
        trainer->trainer.weights[i].is_statistic = false;
    if (table->simulated)
        simulated_on_finish(table, settle_for_another, trainer);
    drivers_enter(&trainer->driven, table);
    return trainer_reset(&trainer->trainer, error);
}

int st_trainer_open(st_trainer **out, const char *address, const st_tensor *tensors, const st_array *arrays,
                    size_t count, const char *options)
{
    struct training training;
    if (!out)
        return FAIL(api_error(), ST_EINVAL, "out is NULL");
    *out = NULL;
    if (training_parse(&training, options, api_error()) || check_arrays(tensors, arrays, count, api_error()))
        return error_code(api_error());
    st_trainer *trainer = calloc(1, sizeof *trainer);
    if (!trainer)
        return FAIL_NO_MEMORY(api_error());
    if (open_table(trainer, address, tensors, arrays, count, options) ||
        start(trainer, &training, arrays, api_error())) {
        st_trainer_free(trainer);
        return error_code(api_error());
    }
    *out = trainer;
    return ST_OK;
}

void st_trainer_free(st_trainer *trainer)
{
    if (!trainer || (trainer->table && api_check_table(trainer->table)))
        return;
    drivers_leave(&trainer->driven);
    trainer_free(&trainer->trainer);
    struct error earlier = *api_error(); /* which the caller may yet want to read */
    st_close(trainer->table, 0);
    *api_error() = earlier;
    free(trainer->is_statistic);
    free(trainer);
}

st_table *st_trainer_table(st_trainer *trainer)
{
    return trainer ? trainer->table : NULL;
}

static int check_trainer(st_trainer *trainer)
{
    if (!trainer)
        return FAIL(api_error(), ST_EINVAL, "the trainer is NULL");
    if (api_check_table(trainer->table))
        return error_code(api_error());
    if (trainer->has_ended)
        return FAIL(api_error(), ST_EINVAL, "the trainer is closed");
    drivers_note(&trainer->driven, false);
    return ST_OK;
}

int st_trainer_set_array(st_trainer *trainer, size_t tensor, void *values)
{
    if (check_trainer(trainer) || layout_check_index(trainer->trainer.layout, tensor, api_error()))
        return error_code(api_error());
    if (!values && trainer->trainer.layout->tensors[tensor].count > 0)
        return FAIL(api_error(), ST_EINVAL, "the array is NULL");
    trainer->trainer.weights[tensor].values = values;
    return ST_OK;
}

int st_trainer_set_stream(st_trainer *trainer, void *stream)
{
    if (check_trainer(trainer))
        return error_code(api_error());
    trainer->trainer.stream = stream;
    return ST_OK;
}

static int conclude(const st_trainer *trainer, int status)
{
    if (status == ST_ERANGE)
        meter_note_refusal(trainer->table, api_error());
    return status ? status : forest_status(&trainer->table->forest, api_error());
}

/* In the simulator a step's time passes before it is added. A baseline has to see the step first. */
int st_trainer_step(st_trainer *trainer)
{
    struct error *error = api_error();
    if (check_trainer(trainer))
        return error_code(error);
    st_table *table = trainer->table;
    if (table->simulated && !trainer->is_steered && simulated_step(table, error))
        return error_code(error);
    meter_pace(table);
    trainer->has_stepped = true;
    table_note_steps(table, trainer->trainer.steps + 1);
    int status = trainer_step(&trainer->trainer, table->simulated ? simulated_now() : clock_now(), error);
    if (status == ST_OK && trainer->is_steered && !(status = simulated_step(table, error)))
        status = trainer_settle(&trainer->trainer, ON_PULL, error);
    return conclude(trainer, status);
}

int st_trainer_pull(st_trainer *trainer)
{
    if (check_trainer(trainer) ||
        simulated_look(trainer->table, trainer->trainer.layout->tensor_count + SIMULATED_FIGURES - 1,
                       api_error()))
        return error_code(api_error());
    return conclude(trainer, trainer_settle(&trainer->trainer, ON_PULL, api_error()));
}

static int add_the_rest(st_trainer *trainer)
{
    return conclude(trainer, trainer_settle(&trainer->trainer, ON_FLUSH, api_error()));
}

int st_trainer_flush(st_trainer *trainer, double tolerance, int timeout_ms)
{
    if (check_trainer(trainer) || add_the_rest(trainer) || st_flush(trainer->table, tolerance, timeout_ms))
        return error_code(api_error());
    return conclude(trainer, trainer_settle(&trainer->trainer, ON_PULL, api_error()));
}

/* Whether its checkpoint is to be the table's. */
static bool leads(st_trainer *trainer)
{
    return table_counters(trainer->table).members == 1 || (trainer->table->founded && !trainer->has_stepped);
}

int st_trainer_reload(st_trainer *trainer)
{
    if (check_trainer(trainer))
        return error_code(api_error());
    if (leads(trainer))
        return conclude(trainer, trainer_impose(&trainer->trainer, api_error()));
    if (trainer_reset(&trainer->trainer, api_error()))
        return error_code(api_error());
    if (trainer->has_stepped)
        return FAIL(api_error(), ST_EINVAL,
                    "the model was loaded while it trained with other members, and is back at the table's "
                    "values; load it before the first step");
    log_warning(trainer->table,
                "the table is live, so its values take the place of the model that was loaded");
    return ST_OK;
}

size_t st_trainer_state_size(const st_trainer *trainer)
{
    return trainer ? trainer_state_size(&trainer->trainer) : 0;
}

int st_trainer_save_state(st_trainer *trainer, void *out, size_t size)
{
    if (!trainer || !out || size != st_trainer_state_size(trainer))
        return FAIL(api_error(), ST_EINVAL, "the state needs room for %zu bytes",
                    st_trainer_state_size(trainer));
    return api_check_table(trainer->table)
               ? error_code(api_error())
               : conclude(trainer, trainer_save(&trainer->trainer, out, api_error()));
}

int st_trainer_load_state(st_trainer *trainer, const void *state, size_t size)
{
    if (check_trainer(trainer) ||
        trainer_load(&trainer->trainer, state, state ? size : 0, leads(trainer), api_error()))
        return error_code(api_error());
    table_note_steps(trainer->table, trainer->trainer.steps);
    return ST_OK;
}

static int depart(st_trainer *trainer, int timeout_ms)
{
    if (st_leave(trainer->table, timeout_ms))
        return error_code(api_error());
    trainer->has_ended = true;
    drivers_leave(&trainer->driven);
    return ST_OK;
}

int st_trainer_leave(st_trainer *trainer, int timeout_ms)
{
    if (trainer && trainer->has_ended)
        return ST_OK;
    if (check_trainer(trainer) || (!atomic_load(&trainer->table->is_leaving) && add_the_rest(trainer)))
        return error_code(api_error());
    meter_note_leaving(trainer->table);
    return depart(trainer, timeout_ms);
}

/* Steps that are only a toy's are so short that any lag is many of them. */
static void warn_of_drift(st_trainer *trainer)
{
    st_time lag = table_counters(trainer->table).lag, step_time = trainer->trainer.step_time;
    char line[KEY_TEXT];
    if (lag < 5 * SECOND || step_time == 0 || (double)lag < 2 * USEFUL_LAG * (double)step_time)
        return;
    text_format(line, sizeof line,
                "the others' steps came %lld steps late, so the trainers' models may have drifted too far "
                "apart for their mean to be good",
                (long long)(lag / step_time));
    log_warning(trainer->table, line);
}

static int finish(st_trainer *trainer, int timeout_ms)
{
    if (!trainer->table->simulated)
        warn_of_drift(trainer);
    drivers_note(&trainer->driven, true);
    if (drivers_check_close(&trainer->driven, api_error()) || add_the_rest(trainer) ||
        table_finish(trainer->table, timeout_ms) || trainer_reset(&trainer->trainer, api_error())) {
        drivers_note(&trainer->driven, false);
        return error_code(api_error());
    }
    return ST_OK;
}

int st_trainer_close(st_trainer *trainer, int timeout_ms)
{
    if (trainer && trainer->has_ended)
        return ST_OK;
    st_time began = clock_now();
    if (check_trainer(trainer) || (!atomic_load(&trainer->table->is_leaving) && finish(trainer, timeout_ms)))
        return error_code(api_error());
    st_time taken_ms = trainer->table->simulated ? 0 : (clock_now() - began) / MILLISECOND;
    return depart(trainer, timeout_ms < 0 ? -1 : (int)later(0, timeout_ms - taken_ms));
}

int st_trainer_averages_gradients(const st_trainer *trainer)
{
    return trainer && trainer->is_steered && simulated_invitation()->averages;
}

int st_trainer_average_gradients(st_trainer *trainer, float *const *gradients)
{
    if (check_trainer(trainer))
        return error_code(api_error());
    if (!gradients)
        return FAIL(api_error(), ST_EINVAL, "gradients is NULL");
    return st_trainer_averages_gradients(trainer) ? simulated_average(trainer->table, gradients, api_error())
                                                  : ST_OK;
}
