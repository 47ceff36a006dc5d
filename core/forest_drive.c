/* Driving all of a member's nodes as one. */
#include <math.h>

#include "core/engine.h"
#include "core/sync/sender.h"

#define REVIEW_PERIOD (HEARTBEAT / 2)
#define PROMPT_REVIEW MILLISECOND

static size_t server_at(const struct forest *forest, const char *address)
{
    char room[KEY_TEXT];
    size_t server = 0;
    while (server < forest->servers && strcmp(address, options_server(forest->options, server, room)) != 0)
        server++;
    return server;
}

int forest_add_contact(struct forest *forest, const char *address, struct error *error)
{
    size_t server = server_at(forest, address);
    EACH_SHARD (shard, forest)
        if ((server >= forest->servers || shard->index % forest->servers == server) &&
            node_add_contact(shard->node, address, error))
            return error_code(error);
    return ST_OK;
}

int forest_found(struct forest *forest, st_time date, struct error *error)
{
    EACH_SHARD (shard, forest)
        if (node_found(shard->node, date, error))
            return error_code(error);
    return ST_OK;
}

bool forest_is_member(const struct forest *forest)
{
    EACH_SHARD (shard, forest)
        if (!node_is_member(shard->node))
            return false;
    return true;
}

/* One that is final says the most, and next one that still keeps the member out. */
static int weight_of(const struct shard *shard, const struct error *failure)
{
    if (failure->code == ST_EMISMATCH || failure->code == ST_ENOMEM || failure->code == ST_EINVAL)
        return 3;
    return failure->code == ST_OK ? 0 : node_join_status(shard->node).answered ? 1 : 2;
}

struct join_status forest_join_status(const struct forest *forest)
{
    struct join_status all = {.unanswered = true, .at_vacancy = true, .followed = true};
    int weight = -1;
    EACH_SHARD (shard, forest) {
        struct join_status one = node_join_status(shard->node);
        all.unanswered &= one.unanswered;
        all.at_vacancy &= one.at_vacancy;
        all.followed &= one.followed;
        all.answered |= one.answered;
        all.met |= one.met || node_is_member(shard->node);
        all.has_met |= one.has_met;
        all.timed_out |= one.timed_out;
        all.in_handshake |= one.in_handshake;
        all.invited |= one.invited;
        all.failures += one.failures;
        all.progress += one.progress;
        if (weight_of(shard, one.failure) > weight) {
            weight = weight_of(shard, one.failure);
            all.failure = one.failure;
        }
    }
    return all;
}

/* The nodes count their flushes alike. */
uint64_t forest_flush(struct forest *forest, double tolerance)
{
    uint64_t ticket = 0;
    EACH_SHARD (shard, forest)
        ticket = node_flush(shard->node, tolerance);
    return ticket;
}

bool forest_flushed(const struct forest *forest, uint64_t ticket)
{
    EACH_SHARD (shard, forest)
        if (!node_flushed(shard->node, ticket))
            return false;
    return true;
}

void forest_leave(struct forest *forest)
{
    EACH_SHARD (shard, forest)
        node_leave(shard->node);
}

void forest_quit(struct forest *forest)
{
    EACH_SHARD (shard, forest)
        node_quit(shard->node);
}

/* It has left once it has left every tree, and then as well as it did the worst. */
enum departure forest_departure(const struct forest *forest)
{
    enum departure worst = STAYING;
    EACH_SHARD (shard, forest) {
        enum departure one = node_departure(shard->node);
        if (one <= LEAVING)
            return one;
        worst = one > worst ? one : worst;
    }
    return worst;
}

/* While a member closes or has a claim, its trees wait for one another. */
static bool trees_act_together(const struct forest *forest)
{
    const struct node *first = forest->shards[0].node;
    return close_has_begun(first) || first->turn.claim.number || node_has_failed(first);
}

/* A tree is polled when something has happened to it or is due, and now and then for what they all share. */
static void wake_trees(struct forest *forest, st_time now)
{
    bool reviews = forest->count == 1 || now >= forest->review_at;
    if (reviews)
        forest->review_at = now + REVIEW_PERIOD;
    EACH_SHARD (shard, forest) {
        shard->node->now = now;
        shard->node->due_at = reviews ? LONG_AGO : shard->node->due_at;
    }
}

static bool poll_next_tree(struct forest *forest, st_time now)
{
    for (size_t tries = 0; tries < forest->count; tries++) {
        struct node *node = forest->shards[forest->turn].node;
        forest->turn = forest->turn + 1 < forest->count ? forest->turn + 1 : 0;
        if (now < node_deadline(node))
            continue;
        bool is_mere_review = !node->again && node->due_at == LONG_AGO;
        if (!is_mere_review && trees_act_together(forest))
            forest->review_at = earlier(forest->review_at, now + PROMPT_REVIEW);
        if (node_poll(node, now))
            return true;
    }
    return false;
}

/* Short messages go first, so that no frame delays them. */
bool forest_poll(struct forest *forest, st_time now, struct action *action)
{
    stream_note_time(forest, now);
    if (forest->count > 1) {
        uplink_update(forest, now);
        capacity_update(forest, now);
    }
    wake_trees(forest, now);
    while (poll_next_tree(forest, now) || sender_poll(forest, now))
        if (mux_poll(forest, now, false, action))
            return true;
    return mux_poll(forest, now, true, action);
}

st_time forest_deadline(const struct forest *forest)
{
    st_time deadline =
        earlier(mux_deadline(forest), earlier(sender_deadline(forest), capacity_deadline(forest)));
    EACH_SHARD (shard, forest)
        deadline = earlier(deadline, node_deadline(shard->node));
    return forest->count > 1 ? earlier(deadline, forest->review_at) : deadline;
}

bool forest_is_calm(const struct forest *forest)
{
    EACH_SHARD (shard, forest)
        if (!node_is_calm(shard->node))
            return false;
    return capacity_deadline(forest) == NEVER &&
           (!forest->started || dealer_deadline(forest->shards[0].node) == NEVER);
}

/* Each server is in its own trees alone, where it is the first of the relays. */
static void count_servers_in(const struct forest *forest, struct counters *all)
{
    size_t servers = 0, others = 0;
    for (size_t i = 0; i < forest->servers; i++) {
        const struct counters *one = node_counters(forest->shards[i].node);
        size_t relays = one->members - one->workers;
        servers += relays > 0;
        others = max_size(others, relays - (relays > 0));
    }
    all->members = all->workers + servers + others;
    all->most_members += forest->servers - 1;
}

struct counters forest_counters(const struct forest *forest)
{
    struct counters all = {forest->bytes_sent,       forest->bytes_received, .members = SIZE_MAX,
                           .most_members = SIZE_MAX, .workers = SIZE_MAX,    .trainers = SIZE_MAX};
    st_time lagging = 0;       /* trees that have an estimate */
    size_t counted = SIZE_MAX; /* trainers, whether or not they are finishing */
    EACH_SHARD (shard, forest) {
        const struct counters *one = node_counters(shard->node);
        all.repair_bytes += one->repair_bytes;
        all.elements_encoded += one->elements_encoded;
        all.members = min_size(all.members, one->members);
        all.most_members = min_size(all.most_members, one->most_members);
        all.delay += one->delay;
        all.lag += one->lag;
        lagging += one->lag > 0;
        all.workers = min_size(all.workers, one->workers);
        all.trainers = min_size(all.trainers, one->trainers);
        counted = min_size(counted, one->trainers + one->finishing);
        all.replaced += one->replaced;
        all.links += one->links;
        all.moves += one->moves;
        all.overshoot = fmax(all.overshoot, one->overshoot);
    }
    all.links = forest_hides_shards(forest) ? mux_count_live(forest) : all.links;
    all.lag /= later(1, lagging);
    all.delay /= later(1, lagging);
    all.finishing = counted - all.trainers;
    all.table_id = forest->started ? node_table_id(forest->shards[0].node) : 0;
    if (forest->servers > 1 && !forest->options->serves)
        count_servers_in(forest, &all);
    return all;
}

uint64_t forest_elements_encoded(const struct forest *forest)
{
    uint64_t elements = 0;
    EACH_SHARD (shard, forest)
        elements += node_counters(shard->node)->elements_encoded;
    return elements;
}

void forest_reset_overshoot(struct forest *forest)
{
    EACH_SHARD (shard, forest)
        node_counters(shard->node)->overshoot = 0;
}
