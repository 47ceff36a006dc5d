/* Tables that began apart for the same job, and what a joiner is sent. */
#include "tests/support/rig.h"

enum { N = 9000, MEMBERS = 6 };

static void restart(struct rig *rig, size_t node, const float *initial)
{
    const struct options *options = rig_forest(rig, node)->options;
    rig->tensors[0].initial = initial;
    ASSERT_OK(sim_start(rig->sim, node, rig->tensors, 1, options, &error));
}

/* Nodes 0 to 2 are the older table, and 3 to 5 the younger, each in a chain. */
static void start_apart(struct rig *rig, const float *initial)
{
    rig->network = (struct network_settings){MEMBERS, .latency = 10 * MILLISECOND};
    rig->sizes[0] = N;
    rig->tensor_count = 1;
    rig->tensors[0].initial = gaussian_floats(N, 1, 1);
    rig_create(rig);
    restart(rig, 3, initial);
    ASSERT_OK(forest_found(rig_forest(rig, 3), 1, &error));
    for (size_t node = 0; node < MEMBERS; node++) {
        if (node % 3)
            sim_dial(rig->sim, node, node - 1);
        rig_run(rig, 1);
    }
}

static void add_everywhere(struct rig *rig)
{
    for (size_t node = 0; node < MEMBERS; node++)
        if (sim_is_working(rig->sim, node))
            rig_add_gaussian(rig, node, 0, 1);
}

static void assert_one_table(struct rig *rig, size_t members)
{
    rig_run(rig, 30);
    for (size_t node = 0; node < MEMBERS; node++)
        if (rig->sim->members[node].node)
            ck_assert_uint_eq(forest_counters(rig_forest(rig, node)).members, members);
    ck_assert(rig_is_identical(rig));
}

/* By way of any two members, whichever of them dials; with and without shards. */
START_TEST(the_older_tables_initial_values_stand_and_every_add_counts_once)
{
    struct rig rig = {.options = _i % 2 ? "shards=3" : "fanout=1"};
    size_t older = _i & 2 ? 2 : 0, younger = _i & 4 ? 5 : 3;
    start_apart(&rig, gaussian_floats(N, 2, 1));
    add_everywhere(&rig);
    sim_dial(rig.sim, _i / 8 ? older : younger, _i / 8 ? younger : older);
    for (int step = 0; step < 20; step++, rig_run(&rig, 0.3))
        add_everywhere(&rig);
    assert_one_table(&rig, MEMBERS);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-5);
    ck_assert_uint_eq(forest_counters(rig_forest(&rig, 4)).replaced, 0);
    sim_destroy(rig.sim);
}
END_TEST

/* Its initial values are zeros, or it has a contact that does not answer. */
START_TEST(the_younger_tables_founder_may_have_left)
{
    struct rig rig = {0};
    start_apart(&rig, _i ? gaussian_floats(N, 2, 1) : NULL);
    for (size_t node = 3; node < MEMBERS; node++) {
        sim_set_side(rig.sim, node, 1);
        if (_i)
            sim_dial(rig.sim, node, 0);
    }
    add_everywhere(&rig);
    rig_run(&rig, 8);
    sim_close(rig.sim, 3, 60 * SECOND, false);
    rig_run(&rig, 5);
    sim_heal(rig.sim);
    sim_dial(rig.sim, 5, 0);
    assert_one_table(&rig, MEMBERS - 1);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-5);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(a_younger_table_whose_founder_has_died_keeps_its_values_and_says_why)
{
    struct rig rig = {0};
    start_apart(&rig, NULL);
    rig_add_gaussian(&rig, 4, 0, 1);
    rig_run(&rig, 5);
    sim_crash(rig.sim, 3, false);
    rig_run(&rig, 5);
    float before = rig_values(&rig, 5, 0)[0];
    sim_dial(rig.sim, 5, 0);
    rig_run(&rig, 10);
    ck_assert(rig_values(&rig, 5, 0)[0] == before && rig_counters(&rig, 5)->members == 2);
    ASSERT_HAS(rig.sim->members[5].failure.text, "without its founder's initial values");
    sim_destroy(rig.sim);
}
END_TEST

/* A member of the one job dies, and its address goes to a member of the other. */
START_TEST(tables_without_a_contact_in_common_stay_apart)
{
    struct rig rig = {0};
    start_apart(&rig, NULL);
    restart(&rig, 2, NULL);
    sim_dial(rig.sim, 2, 3);
    rig_run(&rig, 30);
    ck_assert(rig_counters(&rig, 0)->members == 2 && rig_counters(&rig, 3)->members == 4);
    ASSERT_HAS(rig.sim->members[2].failure.text, "no contact address is shared");
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(of_two_trainers_tables_the_one_with_more_steps_wins)
{
    struct rig rig = {.trainers = MEMBERS, .options = _i / 2 % 2 ? "shards=3" : "fanout=1"};
    size_t winner = _i % 2 ? 3 : 0;
    start_apart(&rig, gaussian_floats(N, 2, 1));
    add_everywhere(&rig);
    for (size_t node = 0; node < MEMBERS; node++)
        forest_note_steps(rig_forest(&rig, node), node == winner + 1 ? 500 : 400);
    if (_i / 4) { /* the younger's founder is not needed */
        rig_run(&rig, 5);
        sim_crash(rig.sim, 3, false);
    }
    rig_run(&rig, 5);
    const float *values = rig_values(&rig, winner + 1, 0);
    for (size_t i = 0; i < N; i++)
        rig.truth[0][i] = values[i];
    sim_dial(rig.sim, 5, 2);
    assert_one_table(&rig, _i / 4 ? MEMBERS - 1 : MEMBERS);
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-5);
    ck_assert_uint_gt(forest_counters(rig_forest(&rig, 4 - winner)).replaced, 0);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(a_newcomer_on_a_slow_line_takes_what_it_needs_to_start)
{
    enum { LARGE = 200000 };
    struct rig rig = {{2, .latency = 20 * MILLISECOND, .bandwidth_bps = 4e6},
                      .sizes = {LARGE},
                      .tensor_count = 1,
                      .options = "shards=1"};
    float *stale = gaussian_floats(LARGE, 2, 1e-3);
    rig.tensors[0].initial = gaussian_floats(LARGE, 1, 1);
    for (size_t i = 0; i < LARGE; i++)
        stale[i] += rig.tensors[0].initial[i];
    rig_create(&rig);
    restart(&rig, 1, _i ? stale : NULL);
    for (sim_dial(rig.sim, 1, 0); !forest_is_member(rig_forest(&rig, 1));)
        rig_run(&rig, 0.01);
    ASSERT_AT_MOST(8 * (double)rig.sim->members[0].bytes_sent / LARGE, _i ? 12 : 16);
    ASSERT_AT_MOST(rig_worst_error(&rig), 5e-4);
    rig_come_to_rest(&rig, 60);
    ASSERT_AT_MOST(rig_worst_error(&rig), 0);
    rig_end(&rig);
}
END_TEST

/* With a lossy codec and with `raw`, whose exact values have different formats. */
START_TEST(a_newcomer_takes_zeros_in_place_of_its_own_values)
{
    struct rig rig = {{2, .latency = 20 * MILLISECOND, .bandwidth_bps = 4e5},
                      .options = _i ? "codec=raw" : "codec=auto",
                      .sizes = {N},
                      .tensor_count = 1};
    float *initial = gaussian_floats(N, 1, 1);
    memset(initial + CHUNK, 0, (N - CHUNK) * sizeof *initial);
    rig.tensors[0].initial = initial;
    rig_create(&rig);
    restart(&rig, 1, gaussian_floats(N, 2, 1));
    sim_dial(rig.sim, 1, 0);
    rig_run(&rig, 5);
    ck_assert(forest_is_member(rig_forest(&rig, 1)));
    rig_come_to_rest(&rig, 10);
    ASSERT_AT_MOST(rig_worst_error(&rig), 0);
    rig_end(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_newcomer_takes_zeros_in_place_of_its_own_values, 0, 2);
    tcase_add_loop_test(tests, the_older_tables_initial_values_stand_and_every_add_counts_once, 0, 16);
    tcase_add_loop_test(tests, the_younger_tables_founder_may_have_left, 0, 2);
    tcase_add_test(tests, a_younger_table_whose_founder_has_died_keeps_its_values_and_says_why);
    tcase_add_test(tests, tables_without_a_contact_in_common_stay_apart);
    tcase_add_loop_test(tests, of_two_trainers_tables_the_one_with_more_steps_wins, 0, 8);
    tcase_add_loop_test(tests, a_newcomer_on_a_slow_line_takes_what_it_needs_to_start, 0, 2);
}
