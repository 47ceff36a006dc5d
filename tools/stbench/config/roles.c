#include "tools/stbench/config/roles.h"

#include <stdlib.h>

static bool take_number(const char **text, size_t *number)
{
    char *end;
    *text += strspn(*text, " \t");
    if (**text < '0' || **text > '9')
        return false;
    *number = strtoul(*text, &end, 10);
    *text = end + strspn(end, " \t");
    return true;
}

/* A count, or the nodes themselves, as in "0-3" or "0, 1, 2-3". False for anything else. */
static bool count_servers(const char *text, size_t *count)
{
    const char *rest = text;
    *count = 0;
    if (!*text || (take_number(&rest, count) && !*rest))
        return true;
    *count = 0;
    for (size_t first, last; take_number(&text, &first) && first == *count; text++) {
        last = first;
        if (*text == '-' && (text++, !take_number(&text, &last) || last < first || last >= MAX_NODES))
            return false;
        *count = last + 1;
        if (*text != ',')
            return !*text;
    }
    return false;
}

int run_check_servers(const struct run *run, struct error *error)
{
    size_t servers;
    if (!count_servers(run->engine.servers, &servers))
        return FAIL(error, ST_EINVAL,
                    "servers = %.200s: in a scenario the servers are the first nodes, so give their number, "
                    "such as 4, or name them, as in 0-3; the key is not swept",
                    run->engine.servers);
    if (servers > MAX_SERVERS)
        return FAIL(error, ST_EINVAL, "there are more than %d servers", MAX_SERVERS);
    if (servers >= run->network.nodes)
        return FAIL(error, ST_EINVAL, "%zu servers leave no worker among %zu nodes; `nodes` counts both",
                    servers, run->network.nodes);
    return ST_OK;
}

int run_check_server_reach(const struct run *run, const struct network *network, struct error *error)
{
    struct schedule schedule;
    size_t servers = run_servers(run);
    int status = run_read_faults(run, &schedule, error);
    for (size_t server = 0; server < servers && status == ST_OK; server++) {
        if (schedule_is_late(&schedule, server))
            status = FAIL(error, ST_EINVAL, "node %zu is a server, so it cannot join late", server);
        for (size_t node = servers; network && node < run->network.nodes && status == ST_OK; node++)
            if (!network_connects(network, node, server))
                status =
                    FAIL(error, ST_EINVAL, "node %zu cannot dial node %zu, which is a server", node, server);
    }
    schedule_free(&schedule);
    return status;
}

size_t run_servers(const struct run *run)
{
    size_t servers;
    return count_servers(run->engine.servers, &servers) ? servers : 0;
}

size_t run_worker_at(const struct run *run, size_t node)
{
    return node < run_servers(run) ? NO_NODE : node - run_servers(run);
}

int run_list_server(char list[KEY_TEXT], const char *address, struct error *error)
{
    if (!text_append(list, KEY_TEXT, "%s%s", list[0] ? "," : "", address))
        return FAIL(error, ST_EINVAL, "the servers' addresses come to more than %d bytes", KEY_TEXT - 1);
    return ST_OK;
}

void run_member_options(const struct run *run, size_t node, const char *addresses, struct options *out)
{
    size_t servers = run_servers(run);
    *out = run->engine;
    text_format(out->servers, sizeof out->servers, "%s", addresses && servers > 0 ? addresses : "");
    for (size_t server = 0; !addresses && server < servers; server++)
        text_append(out->servers, sizeof out->servers, "%s%zu", server ? "," : "", server);
    out->nodes = run->network.nodes;
    out->relay = out->serves = node < servers;
    out->server = out->serves ? node : 0;
}

static size_t shards_asked(const struct run *run)
{
    struct options options;
    run_member_options(run, run_servers(run), NULL, &options);
    return options_shards(&options);
}

size_t run_shards(const struct run *run, size_t elements)
{
    size_t asked = shards_asked(run);
    return asked == SHARDS_BY_SIZE ? layout_most_shards(elements) : asked;
}

int run_layout(const struct run *run, const struct model *model, struct layout *layout, struct error *error)
{
    return layout_init(layout, model->tensors, model->tensor_count, shards_asked(run), error);
}
