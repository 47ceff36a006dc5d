#include "core/tree/roll.h"

#include "core/messages/messages.h"

/* Of `peer_timeout`, after the loss was noticed. */
enum { TIMEOUTS_UNTIL_DEAD = 3 };

#define SEEK_PERIOD (2 * SECOND)

void roll_note_loss(struct node *node)
{
    struct roll *roll = &node->roll;
    /* Newcomers since the first loss are not in the sum, so their own loss could make it look right. */
    roll->id_sum = roll->is_short ? 0 : node->id_sum;
    roll->is_short = true;
    node->loss_heard_at = node->now;
    EACH_ENTRY (entry, &node->address_book) {
        entry->present = false;
        entry->seek_at = node->now + CALL_IN_TIME;
    }
}

void roll_note_uncounted_loss(struct node *node)
{
    roll_note_loss(node);
    node->roll.id_sum = 0;
}

bool roll_knows_fate(const struct node *node, uint64_t id)
{
    for (size_t i = 0; i < min_size(node->roll.gone_count, MOST_GONE); i++)
        if (node->roll.gone[i].id == id)
            return true;
    return id == node->id;
}

bool roll_has_left(const struct node *node, uint64_t id)
{
    for (size_t i = 0; i < min_size(node->roll.gone_count, MOST_GONE); i++)
        if (node->roll.gone[i].id == id)
            return !node->roll.gone[i].has_died;
    return false;
}

/* All of a member's trees would say the same, unless servers hold them. */
static void tell(const struct node *node, struct news news)
{
    bool speaks = node == node->forest->shards[0].node || (node->shard < node->forest->servers && news.peer);
    if (speaks && node->host.news)
        node->host.news(node->host.context, &news);
}

static void tell_death(struct node *node, struct address_entry *entry, const char *how)
{
    struct error cause;
    error_set(&cause, ST_OK, "%s; adds that were on their way through it, and not flushed, may be lost", how);
    if (!entry->mourned)
        tell(node, (struct news){NEWS_DIED, entry->id, entry->address, &cause, node->shard});
    entry->mourned = true;
}

void roll_strike(struct node *node, struct fate fate)
{
    struct roll *roll = &node->roll;
    if (roll_knows_fate(node, fate.id))
        return;
    roll->id_sum -= fate.id;
    roll->gone[roll->gone_count++ % MOST_GONE] = fate;
    EACH_ENTRY (entry, &node->address_book)
        if (entry->id == fate.id && fate.has_died)
            tell_death(node, entry, "it has died");
}

/* A joiner is no member yet, and yet alive. */
void roll_note_call(const struct link *call, struct address_entry *entry, enum dial_outcome outcome)
{
    struct node *node = call->node;
    entry->mourned &= outcome != OUTCOME_WITH_US;
    if (outcome != OUTCOME_ABSENT || !entry->id || entry->id == call->peer.id)
        return;
    bool was_refused = call->handshake.outcome == OUTCOME_ABSENT; /* all else speaks for one tree alone */
    EACH_SHARD (shard, node->forest)
        if (shard->node->roll.is_short && (shard->node == node || was_refused))
            roll_strike(shard->node, (struct fate){entry->id, true});
}

bool roll_is_changing(const struct node *node)
{
    EACH_LINK (link, node)
        if (link_is_flowing(link) && (link->state != LINK_LIVE || link->member_count.members == 0))
            return true;
    return node->candidate || node->now < later(node->loss_heard_at, node->roll.moved_at) + CALL_IN_TIME;
}

void roll_note_own_pause(struct node *node, st_time since)
{
    if (node->closing.wanted && (roll_calls_due_at(node) > since))
        node->roll.calls_due_at = node->now + 2 * CALL_IN_TIME;
}

st_time roll_calls_due_at(const struct node *node)
{
    return later(node->loss_heard_at + CALL_IN_TIME, node->roll.calls_due_at);
}

/* News that one tree has missed may have come in another. */
static bool has_left_any_tree(const struct node *node, uint64_t id)
{
    EACH_SHARD (shard, node->forest)
        if (shard->node != node && roll_has_left(shard->node, id))
            return true;
    return false;
}

static bool may_be_cut_off(const struct node *node, const struct address_entry *entry)
{
    return entry->id && !entry->present && (entry->busy || entry->due != NEVER) &&
           entry->outcome != OUTCOME_ABSENT && entry->outcome != OUTCOME_REJECTED &&
           !link_is_with(node, entry->id) && !roll_knows_fate(node, entry->id) &&
           !has_left_any_tree(node, entry->id);
}

size_t roll_count_doubts(const struct node *node)
{
    size_t count = 0;
    if (!node->roll.is_short || node->roll.id_sum == node->id_sum)
        return 0;
    EACH_LINK (link, node)
        count += link->suspended && link_has_joined(link) && !link->peer.address[0];
    EACH_ENTRY (entry, &node->address_book)
        count += may_be_cut_off(node, entry);
    return count;
}

bool roll_has_doubts(const struct node *node)
{
    return roll_count_doubts(node) > 0;
}

static st_time presumed_dead_at(const struct node *node)
{
    return node->loss_heard_at + TIMEOUTS_UNTIL_DEAD * node->options->peer_timeout;
}

bool roll_awaits_missing(const struct node *node)
{
    return node->now < presumed_dead_at(node) && roll_has_doubts(node);
}

void roll_note_seek(struct node *node, uint64_t id, bool is_answer)
{
    EACH_ENTRY (entry, &node->address_book) {
        if (entry->id != id)
            continue;
        entry->present |= is_answer;
        entry->seek_at = node->now + SEEK_PERIOD + (st_time)random_below(&node->random, SEEK_PERIOD);
    }
}

/* A member that cannot be dialled may be in the tree all the same. Whoever asks first asks for all, and
 * nobody does until something waits for the answer. Heartbeats see to the timing. */
static void seek_missing(struct node *node)
{
    bool matters =
        node->closing.wanted || node->tally.finishing > 0 || node->forest->shards[0].node->turn.claim.number;
    if (!matters || !roll_has_doubts(node))
        return;
    EACH_ENTRY (entry, &node->address_book) {
        if (node->now < entry->seek_at || !may_be_cut_off(node, entry))
            continue;
        wire_spread(node, NULL, MESSAGE_SEEK, (uint64_t[]){entry->id, false}, 2);
        roll_note_seek(node, entry->id, false);
    }
}

static void notice_solitude(struct node *node)
{
    bool is_alone = node->counters.trainers + node->counters.finishing <= 1;
    if (!node->options->trains || node->forest->stage != STAGE_TRAINING ||
        (is_alone && roll_is_changing(node)))
        return;
    if (is_alone && node->roll.had_company && !node->closing.wanted)
        tell(node, (struct news){NEWS_ALONE, .address = "", .shard = node->shard});
    node->roll.had_company = !is_alone;
}

void roll_advance(struct node *node)
{
    struct roll *roll = &node->roll;
    notice_solitude(node);
    seek_missing(node);
    if (roll->is_short && roll->id_sum == node->id_sum && node->now >= node->loss_heard_at + CALL_IN_TIME)
        roll->is_short = false;
    if (!roll->is_short || node->now < presumed_dead_at(node) || roll->mourned_at >= presumed_dead_at(node))
        return;
    roll->mourned_at = node->now;
    EACH_ENTRY (entry, &node->address_book)
        if (may_be_cut_off(node, entry) && entry->outcome == OUTCOME_SILENT && entry->reached)
            tell_death(node, entry, "it does not answer, and may be dead or cut off");
}

st_time roll_deadline(const struct node *node)
{
    st_time deadline = NEVER, times[] = {node->loss_heard_at + CALL_IN_TIME,
                                         node->roll.moved_at + CALL_IN_TIME, presumed_dead_at(node)};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        deadline = times[i] > node->now ? earlier(deadline, times[i]) : deadline;
    return deadline;
}
