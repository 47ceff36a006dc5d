/* Members that come without knowing the table's tensors: a visitor that only asks for a report, and a relay
 * that learns them from a member, or else from the first that could found the table. */
#include <stdlib.h>

#include "backends/handle.h"
#include "backends/servers.h"

/* A relay that has just started lets the members of a surviving table call before it turns to a founder. */
#define SURVIVORS_TIME (2500 * MILLISECOND)

static const st_tensor nothing = {"", 1, (const int64_t[]){0}, NULL};

struct scout {
    const char *address;
    struct options options; /* as given, and for a relay what it has learnt of `servers` */
    struct options current; /* of the handle */
    st_table *table;
    struct report report;
    struct error *error;

    /* For the steps on the loop: */
    const st_tensor *tensors;
    size_t count;
    int status;
};

/* The rules name tensors, and a scout has none. */
static void make_plain(struct scout *scout)
{
    struct options *plain = &scout->current;
    *plain = scout->options;
    plain->rule_count = plain->shards = 0;
    plain->restore[0] = plain->servers[0] = 0;
    plain->serves = false;
    plain->expect = 1;
}

/* So that one founder's values fill all the shards, only the first server looks for a founder. */
static bool invites(const struct scout *scout)
{
    return !scout->options.serves || scout->options.server == 0;
}

static bool step_scout(st_table *table, void *scout)
{
    struct node *node = table->forest.shards[0].node;
    node_scout(node, invites(scout) ? clock_now() + SURVIVORS_TIME : NEVER);
    if (table->is_vacant)
        node_set_vacant(node, 0);
    table->is_scout = true;
    return true;
}

/* One with a log means to stay. */
static int open_scout(struct scout **out, const char *address, const struct options *options, log_writer *log,
                      struct error *error)
{
    struct scout *scout = *out = calloc(1, sizeof *scout);
    if (!scout)
        return FAIL_NO_MEMORY(error);
    scout->address = address;
    scout->options = *options;
    scout->error = error;
    if (log && options->servers[0] && servers_find_self(&scout->options, address, error))
        return error_code(error);
    make_plain(scout);
    if (handle_new(&scout->table, &nothing, 1, &scout->current, (struct observer){0}, error))
        return error_code(error);
    scout->table->is_vacant = log != NULL;
    scout->table->is_visitor = !log;
    st_on_log(scout->table, log, NULL);
    loop_await(scout->table, step_scout, scout, NEVER);
    return ST_OK;
}

static void close_scout(struct scout *scout)
{
    if (!scout)
        return;
    if (scout->table)
        handle_close(scout->table, clock_now() + SECOND);
    report_free(&scout->report);
    free(scout);
}

static bool step_read(st_table *table, void *argument)
{
    struct scout *scout = argument;
    const struct node *node = table->forest.shards[0].node;
    report_free(&scout->report);
    scout->status = report_get(&scout->report, node_report(node), scout->error);
    text_format(scout->report.address, sizeof scout->report.address, "%s", node_reporter(node));
    return true;
}

static int get_report(struct scout *scout)
{
    if (join_or_create(scout->table, scout->address, scout->error))
        return error_code(scout->error);
    loop_await(scout->table, step_read, scout, NEVER);
    return scout->status;
}

int scout_report(const char *address, const struct options *options, struct report *report,
                 struct error *error)
{
    struct scout *scout;
    bool failed = open_scout(&scout, address, options, NULL, error) || get_report(scout);
    if (!failed) {
        *report = scout->report;
        scout->report = (struct report){0};
    }
    close_scout(scout);
    return failed ? FAIL_IN(error, "cannot reach %.200s", address) : ST_OK;
}

/* The listeners stay open throughout, or someone might create the table at their address. Only the one whose
 * tensors these are is invited to found it. */
static bool step_rebuild(st_table *table, void *argument)
{
    struct scout *scout = argument;
    peers_drop_all(table);
    scout->status = handle_rebuild(table, scout->tensors, scout->count, &scout->current, scout->error);
    table->is_scout = false;
    if (scout->status)
        return true;
    if (scout->tensors == &nothing)
        return step_scout(table, scout);
    EACH_SHARD (shard, &table->forest)
        node_set_vacant(shard->node, scout->report.is_member ? 0 : scout->report.id);
    return true;
}

static int rebuild(struct scout *scout, const st_tensor *tensors, size_t count)
{
    scout->tensors = tensors;
    scout->count = count;
    loop_await(scout->table, step_rebuild, scout, NEVER);
    return scout->status;
}

/* What the relay was told of shards stands, so that a table which differs is refused. */
static int take_layout(struct scout *scout)
{
    const struct report *report = &scout->report;
    st_tensor *tensors = calloc(report->tensor_count + 1, sizeof *tensors);
    if (!tensors)
        return FAIL_NO_MEMORY(scout->error);
    for (size_t i = 0; i < report->tensor_count; i++) {
        const struct tensor *tensor = &report->tensors[i];
        tensors[i] = (st_tensor){tensor->name, (int)tensor->ndim, (const int64_t *)tensor->shape, NULL};
    }
    scout->current = scout->options;
    if (!scout->options.shards)
        scout->current.shards = max_size(report->shards, options_servers(&scout->options));
    int status = rebuild(scout, tensors, report->tensor_count);
    free(tensors);
    return status;
}

/* A relay that was given no `servers` takes the table's, if it is one of them or has only come to join. */
static int learn_servers(struct scout *scout)
{
    struct options *options = &scout->options;
    struct error unlisted;
    if (options->serves && !scout->table->is_at_home)
        return FAIL(scout->error, ST_EADDRINUSE, "it is one of `servers`, and another member answers there");
    if (options->servers[0] || !scout->report.servers[0])
        return ST_OK;
    memcpy(options->servers, scout->report.servers, sizeof options->servers);
    if (scout->table->is_at_home && servers_find_self(options, scout->address, &unlisted))
        options->servers[0] = 0;
    return ST_OK;
}

static int scout_again(struct scout *scout)
{
    make_plain(scout);
    return rebuild(scout, &nothing, 1);
}

static int try_serving(struct scout *scout)
{
    if (get_report(scout) || learn_servers(scout))
        return error_code(scout->error);
    if (!scout->report.is_member && !invites(scout) && (scout_again(scout) || get_report(scout)))
        return error_code(scout->error);
    return take_layout(scout) ? error_code(scout->error)
                              : join_or_create(scout->table, scout->address, scout->error);
}

/* At its own address it outlasts a table that has gone, or that turns out to be another. */
static int keep_serving(struct scout *scout, log_writer *log)
{
    for (;;) {
        int status = try_serving(scout);
        if (!scout->table->is_at_home || (status != ST_EMISMATCH && status != ST_ENETWORK))
            return status;
        log(NULL, ST_LOG_WARNING, scout->error->text);
        if (scout_again(scout))
            return error_code(scout->error);
    }
}

int scout_serve(st_table **out, const char *address, const struct options *options, log_writer *log,
                struct error *error)
{
    if (options->restore[0])
        return FAIL(error, ST_EINVAL,
                    "a relay takes its values from the table, so give `restore` to a trainer");
    struct scout *scout;
    bool failed = open_scout(&scout, address, options, log, error) || keep_serving(scout, log);
    if (!failed) {
        *out = scout->table;
        scout->table = NULL;
    }
    close_scout(scout);
    return failed ? FAIL_IN(error, "cannot serve %.200s", address) : ST_OK;
}

static bool step_claim(st_table *table, void *unused)
{
    (void)unused;
    listen_on_own_contacts(table);
    return true;
}

void scout_claim_address(st_table *table)
{
    loop_await(table, step_claim, NULL, NEVER);
}
