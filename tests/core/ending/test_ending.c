/* Closing, and the trainers' collective close. */
#include "core/engine.h"
#include "tests/support/rig.h"

/* The first `trainers` nodes are trainers. */
static void start(struct rig *rig, size_t trainers)
{
    rig->sizes[0] = rig->sizes[0] ? rig->sizes[0] : 20000;
    rig->tensor_count = 1;
    rig->tensors[0].initial = gaussian_floats(rig->sizes[0], 1, 1);
    rig->trainers = trainers;
    rig_join(rig);
}

static void train(struct rig *rig, double seconds)
{
    for (int step = 0; step < seconds * 20; step++) {
        for (size_t node = 0; node < rig->network.nodes; node++)
            if (sim_is_working(rig->sim, node) && rig_forest(rig, node)->stage == STAGE_TRAINING)
                rig_add_gaussian(rig, node, 0, 0.01);
        rig_run(rig, 0.05);
    }
}

static void finish(struct rig *rig, size_t first, size_t end)
{
    for (size_t node = first; node < end; node++) {
        forest_finish(rig_forest(rig, node));
        sim_poll(rig->sim, node);
    }
}

static bool some_wait(const struct rig *rig)
{
    for (size_t node = 0; node < rig->network.nodes; node++)
        if (rig->sim->members[node].node && rig_forest(rig, node)->stage == STAGE_FINISHING)
            return true;
    return false;
}

/* Members that have not begun to finish go on adding. */
static double seconds_until_finished(struct rig *rig)
{
    st_time began = sim_now(rig->sim);
    for (; some_wait(rig); train(rig, 0.05))
        ck_assert_int_lt(sim_now(rig->sim) - began, 120 * SECOND);
    return to_seconds(sim_now(rig->sim) - began);
}

static float *copy_of(const struct rig *rig, size_t node)
{
    float *copy = test_alloc(rig->sizes[0], sizeof *copy);
    sim_copy(rig->sim, node, 0, copy);
    return copy;
}

/* Returns its error. */
static double assert_one_model(const struct rig *rig, size_t first, size_t end)
{
    const float *model = copy_of(rig, first);
    for (size_t node = first; node < end; node++) {
        ck_assert(forest_finished(rig_forest(rig, node)));
        ck_assert(memcmp(copy_of(rig, node), model, rig->sizes[0] * sizeof *model) == 0);
    }
    return relative_error(model, rig->truth[0], rig->sizes[0]);
}

START_TEST(trainers_end_with_one_model_that_has_every_step)
{
    static const char *const options[] = {"fanout=1",      "fanout=2",  "shards=3",
                                          "codec=classic", "codec=raw", "codec=topk quality=0.1",
                                          "shards=16"};
    struct rig rig = {{5, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6}, .options = options[_i]};
    start(&rig, 5);
    train(&rig, 1);
    finish(&rig, 0, 4);
    train(&rig, 2);
    ck_assert(some_wait(&rig) && !forest_finished(rig_forest(&rig, 0)));
    struct counters counters = forest_counters(rig_forest(&rig, 2));
    ck_assert(counters.trainers == 1 && counters.finishing == 4);
    char names[100];
    forest_name_trainers(rig_forest(&rig, 2), names, sizeof names);
    ck_assert_str_eq(names, "4");
    finish(&rig, 4, 5);
    seconds_until_finished(&rig);
    ASSERT_AT_MOST(assert_one_model(&rig, 0, 5), 5e-5);
    rig_end(&rig);
}
END_TEST

START_TEST(a_trainer_alone_keeps_its_bits)
{
    struct rig rig = {{1 + (size_t)_i}};
    start(&rig, 1);
    rig_add_gaussian(&rig, 0, 0, 0.01);
    const float *before = copy_of(&rig, 0);
    finish(&rig, 0, 1);
    rig_run(&rig, 1);
    ck_assert(forest_finished(rig_forest(&rig, 0)));
    ck_assert(memcmp(copy_of(&rig, 0), before, rig.sizes[0] * sizeof *before) == 0);
    rig_end(&rig);
}
END_TEST

START_TEST(the_final_model_takes_about_half_of_plain_floats)
{
    struct rig rig = {{2, .latency = 20 * MILLISECOND, .bandwidth_bps = 2e6}, .sizes = {200000}};
    start(&rig, 2);
    rig_add_gaussian(&rig, 0, 0, 0.001);
    rig_add_gaussian(&rig, 1, 0, 0.001);
    finish(&rig, 0, 2);
    seconds_until_finished(&rig);
    ASSERT_AT_MOST(assert_one_model(&rig, 0, 2), 1e-6);
    for (size_t node = 0; node < 2; node++)
        ASSERT_AT_MOST(8 * (double)rig.sim->members[node].bytes_sent / 200000, 20);
    rig_end(&rig);
}
END_TEST

START_TEST(members_that_only_add_neither_hold_up_the_trainers_nor_split_their_model)
{
    struct rig rig = {{5, .latency = 20 * MILLISECOND, .bandwidth_bps = 2e6}, .options = "fanout=1"};
    start(&rig, 0);
    train(&rig, 1);
    finish(&rig, 2, 3);
    finish(&rig, 4, 5);
    seconds_until_finished(&rig);
    train(&rig, 1);
    ck_assert(memcmp(copy_of(&rig, 2), copy_of(&rig, 4), rig.sizes[0] * sizeof(float)) == 0);
    rig_end(&rig);
}
END_TEST

/* The last trainer, or the root in the midst of sending the model; killed, or gone with its host. */
START_TEST(a_dead_trainer_does_not_hold_up_the_others)
{
    struct rig rig = {{4, .latency = 10 * MILLISECOND, .bandwidth_bps = 1e6}, .options = "fanout=2"};
    start(&rig, 4);
    train(&rig, 1);
    rig_come_to_rest(&rig, 60);
    finish(&rig, _i < 2, 4);
    rig_run(&rig, _i < 2 ? 1 : 0.15);
    ck_assert(!forest_finished(rig_forest(&rig, 3)));
    sim_crash(rig.sim, 0, _i % 2);
    ASSERT_AT_MOST(seconds_until_finished(&rig), _i % 2 ? 20 : 8);
    ASSERT_AT_MOST(assert_one_model(&rig, 1, 4), 2e-6);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(a_trainer_that_is_cut_off_for_a_while_is_waited_for)
{
    struct rig rig = {{3, .latency = 10 * MILLISECOND}};
    start(&rig, 3);
    sim_set_side(rig.sim, 2, 1);
    train(&rig, 1);
    finish(&rig, 0, 3);
    rig_run(&rig, 9);
    sim_heal(rig.sim);
    seconds_until_finished(&rig);
    ASSERT_AT_MOST(assert_one_model(&rig, 0, 3), 5e-5);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(steps_after_a_close_was_called_off_are_in_the_model)
{
    struct rig rig = {{3, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6}};
    start(&rig, 3);
    train(&rig, 1);
    finish(&rig, 0, 3);
    rig_run(&rig, 0.1 + 0.11 * _i);
    ck_assert(!rig.sim->members[2].node->model.accepted); /* from then on the others may finish */
    forest_unfinish(rig_forest(&rig, 2));
    rig_add_gaussian(&rig, 2, 0, 0.01);
    if (_i % 2)
        sim_close(rig.sim, 2, 60 * SECOND, false);
    else
        finish(&rig, 2, 3);
    seconds_until_finished(&rig);
    ASSERT_AT_MOST(assert_one_model(&rig, 0, _i % 2 ? 2 : 3), 5e-5);
    sim_destroy(rig.sim);
}
END_TEST

static bool has_left_well(const struct rig *rig, size_t node)
{
    enum departure departure = rig->sim->members[node].departure;
    return departure == LEFT || departure == LEFT_ALONE;
}

START_TEST(members_that_all_close_go_at_once)
{
    struct rig rig = {{7, .latency = 20 * MILLISECOND, .bandwidth_bps = 1e6},
                      .sizes = {100000},
                      .options = _i ? "shards=3" : "fanout=2"};
    start(&rig, 0);
    for (size_t node = 0; node < 7; node++) {
        rig_add_gaussian(&rig, node, 0, 1);
        sim_close(rig.sim, node, 60 * SECOND, true);
        rig_run(&rig, 0.05);
    }
    rig_run(&rig, 5); /* to flush would take over 30 s */
    for (size_t node = 0; node < 7; node++)
        ck_assert_int_eq(rig.sim->members[node].departure, LEFT_ALONE);
    sim_destroy(rig.sim);
}
END_TEST

/* In a chain, the first adds, and the first two close with too little time: at once, or in either order. */
START_TEST(a_close_that_runs_out_of_time_loses_nothing_and_can_be_tried_again)
{
    struct rig rig = {{3, .latency = 10 * MILLISECOND, .bandwidth_bps = 1e6},
                      .sizes = {100000},
                      .options = "fanout=1 tree=arrival"};
    start(&rig, 0);
    rig_add_gaussian(&rig, 0, 0, 1);
    for (size_t turn = 0; turn < 2; turn++) {
        sim_close(rig.sim, _i == 2 ? 1 - turn : turn, SECOND, true);
        rig_run(&rig, _i ? 1.1 : 0);
    }
    rig_run(&rig, 1.1);
    ck_assert(sim_is_working(rig.sim, 0));
    rig_add_gaussian(&rig, 0, 0, 1);
    sim_close(rig.sim, 0, 60 * SECOND, true);
    sim_close(rig.sim, 1, 60 * SECOND, true);
    rig_run(&rig, 60);
    ck_assert(has_left_well(&rig, 0) && has_left_well(&rig, 1));
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-6);
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(members_that_all_close_on_one_side_of_a_partition_wait_for_the_other)
{
    struct rig rig = {{3, .latency = 10 * MILLISECOND}};
    start(&rig, 0);
    sim_set_side(rig.sim, 2, 1);
    train(&rig, 5);
    sim_close(rig.sim, 0, 100 * SECOND, true);
    sim_close(rig.sim, 1, 100 * SECOND, true);
    rig_run(&rig, 40);
    ck_assert(sim_is_working(rig.sim, 0) && sim_is_working(rig.sim, 1)); /* their closes have failed */
    sim_heal(rig.sim);
    sim_close(rig.sim, 0, 100 * SECOND, true);
    sim_close(rig.sim, 1, 100 * SECOND, true);
    rig_run(&rig, 20);
    ck_assert(has_left_well(&rig, 0) && has_left_well(&rig, 1));
    ASSERT_AT_MOST(rig_worst_error(&rig), 1e-6);
    sim_destroy(rig.sim);
}
END_TEST

/* The root loses both claimants, one after the other, and each resumes with its claim. */
START_TEST(claims_to_the_turn_outlast_a_suspended_link)
{
    struct rig rig = {{3, .latency = 20 * MILLISECOND}, .options = "fanout=2 tree=arrival"};
    rig_join(&rig);
    sim_cut(rig.sim, 1, 2);
    for (size_t node = 1; node < 3; node++) {
        ck_assert_uint_eq(rig.sim->members[node].parent, 0);
        forest_claim_turn(rig_forest(&rig, node), 0);
        sim_poll(rig.sim, node);
    }
    rig_run(&rig, 0.03);
    for (size_t i = 0; i < 2; i++) {
        sim_cut(rig.sim, 0, 1 + (i + (size_t)_i) % 2);
        sim_reset(rig.sim, 0, 1 + (i + (size_t)_i) % 2);
        rig_run(&rig, 0.5);
    }
    sim_heal(rig.sim);
    sim_cut(rig.sim, 1, 2);
    rig_run(&rig, 20);
    ck_assert_int_eq(forest_has_turn(rig_forest(&rig, 1)) + forest_has_turn(rig_forest(&rig, 2)), 1);
    sim_destroy(rig.sim);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, claims_to_the_turn_outlast_a_suspended_link, 0, 2);
    tcase_add_loop_test(tests, trainers_end_with_one_model_that_has_every_step, 0, 7);
    tcase_add_loop_test(tests, a_trainer_alone_keeps_its_bits, 0, 2);
    tcase_add_test(tests, the_final_model_takes_about_half_of_plain_floats);
    tcase_add_test(tests, members_that_only_add_neither_hold_up_the_trainers_nor_split_their_model);
    tcase_add_loop_test(tests, a_dead_trainer_does_not_hold_up_the_others, 0, 4);
    tcase_add_test(tests, a_trainer_that_is_cut_off_for_a_while_is_waited_for);
    tcase_add_loop_test(tests, steps_after_a_close_was_called_off_are_in_the_model, 0, 8);
    tcase_add_loop_test(tests, members_that_all_close_go_at_once, 0, 2);
    tcase_add_loop_test(tests, a_close_that_runs_out_of_time_loses_nothing_and_can_be_tried_again, 0, 3);
    tcase_add_test(tests, members_that_all_close_on_one_side_of_a_partition_wait_for_the_other);
}
