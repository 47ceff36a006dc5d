/* A GPU member and a CPU member of one table, in one process and in virtual time. Each takes a turn as the
 * parent, both add, and they must end with the same bits, within rounding of the sum. */
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "core/forest.h"
#include "tools/gpu/checks.h"

enum { STEPS = 5, MOST_TURNS = 100000 };
#define TURN (2 * MILLISECOND)

struct gpu_member {
    struct options options;
    struct forest forest;
    struct table *table;
    struct node *node;
    struct mux *mux;
    float *values;
};

struct member_pair {
    struct gpu_member members[2]; /* the first founds the table */
    size_t elements;
    double *truth;
    st_time now;
};

static int act(struct member_pair *pair, size_t who, const struct action *action, struct error *error)
{
    struct gpu_member *self = &pair->members[who], *other = &pair->members[!who];
    if (action->type == ACTION_CLOSE)
        return FAIL(error, ST_ENETWORK, "the link broke: %.800s", action->cause->text);
    if (action->type == ACTION_SEND) {
        mux_receive(other->mux, action->bytes, action->size, pair->now);
        return ST_OK;
    }
    mux_tag(self->mux = action->mux, self);
    if (!(other->mux = forest_accept(&other->forest, other, "", pair->now)))
        return FAIL_NO_MEMORY(error);
    mux_connected(self->mux, "", pair->now);
    return ST_OK;
}

static int take_turns(struct member_pair *pair, bool (*done)(struct member_pair *), struct error *error)
{
    for (int turn = 0; turn < MOST_TURNS; turn++, pair->now += TURN) {
        for (struct action action; forest_poll(&pair->members[turn % 2].forest, pair->now, &action);)
            if (act(pair, (size_t)turn % 2, &action, error))
                return error_code(error);
        if (turn % 50 == 49 && done(pair))
            return ST_OK;
    }
    return FAIL(error, ST_ETIMEDOUT, "the members do not come to agree");
}

static bool have_joined(struct member_pair *pair)
{
    return node_is_member(pair->members[1].node);
}

static bool are_identical(struct member_pair *pair)
{
    for (struct gpu_member *member = pair->members; member < pair->members + 2; member++)
        table_change(member->table, table_whole(member->table, 0), &(struct change){.out = member->values});
    return memcmp(pair->members[0].values, pair->members[1].values, pair->elements * sizeof(float)) == 0;
}

static void add_at(struct member_pair *pair, struct gpu_member *member, struct random *random)
{
    for (size_t i = 0; i < pair->elements; i++)
        pair->truth[i] += member->values[i] = (float)random_gaussian(random);
    table_exchange(member->table, 0, 0, member->table->chunk_count, member->values, NULL);
    node_collect(member->node, 0, member->table->chunk_count);
}

static int train(struct member_pair *pair, struct error *error)
{
    struct random random = {1};
    if (node_found(pair->members[0].node, 1, error) ||
        node_add_contact(pair->members[1].node, "the first", error))
        return error_code(error);
    for (int step = 0; step < STEPS; step++) {
        add_at(pair, &pair->members[0], &random);
        if (take_turns(pair, have_joined, error))
            return error_code(error);
        add_at(pair, &pair->members[1], &random);
    }
    if (take_turns(pair, are_identical, error))
        return error_code(error);
    for (size_t i = 0; i < pair->elements; i++)
        if (!(fabs(pair->members[0].values[i] - pair->truth[i]) < 1e-4))
            return FAIL(error, ST_ERANGE, "element %zu ends as %g, not %g", i, pair->members[0].values[i],
                        pair->truth[i]);
    return ST_OK;
}

static int start(struct member_pair *pair, size_t who, const struct options *options, bool on_gpu,
                 struct error *error)
{
    struct gpu_member *member = &pair->members[who];
    st_tensor tensor = {"w", 1, (int64_t[]){(int64_t)pair->elements}, NULL};
    member->options = *options;
    member->options.shards = 1; /* the check drives one table */
    member->options.limits.bitrate_bps = 40.0 * (double)pair->elements;
    if (!on_gpu)
        member->options.device = (struct device_choice){0};
    if (!(member->values = calloc(pair->elements, sizeof(float))))
        return FAIL_NO_MEMORY(error);
    if (forest_init(&member->forest, &tensor, 1, &member->options, error) ||
        forest_start(&member->forest, who + 1, (struct host){0}, error))
        return error_code(error);
    member->table = &member->forest.shards[0].table;
    member->node = member->forest.shards[0].node;
    return ST_OK;
}

static int try_pair(const struct options *options, size_t elements, size_t on_gpu, struct error *error)
{
    static struct member_pair pair;
    pair =
        (struct member_pair){.elements = elements, .truth = calloc(elements, sizeof(double)), .now = SECOND};
    if (!pair.truth)
        return FAIL_NO_MEMORY(error);
    bool failed = start(&pair, 0, options, on_gpu == 0, error) ||
                  start(&pair, 1, options, on_gpu == 1, error) || train(&pair, error);
    for (struct gpu_member *member = pair.members; member < pair.members + 2; member++) {
        forest_free(&member->forest);
        free(member->values);
    }
    free(pair.truth);
    return failed ? error_code(error) : ST_OK;
}

int check_members(struct options *options, const char *detail, struct error *error)
{
    static const char *const codecs[] = {"auto", "sign", "int8", "bf16", "topk:fraction=0.1", "qsgd"};
    size_t elements;
    if (read_elements(detail, &elements, error))
        return error_code(error);
    elements = min_size(elements, 64 * CHUNK) + 77;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        if (options_set(options, "codec", codecs[i], error) || try_pair(options, elements, 0, error) ||
            try_pair(options, elements, 1, error))
            return FAIL_IN(error, "%s", codecs[i]);
        printf("%s: identical and right, whichever is the parent\n", codecs[i]);
    }
    return ST_OK;
}
