#include "netsim/map.h"

#include <stdlib.h>

#include "netsim/events.h"

int map_init(struct map *map, size_t sites, struct error *error)
{
    if (sites == 0 || sites > MAX_SITES)
        return FAIL(error, ST_EINVAL, "it has %zu sites, and there must be from 1 to %d", sites, MAX_SITES);
    map->sites = map->used_count = sites;
    map->names = calloc(sites, sizeof *map->names);
    map->latencies = calloc(sites * sites, sizeof *map->latencies);
    map->used = calloc(MAX_SITES, sizeof *map->used);
    map->first_edges = calloc(sites, sizeof *map->first_edges);
    if (!map->names || !map->latencies || !map->used || !map->first_edges)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < sites * sites; i++)
        map->latencies[i] = NOT_MAPPED;
    for (size_t i = 0; i < sites; i++) {
        text_format(map->names[i], SITE_NAME, "%zu", i);
        map->used[i] = i;
    }
    return ST_OK;
}

void map_free(struct map *map)
{
    free(map->names);
    free(map->latencies);
    free(map->used);
    free(map->first_edges);
    free(map->last_edges);
    free(map->measured);
    free(map->site_lines);
    buffer_free(&map->edges);
}

static struct edge *edge_numbered(const struct map *map, size_t number)
{
    return number ? (struct edge *)(void *)map->edges.data + number - 1 : NULL;
}

static struct edge *find_edge(const struct map *map, size_t from, size_t to, st_time latency)
{
    struct edge *edge = edge_numbered(map, map->first_edges[from]);
    while (edge && (edge->to != to || (latency >= 0 && edge->latency != latency)))
        edge = edge_numbered(map, edge->next);
    return edge;
}

bool map_has_edge(const struct map *map, size_t from, size_t to)
{
    return find_edge(map, from, to, -1);
}

int map_add_edge(struct map *map, size_t from, size_t to, st_time latency, double bps, struct error *error)
{
    struct edge *edge = find_edge(map, from, to, latency);
    if (!edge) {
        if (!(edge = buffer_reserve(&map->edges, sizeof *edge)))
            return FAIL_NO_MEMORY(error);
        *edge = (struct edge){from, to, latency, .next = map->first_edges[from]};
        map->edges.size += sizeof *edge;
        map->first_edges[from] = map->edges.size / sizeof *edge;
    }
    channel_set_capacity(&edge->channel, edge->channel.capacity_bps + bps);
    return ST_OK;
}

/* Dijkstra's algorithm, as a signal that spreads from one site in virtual time. */
struct signal {
    const struct map *map;
    struct events events;
    st_time *latencies;
    uint32_t *last_edges;
};

static void on_reached(void *subject, size_t site)
{
    struct signal *signal = subject;
    if (signal->latencies[site] < signal->events.now)
        return;
    for (size_t number = signal->map->first_edges[site]; number;) {
        const struct edge *edge = edge_numbered(signal->map, number);
        st_time arrival = signal->events.now + edge->latency;
        if (signal->latencies[edge->to] == NO_PATH || arrival < signal->latencies[edge->to]) {
            signal->latencies[edge->to] = arrival;
            signal->last_edges[edge->to] = (uint32_t)number;
            events_at(&signal->events, arrival, on_reached, signal, edge->to);
        }
        number = edge->next;
    }
}

int map_route(struct map *map, struct error *error)
{
    size_t n = map->sites;
    struct signal signal = {.map = map};
    if (!(map->last_edges = calloc(n * n, sizeof *map->last_edges)))
        return FAIL_NO_MEMORY(error);
    for (size_t from = 0; from < n; from++) {
        signal.latencies = map->latencies + from * n;
        signal.last_edges = map->last_edges + from * n;
        for (size_t to = 0; to < n; to++)
            signal.latencies[to] = to == from ? 0 : NO_PATH;
        signal.events.now = 0;
        on_reached(&signal, from);
        while (events_step(&signal.events, NEVER))
            continue;
        signal.latencies[from] = NOT_MAPPED;
    }
    bool failed = signal.events.heap.failed;
    buffer_free(&signal.events.heap);
    return failed ? FAIL_NO_MEMORY(error) : ST_OK;
}

void map_fill_gaps(struct map *map, const char *path, bool of_bandwidths)
{
    size_t n = map->sites, gaps = 0;
    for (size_t at = 0; at < n * n; at++) {
        size_t back = at % n * n + at / n;
        if (at == back || map->latencies[at] == NO_PATH)
            continue;
        if (of_bandwidths && map->measured[at].capacity_bps == 0) {
            channel_set_capacity(&map->measured[at], map->measured[back].capacity_bps);
            gaps += at < back && map->measured[at].capacity_bps == 0 && map->latencies[back] != NO_PATH;
        } else if (!of_bandwidths && map->latencies[at] == NOT_MAPPED) {
            gaps += map->latencies[back] == NOT_MAPPED;
            map->latencies[at] = map->latencies[back] < 0 ? NO_PATH : map->latencies[back];
        }
    }
    if (gaps)
        text_append(map->note, sizeof map->note, "%s%s: %zu pairs have no value, and %s",
                    map->note[0] ? "; " : "", path, gaps, of_bandwidths ? "get no limit" : "cannot connect");
}

int map_find_cut_off(const struct map *map, size_t *site, struct error *error)
{
    size_t *order = calloc(map->sites, sizeof *order), reached = 1; /* those reached, and then the others */
    if (!order)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < map->sites; i++)
        order[i] = i;
    for (size_t next = 0; next < reached; next++) {
        for (size_t i = reached; i < map->sites; i++) {
            size_t other = order[i];
            if (!map_joins(map, order[next], other))
                continue;
            order[i] = order[reached];
            order[reached++] = other;
        }
    }
    *site = 0;
    for (size_t i = reached; i < map->sites; i++)
        *site = *site ? min_size(*site, order[i]) : order[i];
    free(order);
    return ST_OK;
}

static const char *site_names(const void *context, size_t index)
{
    const struct map *map = context;
    return index < map->sites ? map->names[index] : NULL;
}

int map_find_site(const struct map *map, const char *name, size_t *site, struct error *error)
{
    char *end;
    int index = text_choose(name, site_names, map, "site", "", error);
    *site = index >= 0 ? (size_t)index : strtoul(name, &end, 10);
    return index >= 0 || (end != name && !*end && *site < map->sites) ? ST_OK : index;
}

int map_use(struct map *map, const char *list, struct error *error)
{
    char copy[KEY_TEXT];
    size_t whole;
    text_format(copy, sizeof copy, "%s", list);
    char separator = strchr(list, ',') || !map_find_site(map, list, &whole, error) ? ',' : ' ';
    map->used_count = 0;
    for (char *rest = copy; rest;) {
        const char *name = text_field(&rest, separator);
        if (name[0] && map_find_site(map, name, &map->used[map->used_count++], error))
            return error_code(error);
    }
    return map->used_count ? ST_OK : FAIL(error, ST_EINVAL, "the list is empty");
}

size_t map_site_of(const struct map *map, size_t node, size_t nodes)
{
    return map->sites ? map->used[nodes <= map->used_count ? node : node * map->used_count / nodes] : 0;
}

st_time map_latency(const struct map *map, size_t from, size_t to)
{
    return map->sites ? map->latencies[from * map->sites + to] : NOT_MAPPED;
}

bool map_joins(const struct map *map, size_t a, size_t b)
{
    return map_latency(map, a, b) != NO_PATH && map_latency(map, b, a) != NO_PATH;
}

struct channel *map_hop_back(const struct map *map, size_t from, size_t *at)
{
    size_t cell = from * map->sites + *at;
    if (*at == from)
        return NULL;
    if (map->measured && map->measured[cell].capacity_bps > 0) {
        *at = from;
        return &map->measured[cell];
    }
    struct edge *edge = map->last_edges ? edge_numbered(map, map->last_edges[cell]) : NULL;
    if (!edge)
        return NULL;
    *at = edge->from;
    return &edge->channel;
}

size_t map_site_lines(const struct map *map, size_t from, size_t to, struct channel *lines[2])
{
    size_t count = 0;
    if (!map->site_lines || from == to)
        return 0;
    if (map->site_lines[from].up.capacity_bps > 0)
        lines[count++] = &map->site_lines[from].up;
    if (map->site_lines[to].down.capacity_bps > 0)
        lines[count++] = &map->site_lines[to].down;
    return count;
}
