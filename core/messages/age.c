/* age: how many members' adds come over the link, and how old they are by then. See core/sync/lag.h. */
#include "core/messages/messages.h"

#define OLDEST (1000000 * SECOND)

static bool is_news(struct age age, struct age told)
{
    st_time change = later(age.mean - told.mean, told.mean - age.mean);
    return age.sources != told.sources || change > told.mean / 8;
}

/* Half a round trip, but the frame's own length counts on the way there alone. */
static st_time on_the_way(const struct window *window)
{
    st_time length = window->rate > 0 ? from_seconds((double)window->last_frame / window->rate) : 0;
    return (window->rtt + earlier(length, window->rtt)) / 2;
}

void age_send(struct link *link)
{
    if (!link->lag.is_new || link->state != LINK_LIVE)
        return;
    link->lag.is_new = link->lag.is_urgent = false;
    struct age relayed = lag_of_links(link->node, link);
    struct age age = {.sources = min_size(relayed.sources + link->node->has_added, UINT32_MAX)};
    if (age.sources == 0)
        return;
    double share = (double)relayed.sources / (double)age.sources;
    st_time delay = on_the_way(link_window(link));
    age.mean = earlier((st_time)(share * (double)relayed.mean) + link->lag.wait + delay, OLDEST);
    age.delay = earlier((st_time)(share * (double)relayed.delay) + delay, OLDEST);
    if (!is_news(age, link->lag.told))
        return;
    size_t start = wire_begin(link, MESSAGE_AGE);
    put_varint(&link->outbox, age.sources);
    put_varint(&link->outbox, (uint64_t)(age.mean / MICROSECOND));
    put_varint(&link->outbox, (uint64_t)(age.delay / MICROSECOND));
    wire_end(link, start);
    link->lag.told = age;
}

int age_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    struct age age = {.sources = get_varint(body, UINT32_MAX)};
    age.mean = (st_time)get_varint(body, OLDEST / MICROSECOND) * MICROSECOND;
    age.delay = (st_time)get_varint(body, OLDEST / MICROSECOND) * MICROSECOND;
    if (wire_done(body, error))
        return error_code(error);
    link->lag.heard = age;
    lag_recount(link->node);
    return ST_OK;
}
