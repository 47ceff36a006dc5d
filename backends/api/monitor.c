/* The functions of sharedtensor.h that watch a member. */
#include <math.h>

#include "backends/api/api.h"
#include "backends/instrument/simulated.h"
#include "core/report.h"

static bool step_most_owed(st_table *table, void *out)
{
    double most = 0;
    for (size_t tensor = 0; tensor < table->forest.layout.tensor_count; tensor++)
        most = fmax(most, forest_owed(&table->forest, tensor));
    *(double *)out = most;
    return true;
}

static double most_owed(st_table *table)
{
    double most = 0;
    if (table->simulated)
        return simulated_owed(table);
    loop_await(table, step_most_owed, &most, NEVER);
    return most;
}

struct counters table_counters(st_table *table)
{
    if (table->simulated)
        return simulated_counters();
    pthread_mutex_lock(&table->mutex);
    struct counters now = table->counters;
    pthread_mutex_unlock(&table->mutex);
    return now;
}

/* The index of the figure, or a negative code. */
static int choose_figure(const st_table *table, const char *const names[], const char *name,
                         const double *out)
{
    if (api_check_table(table))
        return error_code(api_error());
    if (!name || !out)
        return FAIL(api_error(), ST_EINVAL, "%s is NULL", name ? "out" : "the name");
    return text_choose(name, names_in_array, names, "figure", "", api_error());
}

static struct device_figures figures_of(const struct device *device)
{
    guard_lock(&device->guard, 0);
    struct device_figures figures = device->figures;
    guard_unlock(&device->guard, 0);
    return figures;
}

int st_stat(st_table *table, const char *name, double *out)
{
    static const char *const names[] = {"members",    "trainers",       "links",          "moves",
                                        "bytes_sent", "bytes_received", "repair_bytes",   "owed",
                                        "device",     "device_bytes",   "pinned_bytes",   "host_elements",
                                        "shards",     "held",           "recorded_bytes", "lag_s",
                                        NULL};
    int index = choose_figure(table, names, name, out);
    if (index < 0)
        return index;
    if (simulated_look(table, table->forest.layout.tensor_count + (size_t)index, api_error()))
        return error_code(api_error());
    struct counters now = table_counters(table);
    uint64_t counts[] = {now.members,    counters_trainers(&now), now.links,       now.moves,
                         now.bytes_sent, now.bytes_received,      now.repair_bytes};
    if ((size_t)index < COUNT_OF(counts)) {
        *out = (double)counts[index];
    } else if ((size_t)index == COUNT_OF(counts)) {
        *out = most_owed(table);
    } else {
        struct device_figures figures = figures_of(forest_device(&table->forest));
        double numbers[] = {forest_device(&table->forest)->number, (double)figures.device_bytes,
                            (double)figures.pinned_bytes,          (double)figures.host_elements,
                            (double)table->forest.layout.shards,   (double)forest_elements(&table->forest),
                            (double)record_bytes(table->record),   to_seconds(now.lag)};
        *out = numbers[(size_t)index - COUNT_OF(counts) - 1];
    }
    return ST_OK;
}

int st_layout(st_table *table, size_t tensor, st_block *blocks, size_t room, size_t *count)
{
    if (api_check_table(table) || layout_check_index(&table->forest.layout, tensor, api_error()))
        return error_code(api_error());
    if (!count || (!blocks && room > 0))
        return FAIL(api_error(), ST_EINVAL, "%s is NULL", count ? "blocks" : "count");
    const struct forest *forest = &table->forest;
    *count = forest->layout.splits[tensor].blocks;
    for (size_t i = 0; i < min_size(room, *count); i++) {
        struct block block = layout_block(&forest->layout, tensor, i);
        blocks[i] = (st_block){block.first, block.count, (int)block.shard,
                               forest->servers ? (int)(block.shard % forest->servers) : -1};
    }
    return ST_OK;
}

struct link_request {
    size_t index;
    struct link_figures figures;
    bool found;
};

static bool step_link(st_table *table, void *argument)
{
    struct link_request *request = argument;
    request->found = forest_link_figures(&table->forest, request->index, &request->figures);
    return true;
}

static int look_at_link(st_table *table, struct link_request *request)
{
    loop_await(table, step_link, request, NEVER);
    return request->found ? ST_OK
                          : FAIL(api_error(), ST_ERANGE, "there is no link %zu just now", request->index);
}

int st_link_stat(st_table *table, size_t link, const char *name, double *out)
{
    static const char *const names[] = {"to_parent", "members",      "rtt_s",        "rate_bps",
                                        "owed",      "overshoot",    "bytes_sent",   "bytes_received",
                                        "shard",     "received_bps", "capacity_bps", NULL};
    struct link_request request = {.index = link};
    int index = choose_figure(table, names, name, out);
    if (index < 0 || look_at_link(table, &request))
        return error_code(api_error());
    const struct link_figures *it = &request.figures;
    double figures[] = {
        it->to_parent,     (double)it->members, to_seconds(it->rtt),    it->rate_bps,
        it->owed,          it->overshoot,       (double)it->bytes_sent, (double)it->bytes_received,
        (double)it->shard, it->received_bps,    it->capacity_bps};
    *out = figures[index];
    return ST_OK;
}

static int check_room(const st_table *table, const char *out, size_t size)
{
    if (api_check_table(table))
        return error_code(api_error());
    return out && size > 0 ? ST_OK : FAIL(api_error(), ST_EINVAL, "there is no room for the text");
}

int st_link_address(st_table *table, size_t link, char *out, size_t size)
{
    struct link_request request = {.index = link};
    if (check_room(table, out, size) || look_at_link(table, &request))
        return error_code(api_error());
    text_format(out, size, "%s", request.figures.address);
    return ST_OK;
}

struct text_request {
    const char *text; /* the loop's */
    char *out;
    size_t size;
};

static bool step_text(st_table *table, void *argument)
{
    (void)table;
    const struct text_request *request = argument;
    text_format(request->out, request->size, "%s", request->text);
    return true;
}

int st_address(st_table *table, char *out, size_t size)
{
    if (check_room(table, out, size))
        return error_code(api_error());
    loop_await(table, step_text, &(struct text_request){table->address, out, size}, NEVER);
    return ST_OK;
}

int st_last_link_error(st_table *table, char *out, size_t size)
{
    if (check_room(table, out, size))
        return error_code(api_error());
    loop_await(table, step_text, &(struct text_request){table->link_failure.text, out, size}, NEVER);
    return ST_OK;
}

static bool step_set_log(st_table *table, void *log)
{
    table->log = *(struct log *)log;
    log_unused_restore(table);
    return true;
}

int st_on_log(st_table *table, void (*write)(void *context, st_log_level level, const char *line),
              void *context)
{
    if (api_check_table(table))
        return error_code(api_error());
    loop_await(table, step_set_log, &(struct log){.write = write, .context = context}, NEVER);
    return ST_OK;
}
