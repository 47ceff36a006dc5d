/* The sites where nodes can be, and what lies between them: either the edges of a graph, or measurements. */
#ifndef NETSIM_MAP_H
#define NETSIM_MAP_H

#include "base/bytes.h"
#include "netsim/channel.h"
#include "netsim/settings.h"

enum { SITE_NAME = 96, MAX_SITES = 4096 };

#define NO_PATH ((st_time)-2)
#define NOT_MAPPED ((st_time)-1) /* the network's own `latency` holds */

/* One direction. */
struct edge {
    size_t from, to;
    st_time latency;
    struct channel channel;
    size_t next; /* the next edge out of `from`, plus 1 */
};

/* What all of a site's measured paths share. A channel without capacity is no limit. */
struct site_line {
    struct channel up, down;
};

/* All zeros is no map: every node is alike. Matrices are [from, to]. */
struct map {
    size_t sites;
    char (*names)[SITE_NAME];
    st_time *latencies;
    size_t *used, used_count; /* the sites that get nodes, in order */

    struct buffer edges;
    size_t *first_edges;          /* out of each site, plus 1 */
    uint32_t *last_edges;         /* a matrix: of each route, plus 1 */
    struct channel *measured;     /* a matrix, or NULL */
    struct site_line *site_lines; /* or NULL */

    double line_bps; /* of each node; 0: the network's `bandwidth` */
    char note[1536]; /* what had to be assumed; "" if nothing */
};

/* Gives the map unnamed sites, all used, with every latency NOT_MAPPED. Free it whatever the result. */
int map_init(struct map *map, size_t sites, struct error *error);
void map_free(struct map *map);

/* Parallel edges of equal latency become one, with the bandwidth of both. */
int map_add_edge(struct map *map, size_t from, size_t to, st_time latency, double bps, struct error *error);
bool map_has_edge(const struct map *map, size_t from, size_t to);

/* Finds the route of least latency between every two sites. */
int map_route(struct map *map, struct error *error);

/* A measurement that is missing takes the value of the way back. Pairs that have neither go into the note. */
void map_fill_gaps(struct map *map, const char *path, bool of_bandwidths);

/* A site that no chain of others joins to site 0; 0 if there is none. */
int map_find_cut_off(const struct map *map, size_t *site, struct error *error);

/* By name, or else by number. */
int map_find_site(const struct map *map, const char *name, size_t *site, struct error *error);

/* Uses only the sites of a comma list. */
int map_use(struct map *map, const char *list, struct error *error);

/* Nodes take the used sites in order. Where they are more, neighbours in number share a site. */
size_t map_site_of(const struct map *map, size_t node, size_t nodes);

bool map_joins(const struct map *map, size_t a, size_t b);
st_time map_latency(const struct map *map, size_t from, size_t to); /* negative if it has none */

/* The last channel on the way from `from` to *at, which moves back to its start; NULL if there is none. */
struct channel *map_hop_back(const struct map *map, size_t from, size_t *at);

/* The lines of two sites that a path between them passes as well. Returns how many limit it. */
size_t map_site_lines(const struct map *map, size_t from, size_t to, struct channel *lines[2]);

static inline bool map_has_bandwidths(const struct map *map)
{
    return map->last_edges || map->measured;
}

#endif
