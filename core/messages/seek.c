/* seek: is this member in the tree? Whoever can account for it answers, and the answer spreads as the
 * question does. gone: members that have gone, for one that was cut off at the time. */
#include "core/messages/messages.h"
#include "core/tree/roll.h"

int seek_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    uint64_t id = get_varint(body, UINT64_MAX), is_answer = get_varint(body, 1);
    if (wire_done(body, error))
        return error_code(error);
    bool answers = !is_answer && roll_knows_fate(link->node, id);
    if (link->state == LINK_LIVE) {
        roll_note_seek(link->node, id, is_answer);
        wire_spread(link->node, answers ? NULL : link, MESSAGE_SEEK, (uint64_t[]){id, is_answer || answers},
                    2);
    }
    return ST_OK;
}

static void put_fate(struct link *link, struct fate fate)
{
    size_t start = wire_begin(link, MESSAGE_GONE);
    put_u64(&link->outbox, fate.id);
    put_varint(&link->outbox, fate.has_died);
    wire_end(link, start);
}

void gone_send(struct link *link)
{
    const struct roll *roll = &link->node->roll;
    for (size_t i = 0; i < min_size(roll->gone_count, MOST_GONE); i++)
        put_fate(link, roll->gone[i]);
}

int gone_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    struct fate fate = {.id = get_u64(body)};
    fate.has_died = get_varint(body, 1);
    if (wire_done(body, error))
        return error_code(error);
    if (link->state != LINK_LIVE || roll_knows_fate(link->node, fate.id))
        return ST_OK;
    roll_strike(link->node, fate);
    EACH_LINK (other, link->node)
        if (other != link && link_is_flowing(other))
            put_fate(other, fate);
    return ST_OK;
}
