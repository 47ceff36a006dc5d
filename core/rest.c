#include "core/rest.h"

#include "core/owed.h"

#define REST_PERIOD (100 * MILLISECOND)

/* Each returns whether the chunk needs another look. */

static bool finish_if_ready(struct link *link, size_t chunk)
{
    struct debt *debt = &link->debts[chunk];
    bool stalled = debt->stalls >= STALLS_TO_PARK;
    if (debt->finish || (!debt->parked && !stalled))
        return false;
    if (stalled && debt->waited < OVERDUE_PERIODS)
        debt->waited++;
    bool yields = debt->stirred || link->node->now < link->node->forest->uplink.busy_until;
    if (debt->waited < OVERDUE_PERIODS && (!debt->parked || yields))
        return true;
    debt->finish = true;
    owed_rekey(link, chunk);
    return false;
}

static bool verify_if_ready(struct link *link, size_t chunk, bool link_is_quiet)
{
    struct debt *debt = &link->debts[chunk];
    if (!link->to_parent || !debt->unverified || debt->sum_due)
        return false;
    if (!link_is_quiet || debt->stirred)
        return true;
    debt->sum_due = true;
    link->sums_due++;
    return false;
}

static bool end_period(struct link *link)
{
    bool quiet = !link->stirred && link->line.inbox.size == 0 && link->window.sent == link->window.acked;
    bool again = false;
    for (size_t chunk = 0; chunk < link->node->table->chunk_count; chunk++) {
        struct debt *debt = &link->debts[chunk];
        again |= debt->owed > 0 ? finish_if_ready(link, chunk) : verify_if_ready(link, chunk, quiet);
        debt->stirred = false;
    }
    link->stirred = false;
    return again;
}

void rest_tick(struct link *link, st_time now)
{
    if (now >= link->rest_at) {
        link->rest_wanted = end_period(link);
        link->rest_at = NEVER;
    }
    if (link->rest_wanted && link->rest_at == NEVER)
        link->rest_at = now + REST_PERIOD;
}
