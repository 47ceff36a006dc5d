/* Joining, the shape of the tree, and flushing through it. */
#include "tests/support/rig.h"

static size_t depth_of(const struct rig *rig, size_t node)
{
    size_t depth = 0;
    for (; node != 0; depth++)
        node = rig->sim->members[node].parent;
    return depth;
}

START_TEST(members_that_join_at_once_form_one_shallow_tree)
{
    struct rig rig = {
        {31, .latency = 10 * MILLISECOND, .jitter = 3 * MILLISECOND}, .sizes = {5000}, .options = "fanout=2"};
    rig.tensors[0].initial = gaussian_floats(5000, 1, 1);
    rig_create(&rig);
    for (size_t node = 1; node < 31; node++)
        sim_dial(rig.sim, node, 0);
    rig_run(&rig, 3);
    for (size_t node = 0; node < 31; node++) {
        ck_assert_uint_eq(rig_counters(&rig, node)->members, 31);
        ck_assert_uint_le(rig_counters(&rig, node)->links, node == 0 ? 2 : 3);
        ck_assert_uint_le(depth_of(&rig, node), 4);
    }
    ASSERT_AT_MOST(rig_worst_error(&rig), 0);
    rig_end(&rig);
}
END_TEST

START_TEST(a_joiner_catches_up_on_a_saturated_link_and_never_shows_half_a_table)
{
    struct rig rig = {{3, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6},
                      .sizes = {40000},
                      .options = _i ? "" : "shards=1"};
    rig.tensors[0].initial = gaussian_floats(40000, 1, 1);
    rig_create(&rig);
    sim_dial(rig.sim, 1, 0);
    rig_run(&rig, 3);
    sim_dial(rig.sim, 2, 0);
    for (int step = 0; !forest_is_member(&rig.sim->members[2].forest); step++) {
        ck_assert_int_lt(step, 100);
        if (_i == 0) /* shards come one by one, before the program is let in */
            ASSERT_AT_LEAST(rig_error(&rig, 2, 0), 1);
        rig_add_gaussian(&rig, (size_t)step % 2, 0, 0.01);
        rig_run(&rig, 0.05);
    }
    ASSERT_AT_MOST(rig_error(&rig, 2, 0), 0.1);
    rig_come_to_rest(&rig, 60);
    ASSERT_AT_MOST(rig_worst_error(&rig), 2e-6);
    rig_end(&rig);
}
END_TEST

START_TEST(chunks_that_match_already_do_not_travel)
{
    struct rig rig = {.sizes = {1 << 20}, .options = _i ? "" : "shards=1"};
    rig_create(&rig);
    float *delta = test_alloc(1 << 20, sizeof *delta);
    memcpy(delta + (size_t)7 * CHUNK, gaussian_floats(CHUNK, 1, 1), CHUNK * sizeof *delta);
    rig_add(&rig, 0, 0, delta);
    sim_dial(rig.sim, 1, 0);
    rig_run(&rig, 0.5);
    ASSERT_AT_MOST(rig_worst_error(&rig), 0);
    ASSERT_BETWEEN((double)rig.sim->bytes_sent, 4 * CHUNK,
                   4 * CHUNK + 16000 + (_i ? 32 * 600 : 0)); /* a handshake for each tree */
    rig_end(&rig);
}
END_TEST

static double seconds_to_flush(struct rig *rig, size_t node, double tolerance,
                               void (*meanwhile)(struct rig *))
{
    st_time start = sim_now(rig->sim);
    uint64_t ticket = forest_flush(&rig->sim->members[node].forest, tolerance);
    sim_poll(rig->sim, node);
    while (!forest_flushed(&rig->sim->members[node].forest, ticket)) {
        ck_assert_int_lt(sim_now(rig->sim) - start, 30 * SECOND);
        if (meanwhile)
            meanwhile(rig);
        rig_run(rig, 0.01);
    }
    return to_seconds(sim_now(rig->sim) - start);
}

static void keep_the_links_busy(struct rig *rig)
{
    rig_add_gaussian(rig, rig->seed % rig->network.nodes, 1, 1);
}

static const char *const flushing[] = {"codec=auto",
                                       "codec=classic",
                                       "codec=lowrank",
                                       "codec=topk quality=10",
                                       "codec=threshold:tau=100",
                                       "codec=sign bitrate=1Mbit/s"};

START_TEST(a_flush_reaches_the_far_end_of_a_line_while_others_add)
{
    struct rig rig = {{4, 1, 10 * MILLISECOND, 0, 4e6},
                      .sizes = {9216, 5000},
                      .tensor_count = 2,
                      .options = flushing[_i / 2]};
    double tolerance = _i % 2 ? 0.05 : 0;
    rig_join(&rig);
    rig_add_gaussian(&rig, 3, 0, 1);
    /* classic would go on to stir every tensor at the scale of the busy one. */
    seconds_to_flush(&rig, 3, tolerance, strstr(rig.options, "classic") ? NULL : keep_the_links_busy);
    for (size_t node = 0; node < 4; node++)
        ASSERT_AT_MOST(rig_error(&rig, node, 0), 1e-6 + 3 * tolerance);
    rig_end(&rig);
}
END_TEST

START_TEST(a_tolerance_makes_a_flush_shorter)
{
    struct rig rig = {{2, .bandwidth_bps = 1e6}, .sizes = {65536}, .options = "quality=10"};
    rig_join(&rig);
    rig_add_gaussian(&rig, 0, 0, 1);
    ASSERT_BETWEEN(seconds_to_flush(&rig, 0, 0.1, NULL), 0.2, 0.4);
    ASSERT_BETWEEN(rig_worst_error(&rig), 0.02, 0.1);
    ASSERT_BETWEEN(seconds_to_flush(&rig, 0, 0, NULL), 1.7, 2.1);
    ASSERT_AT_MOST(rig_worst_error(&rig), 0);
    rig_end(&rig);
}
END_TEST

START_TEST(a_flush_does_not_wait_for_a_member_that_has_left)
{
    struct rig rig = {{3, .latency = 50 * MILLISECOND}};
    rig_join(&rig);
    rig_add_gaussian(&rig, 1, 0, 1);
    node_leave(rig.sim->members[2].node);
    sim_poll(rig.sim, 2);
    seconds_to_flush(&rig, 1, 0, NULL);
    ASSERT_AT_MOST(rig_error(&rig, 0, 0), 0);
    ck_assert_uint_eq(rig_counters(&rig, 1)->members, 2);
    rig_end(&rig);
}
END_TEST

static const char *plugin_users[2];

static const char *plugin_options(size_t node)
{
    return plugin_users[node];
}

START_TEST(a_plugin_is_used_only_where_both_ends_have_loaded_it)
{
    static const struct {
        const char *creator, *joiner, *complaint;
    } cases[] = {
        {"codec=" EXAMPLE_PLUGIN, "plugins=" EXAMPLE_PLUGIN, NULL},
        {"codec=" EXAMPLE_PLUGIN, "", "\"means-1\" is used there and not loaded here"},
        {"", "codec.a=" EXAMPLE_PLUGIN, "\"means-1\" is used here and not loaded there"},
    };
    plugin_users[0] = cases[_i].creator;
    plugin_users[1] = cases[_i].joiner;
    struct rig rig = {.options_of = plugin_options};
    rig_create(&rig);
    if (cases[_i].complaint) {
        ck_assert_int_eq(sim_join_all(rig.sim, &error), ST_EMISMATCH);
        ASSERT_HAS(error.text, cases[_i].complaint);
        sim_destroy(rig.sim);
        return;
    }
    ASSERT_OK(sim_join_all(rig.sim, &error));
    rig_add_gaussian(&rig, 0, 0, 1);
    rig_run(&rig, 0.005);
    ASSERT_BETWEEN(rig_worst_error(&rig), 0.05, 0.6);
    rig_come_to_rest(&rig, 60);
    rig_end(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, members_that_join_at_once_form_one_shallow_tree);
    tcase_add_loop_test(tests, a_joiner_catches_up_on_a_saturated_link_and_never_shows_half_a_table, 0, 2);
    tcase_add_loop_test(tests, chunks_that_match_already_do_not_travel, 0, 2);
    tcase_add_loop_test(tests, a_flush_reaches_the_far_end_of_a_line_while_others_add, 0,
                        2 * COUNT_OF(flushing));
    tcase_add_test(tests, a_tolerance_makes_a_flush_shorter);
    tcase_add_test(tests, a_flush_does_not_wait_for_a_member_that_has_left);
    tcase_add_loop_test(tests, a_plugin_is_used_only_where_both_ends_have_loaded_it, 0, 3);
}
