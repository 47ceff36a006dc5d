#include "scenarios/workloads/workload.h"

#include <string.h>

#include "scenarios/workloads/plugin.h"

static const struct workload *const workloads[] = {&workload_char_rnn,  &workload_impulse, &workload_walk,
                                                   &workload_quadratic, &workload_trace,   &workload_command};

const struct workload *workload_at(size_t index)
{
    return index < COUNT_OF(workloads) ? workloads[index] : workload_plugin_at(index - COUNT_OF(workloads));
}

const char *workload_names(const void *context, size_t index)
{
    (void)context;
    return workload_at(index) ? workload_at(index)->name : NULL;
}

static bool names_plugin(const char *text)
{
    const char *dot = strrchr(text, '.');
    return strchr(text, '/') || (dot && strcmp(dot, ".so") == 0);
}

static int parse_workload(const struct key *key, const char *text, void *field, struct error *error)
{
    if (!names_plugin(text))
        return key_choice.parse(key, text, field, error);
    int index = workload_plugin_load(text, error);
    if (index < 0)
        return index;
    *(size_t *)field = COUNT_OF(workloads) + (size_t)index;
    return ST_OK;
}

static void print_workload(const struct key *key, const void *field, char out[KEY_TEXT])
{
    key_choice.print(key, field, out);
}

const struct key_type key_workload = {
    .parse = parse_workload, .print = print_workload, .is_path = names_plugin};

size_t tensor_elements(const st_tensor *tensor)
{
    size_t count = 1;
    for (int d = 0; d < tensor->ndim; d++)
        count *= (size_t)tensor->shape[d];
    return count;
}
