#include "core/sync/lag.h"

#include <math.h>

#include "core/sync/schedule.h"

#define ESTIMATE_EVERY (250 * MILLISECOND)
#define LEAST_MEMORY SECOND

/* Beside all that the tensor has had, so that tensors count by their sizes and not by their units. */
void lag_note_change(struct link *link, size_t chunk, double norm)
{
    const struct node *node = link->node;
    size_t tensor = node->table->chunks[chunk].tensor;
    double energy = norm * norm / node->shares[tensor].moved * (double)node->table->tensors[tensor].count;
    if (!isfinite(energy) || link->state != LINK_LIVE)
        return;
    link->owed_chunks[chunk].waiting += energy;
    link->lag.waiting += energy;
    link->lag.has_changed = true;
}

/* Only some pieces know what was owed before them, and they stand for the rest. */
static double share_left(struct lag *lag, const struct planned_piece *piece, double left)
{
    if (left == 0 || piece->codec->lossless)
        return 0;
    double least = fmin(1, left * left / (piece->before * piece->before));
    if (!piece->measured)
        return lag->conveyed > 0 ? fmax(least, 1 - lag->conveyed) : least;
    lag->conveyed += (1 - least - lag->conveyed) / (lag->conveyed > 0 ? 8 : 1);
    return least;
}

void lag_note_piece(struct link *link, const struct planned_piece *piece, double left)
{
    double share = share_left(&link->lag, piece, left);
    for (size_t chunk = piece->chunk; chunk < piece->chunk + piece->chunks; chunk++) {
        struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
        double gone = owed_chunk->waiting * (owed_chunk->parked ? 1 : 1 - share);
        owed_chunk->waiting -= gone;
        link->lag.waiting -= gone;
        link->lag.departed += gone;
    }
}

/* A trainer whose steps are short needs to know sooner. */
static st_time between_estimates(const struct link *link)
{
    st_time step_time = link->node->forest->step_clock.step_time;
    return step_time > 0 ? earlier(ESTIMATE_EVERY, 4 * step_time) : ESTIMATE_EVERY;
}

/* A link of many on a slow line has its turn seldom. Until then, adds have waited at least as long as they
 * have. */
static void note_long_wait(struct link *link)
{
    struct lag *lag = &link->lag;
    st_time waited =
        lag->counted > 0 && schedule_has_work(link) ? from_seconds(fmin(lag->area / lag->counted, 1e6)) : 0;
    if (waited <= later(LEAST_MEMORY, lag->wait + lag->wait / 4))
        return;
    lag->wait = waited;
    lag->is_new = lag->is_urgent = true;
}

void lag_advance(struct link *link, st_time now)
{
    struct lag *lag = &link->lag;
    lag->area += lag->counted * to_seconds(now - lag->counted_at);
    lag->counted_at = now;
    lag->counted = fmax(0, lag->waiting);
    if (!lag->has_changed || now < lag->estimated_at + between_estimates(link))
        return;
    if (lag->departed == 0) {
        note_long_wait(link);
        return;
    }

    double memory = to_seconds(later(LEAST_MEMORY, lag->wait));
    double kept = exp(-to_seconds(now - lag->estimated_at) / memory);
    lag->is_new = lag->past_departed > 0;
    lag->past_area = kept * lag->past_area + lag->area;
    lag->past_departed = kept * lag->past_departed + lag->departed;
    lag->area = lag->departed = 0;
    lag->has_changed = false;
    lag->wait = from_seconds(fmin(lag->past_area / lag->past_departed, 1e6));
    lag->is_new |= lag->wait > LEAST_MEMORY;
    lag->estimated_at = now;
}

struct age lag_of_links(const struct node *node, const struct link *except)
{
    uint64_t sources = 0;
    double seconds = 0, delay = 0;
    EACH_LINK (link, node) {
        if (link == except || !link_is_live(link))
            continue;
        sources += link->lag.heard.sources;
        seconds += (double)link->lag.heard.sources * to_seconds(link->lag.heard.mean);
        delay += (double)link->lag.heard.sources * to_seconds(link->lag.heard.delay);
    }
    double count = fmax(1, (double)sources);
    return (struct age){sources, from_seconds(seconds / count), from_seconds(delay / count)};
}

void lag_recount(struct node *node)
{
    struct age age = lag_of_links(node, NULL);
    node->counters.lag = age.mean;
    node->counters.delay = age.delay;
}
