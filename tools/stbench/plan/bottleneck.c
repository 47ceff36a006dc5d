#include "tools/stbench/plan/bottleneck.h"

#include <stdlib.h>

#include "core/report.h"
#include "tools/stbench/config/roles.h"

/* A way, on one of the channels of its path. */
struct channel_use {
    const struct channel *channel;
    struct way way;
};

static int by_channel(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const struct channel_use *)a)->channel,
              y = (uintptr_t)((const struct channel_use *)b)->channel;
    return (x > y) - (x < y);
}

static const char *site_name(const struct map *map, size_t site, char out[SITE_NAME])
{
    text_format(out, SITE_NAME, "site %zu", site);
    return map->names && map->names[site][0] ? map->names[site] : out;
}

static const struct edge *edge_of(const struct map *map, const struct channel *channel)
{
    const struct edge *edges = (const struct edge *)(const void *)map->edges.data;
    for (size_t i = 0; i < map->edges.size / sizeof *edges; i++)
        if (&edges[i].channel == channel)
            return &edges[i];
    return NULL;
}

/* The hub of `clusters` is a site without nodes or a name. */
static void name_edge(const struct map *map, const struct edge *edge, char *out, size_t size)
{
    char from[SITE_NAME], to[SITE_NAME];
    size_t hub = map->sites - 1;
    if (map->line_bps > 0 && (edge->from == hub || edge->to == hub))
        text_format(out, size, "cluster %zu's %s", min_size(edge->from, edge->to),
                    edge->to == hub ? "uplink" : "downlink");
    else
        text_format(out, size, "the line from %s to %s", site_name(map, edge->from, from),
                    site_name(map, edge->to, to));
}

static void name_channel(const struct network *network, const struct channel_use *use, char *out, size_t size)
{
    const struct map *map = &network->map;
    const struct station *from = &network->stations[use->way.from], *to = &network->stations[use->way.to];
    char name[SITE_NAME];
    if (use->channel == &from->uplink.channel)
        text_format(out, size, "node %zu's uplink", use->way.from);
    else if (use->channel == &to->downlink.channel)
        text_format(out, size, "node %zu's downlink", use->way.to);
    else if (map->site_lines && use->channel == &map->site_lines[from->site].up)
        text_format(out, size, "the uplink of %s", site_name(map, from->site, name));
    else if (map->site_lines && use->channel == &map->site_lines[to->site].down)
        text_format(out, size, "the downlink of %s", site_name(map, to->site, name));
    else if (edge_of(map, use->channel))
        name_edge(map, edge_of(map, use->channel), out, size);
    else
        text_format(out, size, "the path from node %zu to node %zu", use->way.from, use->way.to);
}

static double capacity_of(const struct network *network, const struct channel_use *use)
{
    const struct line *ends[] = {&network->stations[use->way.from].uplink,
                                 &network->stations[use->way.to].downlink};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (use->channel == &ends[i]->channel && ends[i]->trace)
            return trace_mean_bps(ends[i]->trace);
    return use->channel->capacity_bps;
}

/* Some ways, and how much of the table they carry together. */
struct load {
    size_t ways;
    double tables;
};

static void add_load(struct load *load, struct way way, size_t shards)
{
    load->ways++;
    load->tables += (double)way.links / (double)shards;
}

/* If this is the narrowest so far, it is taken, and is then to be named. */
static bool take(struct bottleneck *bottleneck, double bps, struct load load)
{
    if (load.ways == 0 || bps / load.tables >= bottleneck->link_bps)
        return false;
    *bottleneck = (struct bottleneck){"", bps, bps / load.tables, load.ways, .line_bps = bps};
    return true;
}

static void weigh_channels(struct bottleneck *bottleneck, const struct network *network, struct buffer *list,
                           size_t shards)
{
    struct channel_use *uses = (struct channel_use *)(void *)list->data;
    size_t count = list->size / sizeof *uses;
    if (count > 0)
        qsort(uses, count, sizeof *uses, by_channel);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct load load = {0};
        while (end < count && uses[end].channel == uses[first].channel)
            add_load(&load, uses[end++].way, shards);
        if (take(bottleneck, capacity_of(network, &uses[first]), load))
            name_channel(network, &uses[first], bottleneck->name, sizeof bottleneck->name);
    }
}

static void list_uses(const struct network *network, struct way way, struct buffer *uses)
{
    size_t count = network_route(network, way.from, way.to, NULL);
    struct share *shares = calloc(count, sizeof *shares);
    uses->failed |= !shares;
    for (size_t i = shares ? network_route(network, way.from, way.to, shares) : 0; i-- > 0;)
        put_bytes(uses, &(struct channel_use){shares[i].channel, way}, sizeof(struct channel_use));
    free(shares);
}

void bottleneck_list_ways(const struct sim *sim, struct buffer *ways)
{
    struct link_figures link;
    for (size_t from = 0; from < sim->network.settings.nodes; from++)
        for (size_t i = 0; forest_link_figures(&sim->members[from].forest, i, &link); i++)
            put_bytes(ways, &(struct way){from, strtoul(link.address, NULL, 10), link.links},
                      sizeof(struct way));
}

int bottleneck_find(struct bottleneck *bottleneck, const struct plan_job *job, const struct buffer *ways,
                    struct error *error)
{
    const struct network *network = &job->network;
    size_t shards = run_shards(&job->run, job->elements);
    double bitrate_bps = job->run.engine.limits.bitrate_bps;
    struct buffer uses = {0};
    struct load sent[PLAN_MAX_NODES] = {0};
    struct bottleneck lossiest = {.link_bps = INFINITY};
    *bottleneck = lossiest;
    for (size_t i = 0; i < ways->size / sizeof(struct way); i++) {
        struct way way = ((const struct way *)(const void *)ways->data)[i];
        struct load own = {0};
        add_load(&own, way, shards);
        add_load(&sent[way.from], way, shards);
        list_uses(network, way, &uses);
        if (take(&lossiest, flow_loss_ceiling(network, way.from, way.to), own))
            text_format(lossiest.name, sizeof lossiest.name,
                        "what packet loss leaves TCP from node %zu to node %zu", way.from, way.to);
    }
    for (size_t node = 0; node < network->settings.nodes && bitrate_bps > 0; node++)
        if (take(bottleneck, bitrate_bps, sent[node]))
            text_format(bottleneck->name, sizeof bottleneck->name, "node %zu's `bitrate`", node);
    weigh_channels(bottleneck, network, &uses, shards);
    lossiest.line_bps = bottleneck->bps;
    if (lossiest.link_bps < bottleneck->link_bps)
        *bottleneck = lossiest;
    bottleneck->has_loss = isfinite(lossiest.link_bps);
    bool failed = uses.failed || ways->failed;
    buffer_free(&uses);
    return failed ? FAIL_NO_MEMORY(error) : ST_OK;
}
