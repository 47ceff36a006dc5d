#include "core/sync/sender.h"

#include "core/messages/messages.h"
#include "core/sync/schedule.h"

/* One write carries frames up to about this much. */
enum { WRITE_BYTES = 1 << 17 };

/* So that no link starves. */
enum { ROTA_EVERY = 16 };

static bool has_frames(const struct link *link)
{
    if (!link_is_flowing(link) || !(schedule_has_work(link) || model_is_due(link)))
        return false;
    const struct node *node = link->node;
    bool is_in_the_way = link->state == LINK_LIVE && close_is_by_all(node) && !roll_has_doubts(node);
    return !is_in_the_way && !node_has_failed(node) &&
           !(node->host.is_backlogged && node->host.is_backlogged(link->line.mux->tag));
}

bool sender_has_frames(const struct mux *mux)
{
    EACH_CHANNEL (link, mux)
        if (has_frames(link))
            return true;
    return false;
}

/* What the link's next piece is worth to all who lack it. */
static double urgency(const struct link *link)
{
    double key = queue_top_key(&link->queue);
    return key == KEY_URGENT || key == 0 ? INFINITY : key * (double)max_size(1, link->member_count.members);
}

static bool sends_whole_shard(const struct link *link)
{
    return link->state == LINK_CATCHING_UP || model_is_due(link);
}

/* Links go by the order that holds within each, and now and then in turn. But whole shards go one after
 * another, since each is of use only when complete, and a device reads ahead. */
static bool goes_before(const struct link *a, const struct link *b, bool by_rota)
{
    if (sends_whole_shard(a) && sends_whole_shard(b))
        return a->node->shard < b->node->shard;
    return by_rota || urgency(a) == urgency(b) ? a->line.served < b->line.served : urgency(a) > urgency(b);
}

/* Whether it is held back, and that has been noted, so that there is no need to look at its links. */
static bool is_known_to_wait(const struct mux *mux, st_time now)
{
    if (now < window_opens_at(&mux->window))
        return mux->window.full_at == mux->window.sent;
    return mux->forest->uplink.held_back && mux->forest->capacity.was_held_back && now < uplink_opens_at(mux);
}

/* NULL if the connection has nothing that may go now. */
static struct link *next_on(struct mux *mux, st_time now)
{
    struct link *next = NULL;
    if (is_known_to_wait(mux, now))
        return NULL;
    EACH_CHANNEL (link, mux)
        if (has_frames(link) && window_admits(&mux->window, now) && stream_admits(link, now) &&
            (!next || goes_before(link, next, mux->frames % ROTA_EVERY == 0)))
            next = link;
    return next && uplink_admits(mux, now) ? next : NULL;
}

/* Under a bitrate, what has been encoded goes before any more is. */
static bool awaits_pacer(const struct forest *forest)
{
    if (forest->pacer.rate == 0)
        return false;
    EACH_MUX (mux, forest)
        if (mux->holds_frames)
            return true;
    return false;
}

static void send_frames(struct link *link, st_time now)
{
    bool one_at_a_time = link->node->forest->pacer.rate > 0 || link->node->host.is_backlogged;
    size_t before = link->outbox.size, enough = before + (one_at_a_time ? 1 : WRITE_BYTES);
    do {
        size_t start = link->outbox.size;
        (model_is_due(link) ? model_send : frame_send)(link, now);
        stream_sent(link, link->outbox.size - start, now);
    } while (!link->starved && !link->outbox.failed && link->outbox.size < enough &&
             !uplink_takes_turns(link->node->forest) && next_on(link->line.mux, now) == link);
    if (link->outbox.size > before) /* it is not worth a packet of its own */
        age_send(link);
}

bool sender_poll(struct forest *forest, st_time now)
{
    struct link *chosen = NULL;
    if (!pacer_allows(&forest->pacer, now) || awaits_pacer(forest))
        return false;
    EACH_MUX (mux, forest) {
        struct link *link = next_on(mux, now);
        if (link && (!chosen || mux->served < chosen->line.mux->served))
            chosen = link;
    }
    if (!chosen)
        return false;
    node_wake(chosen->node, now);
    send_frames(chosen, now);
    return true;
}

st_time sender_deadline(const struct forest *forest)
{
    st_time deadline = NEVER;
    if (awaits_pacer(forest))
        return NEVER;
    EACH_MUX (mux, forest) {
        st_time opens_at = later(window_opens_at(&mux->window), uplink_opens_at(mux));
        EACH_CHANNEL (link, mux)
            if (opens_at < deadline && has_frames(link))
                deadline = earlier(deadline, later(opens_at, stream_opens_at(link)));
    }
    return later(deadline, forest->pacer.rate > 0 ? forest->pacer.free_at : 0);
}
