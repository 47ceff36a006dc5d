/* Particular faults, and what healing them may cost. `stbench chaos` has the general case. */
#include "tests/support/rig.h"

static size_t running(const struct rig *rig)
{
    size_t count = 0;
    for (size_t node = 0; node < rig->network.nodes; node++)
        count += rig->sim->members[node].node != NULL;
    return count;
}

static bool is_whole(const struct rig *rig)
{
    for (size_t node = 0; node < rig->network.nodes; node++)
        if (rig->sim->members[node].node && rig_counters(rig, node)->members != running(rig))
            return false;
    return true;
}

static double seconds_until_whole(struct rig *rig)
{
    st_time start = sim_now(rig->sim);
    do {
        ck_assert_int_lt(sim_now(rig->sim) - start, 300 * SECOND);
        rig_run(rig, 0.02);
    } while (!is_whole(rig));
    return to_seconds(sim_now(rig->sim) - start);
}

static void train(struct rig *rig, double seconds)
{
    for (int step = 0; step < seconds * 20; step++) {
        for (size_t node = 0; node < rig->network.nodes; node++)
            if (sim_is_working(rig->sim, node))
                rig_add_gaussian(rig, node, 0, 0.01);
        rig_run(rig, 0.05);
    }
}

static void assert_nothing_lost(struct rig *rig)
{
    seconds_until_whole(rig);
    rig_come_to_rest(rig, 200);
    ASSERT_AT_MOST(rig_worst_error(rig), 1e-5);
    sim_destroy(rig->sim);
}

static void start_with_weights(struct rig *rig)
{
    rig->sizes[0] = rig->sizes[0] ? rig->sizes[0] : 10000;
    rig->tensor_count = 1;
    rig->tensors[0].initial = gaussian_floats(rig->sizes[0], 1, 1);
    rig_join(rig);
}

/* The root, a relay or a leaf; killed, or gone with its host. */
START_TEST(the_tree_is_whole_within_5_s_of_a_crash)
{
    struct rig rig = {{15, .latency = 40 * MILLISECOND}, .options = "fanout=2"};
    start_with_weights(&rig);
    train(&rig, 1);
    rig_come_to_rest(&rig, 60);
    sim_crash(rig.sim, (size_t[]){0, 1, 14}[_i / 2], _i % 2);
    ASSERT_AT_MOST(seconds_until_whole(&rig), _i % 2 ? 5 : 1.5);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(cousins_find_one_another_when_all_above_them_die_at_once)
{
    struct rig rig = {{15, .latency = MILLISECOND / 10}, .options = "fanout=2"};
    start_with_weights(&rig);
    for (size_t node = 0; node < 7; node++)
        sim_crash(rig.sim, node, false);
    rig_run(&rig, 0.001);
    train(&rig, 1);
    assert_nothing_lost(&rig);
}
END_TEST

/* There are more members than any book holds, so each call brings news of others to call. */
START_TEST(a_large_table_heals_without_a_storm_of_calls)
{
    struct rig rig = {{120, .latency = MILLISECOND}, .sizes = {100}};
    start_with_weights(&rig);
    sim_crash(rig.sim, (size_t)_i, false);
    ASSERT_AT_MOST(seconds_until_whole(&rig), 1);
    rig_run(&rig, 30);
    for (size_t node = 2; node < 120; node++) /* calls are spread to 20 a second, each of under 1 kB */
        ASSERT_AT_MOST((double)rig.sim->members[node].bytes_sent, 30 * 20 * 1e3);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(a_broken_connection_resumes_without_a_catch_up)
{
    struct rig rig = {
        {2, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6}, .sizes = {200000}, .options = "codec=raw"};
    start_with_weights(&rig);
    rig_add_gaussian(&rig, 0, 0, 1);
    rig_add_gaussian(&rig, 1, 0, 1);
    for (int breaks = 0; breaks < 8; breaks++) {
        rig_run(&rig, 0.7);
        sim_reset(rig.sim, 0, 1);
    }
    rig_run(&rig, 5);
    ck_assert_uint_eq(rig_counters(&rig, 1)->moves, 0);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-6);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(a_catch_up_goes_on_over_a_line_that_keeps_breaking)
{
    struct rig rig = {
        {2, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6}, .sizes = {200000}, .tensor_count = 1};
    rig.tensors[0].initial = gaussian_floats(200000, 1, 1);
    rig_create(&rig);
    sim_dial(rig.sim, 1, 0);
    for (int breaks = 0; !forest_is_member(&rig.sim->members[1].forest); breaks++) {
        ck_assert_int_lt(breaks, 20);
        sim_reset(rig.sim, 0, 1);
        rig_run(&rig, 1);
    }
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(a_joiner_whose_parent_dies_half_way_catches_up_elsewhere_while_the_links_are_full)
{
    struct rig rig = {{4, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6},
                      .sizes = {40000},
                      .tensor_count = 1,
                      .options = "tree=arrival"};
    rig.tensors[0].initial = gaussian_floats(40000, 1, 1);
    rig_create(&rig);
    sim_dial(rig.sim, 1, 0);
    sim_dial(rig.sim, 2, 0);
    rig_run(&rig, 5);
    sim_dial(rig.sim, 3, (size_t)_i);
    train(&rig, 1);
    ck_assert(!node_is_member(rig.sim->members[3].node) && rig_counters(&rig, 3)->bytes_received > 20000);
    sim_crash(rig.sim, (size_t)_i, true);
    train(&rig, 15);
    ck_assert(is_whole(&rig));
    rig_come_to_rest(&rig, 200);
    ASSERT_AT_MOST(rig_worst_error(&rig), 0.05);
    sim_destroy(rig.sim);
}
END_TEST

/* Each child sleeps in turn, so one of them is the most senior. Its sleep may be too short to be noticed. */
START_TEST(a_sleeper_does_not_overrule_those_who_worked)
{
    struct rig rig = {{4, .latency = 5 * MILLISECOND}, .sizes = {30000}, .options = "codec=raw shards=1"};
    double seconds = _i / 3 ? 10 : 1;
    start_with_weights(&rig);
    sim_pause(rig.sim, 1 + (size_t)_i % 3, from_seconds(seconds + 2));
    train(&rig, seconds);
    rig_run(&rig, 1.5);
    sim_crash(rig.sim, 0, false);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(both_sides_of_a_partition_keep_working_and_then_merge)
{
    struct rig rig = {{8, .latency = 10 * MILLISECOND}, .options = _i ? "codec=classic" : "fanout=2"};
    start_with_weights(&rig);
    for (size_t node = 0; node < 8; node++)
        sim_set_side(rig.sim, node, node % 2);
    train(&rig, 10);
    rig_run(&rig, 90);
    for (size_t node = 0; node < 8; node++)
        ck_assert_uint_eq(rig_counters(&rig, node)->members, 4);
    sim_heal(rig.sim);
    ASSERT_AT_MOST(seconds_until_whole(&rig), 5);
    assert_nothing_lost(&rig);
}
END_TEST

/* Only the two ends of the chain can close the gap, so half of it has to turn round. */
START_TEST(a_ring_that_is_cut_closes_the_other_way)
{
    struct rig rig = {{12, 2, 5 * MILLISECOND}, .sizes = {500}};
    start_with_weights(&rig);
    sim_cut(rig.sim, 0, 1);
    train(&rig, 5);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(a_survivor_that_cannot_be_dialled_still_gathers_the_others)
{
    struct rig rig = {{4, .latency = 5 * MILLISECOND}};
    rig_create(&rig);
    for (size_t node = 1; node < 4; node++)
        rig.sim->network.stations[node].unreachable = node != 1 + (size_t)_i;
    ASSERT_OK(sim_join_all(rig.sim, &error));
    sim_crash(rig.sim, 0, false);
    rig_run(&rig, 0.006);
    train(&rig, 1);
    assert_nothing_lost(&rig);
}
END_TEST

static void assert_all_left(const struct rig *rig, size_t first, size_t end)
{
    for (size_t node = first; node < end; node++)
        ck_assert(!rig->sim->members[node].node && rig->sim->members[node].departure == LEFT);
}

START_TEST(members_leave_in_any_order_with_adds_on_their_way)
{
    struct rig rig = {{7, .latency = 10 * MILLISECOND, .bandwidth_bps = 2e6}, .options = "fanout=2"};
    start_with_weights(&rig);
    train(&rig, 1);
    for (size_t node = 0; node < 6; node++) {
        sim_leave(rig.sim, _i == 1 ? 5 - node : node, 60 * SECOND);
        train(&rig, _i == 2 ? 0 : 0.5);
    }
    rig_run(&rig, 10);
    assert_all_left(&rig, 0, 6);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(the_root_of_a_partition_hands_its_anchor_to_its_heir)
{
    struct rig rig = {{4, .latency = 10 * MILLISECOND}, .options = "fanout=1 tree=arrival"};
    start_with_weights(&rig);
    train(&rig, 1);
    sim_set_side(rig.sim, 0, 1);
    train(&rig, 5);
    sim_leave(rig.sim, 1, 60 * SECOND);
    train(&rig, 2);
    assert_all_left(&rig, 1, 2);
    sim_heal(rig.sim);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(a_member_that_is_cut_off_waits_to_hand_over_and_says_so_if_it_cannot)
{
    struct rig rig = {{3, .latency = 10 * MILLISECOND}};
    start_with_weights(&rig);
    size_t leaver = _i < 2 ? 2 : 0;
    bool too_late = _i % 2;
    sim_set_side(rig.sim, leaver, 1);
    train(&rig, 5);
    sim_leave(rig.sim, leaver, 60 * SECOND);
    rig_run(&rig, too_late ? 40 : 10);
    sim_heal(rig.sim);
    rig_run(&rig, 10);
    ck_assert_int_eq(rig.sim->members[leaver].departure, too_late ? LEFT_OWING : LEFT);
    if (too_late)
        sim_destroy(rig.sim);
    else
        assert_nothing_lost(&rig);
}
END_TEST

static void restart_creator(struct rig *rig)
{
    struct options *options = test_alloc(1, sizeof *options);
    options_init(options);
    rig->tensors[0].initial = gaussian_floats(rig->sizes[0], 1, 1);
    ASSERT_OK(sim_start(rig->sim, 0, rig->tensors, 1, options, &error));
    ASSERT_OK(node_found(rig->sim->members[0].node, 0, &error));
}

START_TEST(a_creator_that_restarts_is_found_and_resets_nothing)
{
    struct rig rig = {{4, .latency = 10 * MILLISECOND}};
    start_with_weights(&rig);
    train(&rig, 1);
    rig_come_to_rest(&rig, 60);
    sim_crash(rig.sim, 0, false);
    rig_run(&rig, 7200);
    restart_creator(&rig);
    rig_add_gaussian(&rig, 0, 0, 1);
    ASSERT_AT_MOST(seconds_until_whole(&rig), 2);
    assert_nothing_lost(&rig);
}
END_TEST

START_TEST(a_member_that_came_by_way_of_another_still_finds_a_restarted_creator)
{
    struct rig rig = {{3, .latency = 10 * MILLISECOND}, .sizes = {10000}, .tensor_count = 1};
    rig.tensors[0].initial = gaussian_floats(10000, 1, 1);
    rig_create(&rig);
    for (size_t node = 1; node < 3; node++) {
        sim_dial(rig.sim, node, node - 1);
        train(&rig, 1);
    }
    for (size_t node = 2; node-- > 0; rig_run(&rig, 5))
        sim_leave(rig.sim, node, 60 * SECOND);
    restart_creator(&rig);
    assert_nothing_lost(&rig);
}
END_TEST

static const char *throttle_joiner(size_t node)
{
    return node == 1 ? "bitrate=8kbit/s" : "";
}

START_TEST(a_flush_waits_for_a_joiner_whose_adoption_is_still_on_its_way)
{
    struct rig rig = {{2, .latency = 50 * MILLISECOND}, .sizes = {10}, .options_of = throttle_joiner};
    rig_create(&rig);
    for (sim_dial(rig.sim, 1, 0); !node_is_member(rig.sim->members[1].node);)
        rig_run(&rig, 0.001);
    rig_add_gaussian(&rig, 0, 0, 1);
    for (uint64_t ticket = node_flush(rig.sim->members[0].node, 0);
         !node_flushed(rig.sim->members[0].node, ticket);)
        rig_run(&rig, 0.001);
    ASSERT_AT_MOST(rig_worst_error(&rig), 0);
    rig_end(&rig);
}
END_TEST

/* Each root that dies adds a step to the ranks, which must not keep the last from healing. */
START_TEST(a_table_outlives_forty_roots)
{
    struct rig rig = {{42, .latency = MILLISECOND / 10}, .sizes = {100}};
    start_with_weights(&rig);
    for (int deaths = 0; deaths < 40; deaths++) {
        size_t root = 0;
        while (!rig.sim->members[root].node || rig.sim->members[root].parent != NO_PARENT)
            root++;
        sim_crash(rig.sim, root, false);
        rig_run(&rig, 0.001);
        train(&rig, 0.1);
        seconds_until_whole(&rig);
        rig_run(&rig, 3);
    }
    assert_nothing_lost(&rig);
}
END_TEST

static size_t root_among_the_rest(const struct rig *rig, size_t absent)
{
    size_t root = 0;
    while (!rig->sim->members[root].node || rig->sim->members[root].parent != NO_PARENT || root == absent)
        root++;
    return root;
}

/* A leaf, the founder, or the root that came after the founder. */
START_TEST(a_member_that_was_away_while_many_roots_died_brings_what_it_owed)
{
    struct rig rig = {{24, .latency = MILLISECOND / 10}, .sizes = {100}, .options = "codec=raw"};
    start_with_weights(&rig);
    if (_i == 2) {
        sim_crash(rig.sim, 0, false);
        seconds_until_whole(&rig);
    }
    train(&rig, 0.5);
    size_t absent = _i == 0 ? 23 : root_among_the_rest(&rig, NO_PARENT);
    sim_set_side(rig.sim, absent, 1);
    rig_run(&rig, 5);
    rig_add_gaussian(&rig, absent, 0, 1);
    for (int deaths = 0; deaths < 20; deaths++) {
        sim_crash(rig.sim, root_among_the_rest(&rig, absent), false);
        rig_run(&rig, 2);
        train(&rig, 0.05);
        rig_run(&rig, 0.5);
    }
    sim_heal(rig.sim);
    assert_nothing_lost(&rig);
}
END_TEST

/* The adds have gone up one branch, and the member has then come to hang from another. */
START_TEST(a_flush_after_healing_fetches_adds_from_the_old_path)
{
    struct rig rig = {{5, .latency = 10 * MILLISECOND, .bandwidth_bps = 2e6},
                      .sizes = {50000},
                      .options = "fanout=2 tree=arrival codec=raw"};
    rig_join(&rig);
    size_t parent = rig.sim->members[3].parent;
    network_set_bandwidth(&rig.sim->network, parent, 5e4, 2e7);
    rig_add_gaussian(&rig, 3, 0, 1);
    rig_run(&rig, 2);
    sim_cut(rig.sim, 3, parent);
    uint64_t ticket = node_flush(rig.sim->members[3].node, 0);
    for (sim_poll(rig.sim, 3); !node_flushed(rig.sim->members[3].node, ticket); rig_run(&rig, 0.01))
        ck_assert_int_lt(sim_now(rig.sim), 300 * SECOND);
    ck_assert(rig.sim->members[3].parent != parent && is_whole(&rig));
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-6);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(a_member_that_comes_back_to_a_busy_table_fetches_a_byte_an_element)
{
    enum { N = 100000 };
    struct rig rig = {{3, .latency = 10 * MILLISECOND, .bandwidth_bps = 4e6},
                      .sizes = {N},
                      .options = "fanout=1 tree=arrival"};
    start_with_weights(&rig);
    train(&rig, 2);
    sim_crash(rig.sim, 1, false);
    uint64_t before = rig_counters(&rig, 2)->bytes_received;
    for (rig_run(&rig, 0.02); !is_whole(&rig);)
        train(&rig, 0.05);
    ASSERT_BETWEEN((double)(rig_counters(&rig, 2)->bytes_received - before) / N, 1, 1.3);
    ASSERT_AT_MOST(rig_error(&rig, 2, 0), 0.1);
    rig_come_to_rest(&rig, 200);
    sim_destroy(rig.sim);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_tree_is_whole_within_5_s_of_a_crash, 0, 6);
    tcase_add_test(tests, cousins_find_one_another_when_all_above_them_die_at_once);
    tcase_add_loop_test(tests, a_large_table_heals_without_a_storm_of_calls, 0, 2);
    tcase_add_test(tests, a_broken_connection_resumes_without_a_catch_up);
    tcase_add_test(tests, a_catch_up_goes_on_over_a_line_that_keeps_breaking);
    tcase_add_loop_test(
        tests, a_joiner_whose_parent_dies_half_way_catches_up_elsewhere_while_the_links_are_full, 0, 2);
    tcase_add_loop_test(tests, a_sleeper_does_not_overrule_those_who_worked, 0, 6);
    tcase_add_loop_test(tests, both_sides_of_a_partition_keep_working_and_then_merge, 0, 2);
    tcase_add_test(tests, a_ring_that_is_cut_closes_the_other_way);
    tcase_add_loop_test(tests, a_survivor_that_cannot_be_dialled_still_gathers_the_others, 0, 3);
    tcase_add_loop_test(tests, members_leave_in_any_order_with_adds_on_their_way, 0, 3);
    tcase_add_test(tests, the_root_of_a_partition_hands_its_anchor_to_its_heir);
    tcase_add_loop_test(tests, a_member_that_is_cut_off_waits_to_hand_over_and_says_so_if_it_cannot, 0, 4);
    tcase_add_test(tests, a_creator_that_restarts_is_found_and_resets_nothing);
    tcase_add_test(tests, a_member_that_came_by_way_of_another_still_finds_a_restarted_creator);
    tcase_add_test(tests, a_flush_waits_for_a_joiner_whose_adoption_is_still_on_its_way);
    tcase_add_loop_test(tests, a_member_that_was_away_while_many_roots_died_brings_what_it_owed, 0, 3);
    tcase_add_test(tests, a_table_outlives_forty_roots);
    tcase_add_test(tests, a_flush_after_healing_fetches_adds_from_the_old_path);
    tcase_add_test(tests, a_member_that_comes_back_to_a_busy_table_fetches_a_byte_an_element);
}
