/* steps: the most steps that a trainer of the table has taken. It is told when it has grown by a thirtieth,
 * so a whole job takes a few hundred. replaced: a rival table's values are taking the place of this one's. */
#include "core/messages/messages.h"
#include "core/tree/rival.h"

/* Else many trees would each tell every one of the first steps. */
#define LEAST_PAUSE (500 * MILLISECOND)

void steps_send(struct link *link)
{
    const struct origin *origin = &link->node->origin;
    bool pauses = link->node->forest->count > 1 && link->steps_told > 0 &&
                  link->node->now < link->steps_told_at + LEAST_PAUSE;
    if (pauses || link->state != LINK_LIVE || origin->steps <= link->steps_told + link->steps_told / 30)
        return;
    size_t start = wire_begin(link, MESSAGE_STEPS);
    put_u64(&link->outbox, origin->id);
    put_varint(&link->outbox, origin->steps);
    wire_end(link, start);
    link->steps_told = origin->steps;
    link->steps_told_at = link->node->now;
}

int steps_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    struct origin *origin = &link->node->origin;
    uint64_t table = get_u64(body), steps = get_varint(body, INT64_MAX);
    if (wire_done(body, error))
        return error_code(error);
    if (table == origin->id) {
        origin->steps = max_size(origin->steps, steps);
        link->steps_told = max_size(link->steps_told, steps);
    }
    return ST_OK;
}

int replaced_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    uint64_t steps = get_varint(body, INT64_MAX);
    if (wire_done(body, error))
        return error_code(error);
    if (link->state == LINK_LIVE)
        rival_note_replaced(link->node, link, steps);
    return ST_OK;
}
