/* The network between a fleet's machines, as measured. */
#ifndef STBENCH_PROBE_CHART_H
#define STBENCH_PROBE_CHART_H

#include "netsim/map.h"
#include "tools/stbench/fleet/fleet.h"

/* The work grows with the square. */
enum { MOST_CHARTED = 256 };

/* Rates are those of IP packets, as in a scenario. 0 is unmeasured. */
struct chart_site {
    struct fleet_host *host;
    char name[SITE_NAME];
    double up_bps, down_bps;
};

struct chart_path {
    st_time round_trip; /* 0: neither end can dial the other */
    bool backwards;     /* the far end is the one that dials */
    double bps;
};

struct chart {
    struct fleet *fleet;
    struct chart_site *sites;
    size_t count;
    struct chart_path *paths; /* [from, to] */

    st_time duration; /* of a stream, at least */
    size_t pairs;     /* that stream at once */
    size_t streamed;  /* paths and lines so far */
    st_time began;
};

static inline struct chart_path *chart_path(const struct chart *chart, size_t from, size_t to)
{
    return &chart->paths[from * chart->count + to];
}

/* Gives each machine a site. Free it whatever the result. */
int chart_init(struct chart *chart, struct fleet *fleet, st_time duration, size_t pairs, struct error *error);
void chart_free(struct chart *chart);

/* Says on stderr how far it is, and who cannot reach whom. */
int chart_measure(struct chart *chart, struct error *error);

#endif
