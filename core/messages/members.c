/* members: how many there are on the sender's side of the link. Each node adds up what its links say.
 * loss: a member has left, or some may have been cut off and are to be looked for. */
#include "core/doubt.h"
#include "core/duty.h"
#include "core/messages/messages.h"
#include "core/visit.h"

void members_recount(struct node *node)
{
    struct counters *counters = &node->counters;
    counters->members = 1;
    counters->trainers = !node->options->relay;
    node->forest->links -= counters->links;
    counters->links = 0;
    node->roll = node->id;
    node->spare = duty_spare(node);
    EACH_LINK (link, node) {
        if (!link_is_live(link))
            continue;
        counters->members += link->census.members;
        counters->trainers += link->census.trainers;
        node->roll += link->census.roll;
        node->spare += link->census.spare;
        counters->links++;
    }
    node->forest->links += counters->links;
    counters->most_members = max_size(counters->most_members, counters->members);
}

/* A child counts from its adoption, and hears its parent's count before that. */
void members_send(struct link *link)
{
    const struct node *node = link->node;
    const struct census *told = &link->census_told;
    struct census there = link_is_live(link) ? link->census : (struct census){0};
    struct census here = {node->counters.members - there.members, node->counters.trainers - there.trainers,
                          node->roll - there.roll, node->spare - there.spare,
                          link->to_parent && (node->leave.state != STAYING || node->candidate)};
    if ((link->to_parent && link->state != LINK_LIVE) ||
        (here.members == told->members && here.roll == told->roll && here.spare == told->spare &&
         here.going == told->going))
        return;
    size_t start = wire_begin(link, MESSAGE_MEMBERS);
    put_varint(&link->outbox, min_size(here.members, UINT32_MAX));
    put_varint(&link->outbox, min_size(here.trainers, UINT32_MAX));
    put_u64(&link->outbox, here.roll);
    put_varint(&link->outbox, here.going);
    if (forest_is_sharded(node->forest))
        put_varint(&link->outbox, min_size(here.spare, UINT32_MAX));
    wire_end(link, start);
    link->census_told = here;
}

int members_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    struct census census = {.members = get_varint(body, UINT32_MAX)};
    census.trainers = get_varint(body, census.members);
    census.roll = get_u64(body);
    census.going = get_varint(body, 1);
    census.spare = forest_is_sharded(link->node->forest) ? get_varint(body, UINT32_MAX) : 0;
    if (wire_done(body, error))
        return error_code(error);
    if (census.members < link->census.members) /* some have left, so there is room again */
        link->redirected = 0;
    if (census.members > link->census.members)
        doubt_ask_soon(link->node);
    link->node->card += census.going != link->census.going;
    link->census = census;
    members_recount(link->node);
    return ST_OK;
}

void loss_report(struct node *node, const struct link *source, uint64_t id)
{
    if (id) {
        book_forget(&node->book, id, visit_time(node, 0));
    } else {
        node->troubled_at = node->now;
        visit_everyone(node, false);
    }
    wire_spread(node, source, MESSAGE_LOSS, &id, 1);
}

int loss_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    uint64_t id = get_varint(body, UINT64_MAX);
    if (wire_done(body, error))
        return error_code(error);
    if (link->state == LINK_LIVE)
        loss_report(link->node, link, id);
    return ST_OK;
}
