/* The tree finds its shape by measurement. */
#include <unistd.h>

#include "tests/support/rig.h"

#define PINGS SOURCE_FOLDER "/../shared/data/rtt/aws-2020-06-05"

static void join_in_random_order(struct rig *rig, uint64_t seed)
{
    size_t order[64], nodes = rig->network.nodes;
    struct random random = {seed};
    for (size_t i = 0; i < nodes; i++) {
        size_t other = i > 0 ? 1 + random_below(&random, i) : 0;
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 1; i < nodes; i++) {
        sim_dial(rig->sim, order[i], 0);
        while (!node_is_member(rig->sim->members[order[i]].node))
            rig_run(rig, 0.25);
    }
    ASSERT_OK(sim_settle(rig->sim, &error));
}

/* Over every member as its source. */
static double mean_seconds_to_reach_all(struct rig *rig)
{
    double total = 0;
    for (size_t source = 0; source < rig->network.nodes; source++) {
        st_time start = sim_now(rig->sim);
        rig_add_gaussian(rig, source, 0, 1);
        while (!(rig_worst_error(rig) < 1e-5))
            rig_run(rig, 0.002);
        total += to_seconds(sim_now(rig->sim) - start);
        rig_run(rig, 1);
    }
    return total / (double)rig->network.nodes;
}

static double seconds_on_aws(const char *options, uint64_t seed)
{
    struct rig rig = {{19, .bandwidth_bps = 1e8, .file = PINGS}, .sizes = {16}, .options = options};
    rig_create(&rig);
    /* The founder is drawn too. */
    struct station *stations = rig.sim->network.stations;
    stations[seed * 7 % 19].site = 0;
    stations[0].site = seed * 7 % 19;
    join_in_random_order(&rig, seed);
    double seconds = mean_seconds_to_reach_all(&rig);
    rig_end(&rig);
    return seconds;
}

START_TEST(on_the_aws_regions_an_update_spreads_sooner_than_in_a_tree_by_arrival)
{
    double measured = seconds_on_aws("codec=raw fanout=2", (uint64_t)_i);
    double arrival = seconds_on_aws("codec=raw fanout=2 tree=arrival", (uint64_t)_i);
    printf("AWS, order %d: %.3f s against %.3f s, or %.2f\n", _i, measured, arrival, measured / arrival);
    ASSERT_AT_MOST(measured / arrival, 0.7);
}
END_TEST

static size_t links_between_sites(const struct sim *sim)
{
    size_t links = 0;
    for (size_t node = 1; node < sim->network.settings.nodes; node++)
        links += sim->network.stations[node].site != sim->network.stations[sim->members[node].parent].site;
    return links;
}

static uint64_t moves_of(const struct rig *rig)
{
    uint64_t moves = 0;
    for (size_t node = 0; node < rig->network.nodes; node++)
        moves += rig_counters(rig, node)->moves;
    return moves;
}

START_TEST(three_sites_settle_on_two_links_between_them_and_stay_so)
{
    static const char *const options[] = {"fanout=1", "fanout=2", "fanout=3", "fanout=4"};
    struct rig rig = {{12, 4, (_i % 3 ? 40 : 10) * MILLISECOND, .bandwidth_bps = 1e7, .clusters = 3,
                       .local_latency = MILLISECOND / 2, .local_bandwidth_bps = 1e9},
                      .options = options[1 + _i % 4 % 3]};
    rig_create(&rig);
    join_in_random_order(&rig, (uint64_t)_i);
    ck_assert_uint_eq(links_between_sites(rig.sim), 2);
    uint64_t moves = moves_of(&rig);
    for (size_t step = 0; step < 60; step++) {
        rig_add_gaussian(&rig, step % 12, 0, 1);
        rig_run(&rig, 0.1);
    }
    rig_come_to_rest(&rig, 60);
    ck_assert_uint_eq(moves_of(&rig), moves);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-5);
    rig_end(&rig);
}
END_TEST

START_TEST(on_an_even_network_nobody_moves_and_measuring_dies_down)
{
    struct rig rig = {{15, .latency = 40 * MILLISECOND, .jitter = _i * 4 * MILLISECOND, .bandwidth_bps = 1e6},
                      .options = "fanout=2"};
    rig_join(&rig);
    for (size_t step = 0; step < 200; step++) {
        rig_add_gaussian(&rig, step % 15, 0, 1);
        rig_run(&rig, 0.05);
    }
    rig_come_to_rest(&rig, 100);
    uint64_t before = rig.sim->bytes_sent;
    rig_run(&rig, 1200);
    ck_assert_uint_eq(moves_of(&rig), 0);
    ASSERT_AT_MOST((double)(rig.sim->bytes_sent - before) / 1200 / 15, 250);
    rig_end(&rig);
}
END_TEST

static const char *throttle_node_1(size_t node)
{
    return node == 1 ? "bitrate=100kbit/s" : "";
}

/* The root or a relay: slow from the start, from later on, or by its own choice. */
START_TEST(a_slow_member_becomes_a_leaf_and_slows_nobody_else)
{
    struct rig rig = {{9, .latency = 10 * MILLISECOND, .bandwidth_bps = 2e7},
                      .options = "fanout=2",
                      .options_of = _i == 4 ? throttle_node_1 : NULL};
    size_t slow = _i == 4 ? 1 : (size_t)_i % 2;
    rig_create(&rig);
    if (_i < 2)
        network_set_bandwidth(&rig.sim->network, slow, 1e5, 1e5);
    ASSERT_OK(sim_join_all(rig.sim, &error));
    if (_i == 2 || _i == 3)
        network_set_bandwidth(&rig.sim->network, slow, 1e5, 1e5);
    for (size_t step = 0; step < (_i < 2 || _i == 4 ? 300 : 200); step++) {
        rig_add_gaussian(&rig, 2 + step % 7, 0, 1);
        rig_run(&rig, 0.2);
    }
    ck_assert_uint_eq(rig_counters(&rig, slow)->links, 1);
    if (_i == 2 || _i == 3) { /* what was on the line when it slowed has yet to get through */
        rig_come_to_rest(&rig, 300);
        for (size_t node = 2; node < 9; node++)
            rig_add_gaussian(&rig, node, 0, 1);
    }
    rig_run(&rig, 0.5);
    for (size_t node = 0; node < 9; node++)
        if (node != slow)
            ASSERT_AT_MOST(rig_error(&rig, node, 0), 1e-3);
    rig_come_to_rest(&rig, 100);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-5);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(a_star_forms_one_tree_whatever_the_fanout)
{
    struct rig rig = {{7, 3, 5 * MILLISECOND}, .options = "fanout=1"};
    rig_join(&rig);
    ck_assert_uint_eq(rig_counters(&rig, 0)->links, 6);
    rig_add_gaussian(&rig, 5, 0, 1);
    rig_come_to_rest(&rig, 60);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-6);
    rig_end(&rig);
}
END_TEST

/* The first child cannot be dialled, so the second has to squeeze in, and then takes the first under it. */
START_TEST(a_member_over_its_fanout_sheds_a_child)
{
    struct rig rig = {{3, .latency = 5 * MILLISECOND}, .options = "fanout=1 tree=arrival"};
    rig_create(&rig);
    rig.sim->network.stations[1].unreachable = true;
    join_in_random_order(&rig, 1);
    rig_run(&rig, 20);
    ck_assert(rig_counters(&rig, 0)->links == 1 && rig_counters(&rig, 0)->members == 3);
    rig_end(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    if (access(PINGS, R_OK) == 0)
        tcase_add_loop_test(tests, on_the_aws_regions_an_update_spreads_sooner_than_in_a_tree_by_arrival, 0,
                            19);
    else
        puts("skipped: the AWS regions, whose round trips are not in ../shared/data");
    tcase_add_loop_test(tests, three_sites_settle_on_two_links_between_them_and_stay_so, 0, 60);
    tcase_add_loop_test(tests, on_an_even_network_nobody_moves_and_measuring_dies_down, 0, 2);
    tcase_add_loop_test(tests, a_slow_member_becomes_a_leaf_and_slows_nobody_else, 0, 5);
    tcase_add_test(tests, a_star_forms_one_tree_whatever_the_fanout);
    tcase_add_test(tests, a_member_over_its_fanout_sheds_a_child);
}
