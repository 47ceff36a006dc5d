/* Dealing members their places in the shards' trees: on paper, and in the simulator. */
#include "core/engine.h"
#include "core/report.h"
#include "tests/support/rig.h"

static struct deal equal_members(size_t count, size_t shards)
{
    struct deal deal;
    ck_assert(deal_init(&deal, count, shards));
    for (size_t i = 0; i < count; i++)
        deal.members[i] = (struct profile){i + 1, .is_reachable = true, .rate = 1e6, .is_limited = true};
    return deal;
}

static void deal_after(struct deal *deal, const struct deal *previous)
{
    double shares[MOST_DEALT_SHARDS];
    for (size_t shard = 0; shard < deal->shards; shard++)
        shares[shard] = 1 / (double)deal->shards;
    deal_make(deal, previous, shares, 0.97);
}

/* In tables. */
static double load_of(const struct deal *deal, size_t member)
{
    size_t links = 0;
    for (size_t shard = 0; shard < deal->shards; shard++)
        for (size_t i = 0; i < deal->count; i++)
            links += deal->up[shard][i] != i && (i == member || deal->up[shard][i] == member);
    return (double)links / (double)deal->shards;
}

static size_t site_of(const struct deal *deal, size_t member)
{
    return deal->members[member].mate ? deal->members[member].mate - 1 : member;
}

static void assert_tree_crosses_each_site_once(const struct deal *deal, size_t shard, size_t sites)
{
    uint8_t parents[MOST_DEALT];
    size_t crossings = 0;
    ck_assert(deal_parents(deal, shard, parents));
    for (size_t i = 0; i < deal->count; i++) {
        size_t at = i;
        for (size_t hops = 0; parents[at] != NOBODY && hops < deal->count; hops++)
            at = parents[at];
        ck_assert(deal->members[at].roots >> shard & 1);
        crossings += parents[i] != NOBODY && site_of(deal, i) != site_of(deal, parents[i]);
    }
    ck_assert_uint_eq(crossings, sites - 1);
}

START_TEST(any_members_get_a_tree_for_each_shard_and_keep_it)
{
    struct random random = random_stream((uint64_t)_i, 0);
    size_t count = 3 + random_below(&random, _i % 4 ? 20 : MOST_DEALT - 2), sites = 0;
    struct deal deal = equal_members(count, 2 + random_below(&random, MOST_DEALT_SHARDS - 1));
    for (size_t i = 0; i < count; i++) {
        deal.members[i].rate *= pow(10, -4 * random_uniform(&random));
        deal.members[i].is_reachable = random_below(&random, 5) > 0;
        deal.members[i].mate = i > 0 && _i % 2 && random_below(&random, 2) ? site_of(&deal, i - 1) + 1 : 0;
        sites += !deal.members[i].mate;
    }
    for (size_t shard = 0; shard < deal.shards; shard++)
        deal.members[random_below(&random, count)].roots |= (uint64_t)1 << shard;
    deal_after(&deal, &(struct deal){0});
    for (size_t shard = 0; shard < deal.shards; shard++)
        assert_tree_crosses_each_site_once(&deal, shard, sites);

    struct deal again = equal_members(count, deal.shards);
    memcpy(again.members, deal.members, count * sizeof *deal.members);
    deal_after(&again, &deal);
    for (size_t i = 0; i < count; i++)
        ck_assert((load_of(&again, i) > 1) == (load_of(&deal, i) > 1));
    deal_free(&again);
    deal_free(&deal);
}
END_TEST

START_TEST(equal_members_carry_at_most_two_tables_each)
{
    struct deal deal = {0};
    size_t shards = _i ? 32 : 16;
    for (size_t step = 3; step <= 125; step++) {
        size_t count = step <= 64 ? step : 128 - step;
        struct deal next = equal_members(count, shards), again = equal_members(count, shards);
        deal_after(&next, &deal);
        for (size_t i = 0; i < count; i++)
            ASSERT_AT_MOST(load_of(&next, i), count <= 32 ? 2 : 2.5);
        deal_after(&again, &next);
        for (size_t shard = 0; count <= shards && shard < shards; shard++)
            ck_assert_mem_eq(again.up[shard], next.up[shard], count);
        deal_free(&again);
        deal_free(&deal);
        deal = next;
    }
    deal_free(&deal);
}
END_TEST

START_TEST(lines_carry_by_their_rates_and_the_slow_and_hidden_only_their_own)
{
    struct deal deal = equal_members(7, 16);
    deal.members[0].rate *= 2;
    deal.members[1].rate /= 3;
    deal.members[2].is_reachable = false;
    deal_after(&deal, &(struct deal){0});
    ASSERT_NEAR(load_of(&deal, 0) / load_of(&deal, 3), 2, 0.2);
    ck_assert(load_of(&deal, 1) == 1 && load_of(&deal, 2) == 1);
    deal_free(&deal);
}
END_TEST

START_TEST(a_newcomer_takes_its_share_and_the_rest_stay)
{
    struct deal before = equal_members(7, 16), after = equal_members(8, 16);
    deal_after(&before, &(struct deal){0});
    deal_after(&after, &before);
    size_t moved = 0;
    for (size_t shard = 0; shard < 16; shard++)
        moved += memcmp(before.up[shard], after.up[shard], 7) != 0;
    ck_assert_uint_eq(moved, 2);
    deal_free(&before);
    deal_free(&after);
}
END_TEST

static size_t connections_of(const struct rig *rig, size_t node)
{
    size_t count = 0;
    EACH_MUX (mux, rig_forest(rig, node))
        count += mux->state == MUX_OPEN;
    return count;
}

static void assert_even_stars(const struct rig *rig, size_t members, size_t shards)
{
    for (size_t node = 0; node < rig->network.nodes; node++) {
        if (!rig->sim->members[node].node)
            continue;
        ck_assert_uint_eq(forest_counters(rig_forest(rig, node)).links, 2 * shards - 2 * shards / members);
        ck_assert_uint_eq(connections_of(rig, node), members - 1);
    }
}

START_TEST(each_member_is_a_centre_as_members_go_and_come)
{
    struct rig rig = {
        {4, 0, 20 * MILLISECOND, 0, 1e6}, (uint64_t)_i, .sizes = {12 << 12}, .options = "shards=12"};
    rig_join(&rig);
    assert_even_stars(&rig, 4, 12);

    const struct options *options = rig_forest(&rig, 0)->options;
    size_t goes = (size_t)_i;
    sim_crash(rig.sim, goes, false);
    rig_run(&rig, 30);
    assert_even_stars(&rig, 3, 12);
    rig_add_gaussian(&rig, 3, 0, 1);

    ASSERT_OK(sim_start(rig.sim, goes, rig.tensors, 1, options, &error));
    sim_introduce(rig.sim, goes);
    rig_run(&rig, 60);
    assert_even_stars(&rig, 4, 12);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-6);
    sim_destroy(rig.sim);
}
END_TEST

static const char *one_is_slow(size_t node)
{
    return node == 0 ? "bitrate=150kbit/s" : "";
}

START_TEST(a_slow_founder_relays_nothing)
{
    struct rig rig = {{5, 0, 20 * MILLISECOND, 0, 1e6},
                      .sizes = {1 << 16},
                      .options = "shards=8",
                      .options_of = _i ? NULL : one_is_slow};
    rig_create(&rig);
    network_set_bandwidth(&rig.sim->network, 0, _i == 1 ? 1.5e5 : 0, _i == 2 ? 1.5e5 : 0);
    ASSERT_OK(sim_join_all(rig.sim, &error));
    rig_run(&rig, 10);
    ck_assert_uint_eq(forest_counters(rig_forest(&rig, 0)).links, 8);
    for (size_t node = 1; node < 5; node++)
        ck_assert_uint_eq(forest_counters(rig_forest(&rig, node)).links, 14);
    rig_end(&rig);
}
END_TEST

START_TEST(a_table_has_shards_by_its_size_unless_its_options_want_one_tree)
{
    static const struct {
        int64_t rows, columns;
        const char *options;
        size_t shards;
    } cases[] = {{127, 128, "", 1},
                 {128, 128, "", 2},
                 {1024, 128, "", 16},
                 {4096, 128, "", 32},
                 {1, 1 << 19, "", 1},
                 {4, 1 << 17, "", 4},
                 {1024, 128, "shards=3", 3},
                 {1024, 128, "fanout=3", 1},
                 {1024, 128, "tree=arrival", 1},
                 {1024, 128, "codec=classic", 1},
                 {1024, 128, "codec.w=lowrank", 1},
                 {1024, 128, "expect=251", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct options options;
        struct forest forest;
        options_init(&options);
        ASSERT_OK(options_parse(&options, cases[i].options, &error));
        ASSERT_OK(forest_init(&forest,
                              &(st_tensor){"w", 2, (int64_t[]){cases[i].rows, cases[i].columns}, NULL}, 1,
                              &options, &error));
        ck_assert_msg(forest.count == cases[i].shards, "case %zu has %zu shards", i, forest.count);
        forest_free(&forest);
    }
}
END_TEST

START_TEST(by_default_a_member_shows_one_link_to_each_other_and_joins_when_it_has_every_shard)
{
    struct rig rig = {{4, 0, 20 * MILLISECOND, 0, 1e6}, .sizes = {1 << 16}};
    rig.tensors[0].initial = gaussian_floats(1 << 16, 1, 1);
    rig_create(&rig);
    for (size_t node = 1; node < 4; node++) {
        for (sim_dial(rig.sim, node, 0); rig.sim->members[node].parent == NO_PARENT;)
            rig_run(&rig, 0.01);
        ASSERT_AT_MOST(rig_error(&rig, node, 0), 1e-3);
    }
    rig_run(&rig, 60);
    for (size_t node = 0; node < 4; node++) {
        struct link_figures link;
        size_t count = 0, links = 0;
        for (; forest_link_figures(rig_forest(&rig, node), count, &link); count++)
            links += link.links;
        ck_assert_uint_eq(count, 3);
        ck_assert_uint_eq(rig_counters(&rig, node)->links, 3);
        ck_assert_uint_eq(links, 12);
    }
    rig_end(&rig);
}
END_TEST

/* Many move at once after a deal, so the counts dip, and each tree could take that for a loss. */
START_TEST(many_members_join_and_heal_without_a_storm_of_calls)
{
    struct rig rig = {{24, 0, 40 * MILLISECOND, 0, 2.6e5}, .sizes = {1 << 17}};
    rig_join(&rig);
    sim_crash(rig.sim, 5, false);
    rig_run(&rig, 40);
    for (size_t node = 6; node < 24; node++)
        ck_assert_uint_eq(rig_counters(&rig, node)->members, 23);
    ASSERT_AT_MOST((double)rig.sim->bytes_sent / 23, 0.1 * 40 * 2.6e5 / 8);
    sim_destroy(rig.sim);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_members_get_a_tree_for_each_shard_and_keep_it, 0, 60);
    tcase_add_loop_test(tests, equal_members_carry_at_most_two_tables_each, 0, 2);
    tcase_add_test(tests, lines_carry_by_their_rates_and_the_slow_and_hidden_only_their_own);
    tcase_add_test(tests, a_table_has_shards_by_its_size_unless_its_options_want_one_tree);
    tcase_add_test(tests, by_default_a_member_shows_one_link_to_each_other_and_joins_when_it_has_every_shard);
    tcase_add_test(tests, many_members_join_and_heal_without_a_storm_of_calls);
    tcase_add_test(tests, a_newcomer_takes_its_share_and_the_rest_stay);
    tcase_add_loop_test(tests, each_member_is_a_centre_as_members_go_and_come, 0, 3);
    tcase_add_loop_test(tests, a_slow_founder_relays_nothing, 0, 3);
}
