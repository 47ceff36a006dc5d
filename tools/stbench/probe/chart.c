/* Which hosts become sites, and under what names. */
#include "tools/stbench/probe/chart.h"

#include <stdlib.h>

enum naming { BY_NAME, BY_ADDRESS, BY_NUMBER };

static bool is_first_at_its_address(const struct fleet *fleet, const struct fleet_host *host)
{
    const struct fleet_host *first = fleet->hosts;
    while (strcmp(first->ip, host->ip) != 0)
        first++;
    return first == host;
}

/* Ranks that share a machine are one site, unless that would leave only one. */
static void choose_sites(struct chart *chart)
{
    const struct fleet *fleet = chart->fleet;
    for (int all = 0; all <= 1 && chart->count < 2; all++) {
        chart->count = 0;
        for (struct fleet_host *host = fleet->hosts; host < fleet->hosts + fleet->count; host++)
            if (all || is_first_at_its_address(fleet, host))
                chart->sites[chart->count++].host = host;
    }
}

/* Returns whether all the names differ. A rank's name goes on after a space, and a login's has its user
 * first. */
static bool name_sites(const struct chart *chart, enum naming naming)
{
    bool distinct = true;
    for (size_t i = 0; i < chart->count; i++) {
        struct chart_site *site = &chart->sites[i];
        const char *at_sign = strchr(site->host->name, '@');
        const char *name = naming == BY_ADDRESS ? site->host->ip : at_sign ? at_sign + 1 : site->host->name;
        text_format(site->name, SITE_NAME, "%.*s", (int)min_size(strcspn(name, " ,;\"#"), SITE_NAME - 8),
                    name);
        if (naming == BY_NUMBER)
            text_append(site->name, SITE_NAME, "-%zu", i);
        distinct &= site->name[0] != '\0';
        for (size_t other = 0; other < i; other++)
            distinct &= !text_same(chart->sites[other].name, site->name);
    }
    return distinct;
}

int chart_init(struct chart *chart, struct fleet *fleet, st_time duration, size_t pairs, struct error *error)
{
    *chart = (struct chart){fleet, calloc(fleet->count, sizeof *chart->sites), .duration = duration,
                            .pairs = pairs};
    if (!chart->sites)
        return FAIL_NO_MEMORY(error);
    choose_sites(chart);
    if (chart->count < 2 || chart->count > MOST_CHARTED)
        return FAIL(error, ST_EINVAL, "probe measures between 2 to %d hosts, and has %zu", MOST_CHARTED,
                    chart->count);
    if (!name_sites(chart, BY_NAME) && !name_sites(chart, BY_ADDRESS))
        name_sites(chart, BY_NUMBER);
    chart->paths = calloc(chart->count * chart->count, sizeof *chart->paths);
    return chart->paths ? ST_OK : FAIL_NO_MEMORY(error);
}

void chart_free(struct chart *chart)
{
    free(chart->sites);
    free(chart->paths);
}
