/* What is sent when: the window, the order of chunks, `bitrate` and `quality`. All in virtual time. */
#include "core/sync/queue.h"
#include "scenarios/workloads/distribution.h"
#include "tests/support/rig.h"

static void add_for(struct rig *rig, size_t node, double seconds)
{
    const float *deltas[] = {gaussian_floats(rig->sizes[0], 1, 1), gaussian_floats(rig->sizes[0], 2, 1)};
    for (int step = 0; step < (int)lround(seconds / 0.02); step++) {
        rig_add(rig, node, 0, deltas[step % 2]);
        rig_run(rig, 0.02);
    }
}

static const struct network_settings paths[] = {
    {2, 0, 0, 0, 1e6},
    {2, 0, 40 * MILLISECOND, 0, 1e6},
    {2, 0, 40 * MILLISECOND, 15 * MILLISECOND, 1e6},
    {2, 0, 40 * MILLISECOND, 15 * MILLISECOND, 2e7},
    {2, 0, 200 * MILLISECOND, 0, 2e7},
    {4, 0, 40 * MILLISECOND, 0, 4e6},
};

/* Jitter can make the first probe seem slow and the later ones fast, so that they grow and grow. */
START_TEST(probes_of_a_fast_link_stay_within_what_the_peer_takes)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct rig rig = {{2, 0, 10 * MILLISECOND, 2 * MILLISECOND, 1e11}, seed, .sizes = {1 << 21}};
        rig_join(&rig);
        rig_run(&rig, 1);
        ck_assert_uint_eq(rig_counters(&rig, 1)->moves, 0);
        ck_assert_uint_eq(rig_counters(&rig, 1)->links, 1);
        rig_end(&rig);
    }
}
END_TEST

START_TEST(a_link_is_kept_full_with_little_more_than_its_product_in_flight)
{
    struct rig rig = {paths[_i], .sizes = {1 << 17}, .options = "codec=int4"};
    double rate = paths[_i].bandwidth_bps / 8, links = (double)paths[_i].nodes - 1;
    rig_join(&rig);
    add_for(&rig, 0, 3);
    uint64_t before = rig_counters(&rig, 0)->bytes_sent;
    double on_its_way = 0;
    for (int look = 0; look < 20; look++) {
        add_for(&rig, 0, 0.2);
        on_its_way += (double)rig.sim->network.stations[0].undelivered / 20;
    }
    ASSERT_BETWEEN((double)(rig_counters(&rig, 0)->bytes_sent - before) / 4 / rate, 0.85, 1);
    double path = to_seconds(paths[_i].latency + 2 * paths[_i].jitter);
    ASSERT_AT_MOST(on_its_way, rate * (1.75 * path + 0.01) + links * 2 * 2100);
    rig_end(&rig);
}
END_TEST

/* Each end's acknowledgements wait behind its frames, which the other must not take for a queue of its own.
 */
START_TEST(two_that_both_send_both_keep_their_lines_full)
{
    struct rig rig = {{2, 0, (_i ? 150 : 40) * MILLISECOND, 5 * MILLISECOND, 1e7},
                      .sizes = {1 << 16},
                      .options = "codec=int4"};
    const float *delta = gaussian_floats(rig.sizes[0], 1, 1);
    uint64_t before[2] = {0};
    rig_join(&rig);
    for (int step = 0; step < 450; step++) {
        for (size_t node = 0; node < 2; node++) {
            before[node] = step == 250 ? rig_counters(&rig, node)->bytes_sent : before[node];
            rig_add(&rig, node, 0, delta);
        }
        rig_run(&rig, 0.02);
    }
    for (size_t node = 0; node < 2; node++)
        ASSERT_BETWEEN(8 * (double)(rig_counters(&rig, node)->bytes_sent - before[node]) / 4 / 1e7, 0.85, 1);
    rig_end(&rig);
}
END_TEST

/* A token bucket passes the first probe, or the first frames, faster than its rate. */
START_TEST(a_shapers_burst_is_not_taken_for_its_rate)
{
    struct rig rig = {
        {2, 0, _i ? 40 * MILLISECOND : 0, 0, 1e6, .slow_start = true, .burst = _i == 2 ? 4096 : 1600},
        .sizes = {65536}};
    rig_join(&rig);
    rig_add(&rig, 0, 0, gaussian_floats(65536, 1, 1));
    double most = 0;
    for (int look = 0; look < 100; look++) {
        rig_run(&rig, 0.005);
        most = fmax(most, (double)rig.sim->network.stations[0].undelivered);
    }
    ASSERT_AT_MOST(most, _i ? 32000 : 20000);
    rig_end(&rig);
}
END_TEST

/* Whichever of a new link's pings it strikes. */
START_TEST(an_outage_while_a_link_is_measured_does_not_swell_its_window)
{
    struct rig rig = {{2, 0, 40 * MILLISECOND, 0, 1e6}, .sizes = {1 << 17}};
    rig_create(&rig);
    sim_dial(rig.sim, 1, 0);
    rig_run(&rig, 0.14 + 0.04 * _i);
    sim_cut(rig.sim, 0, 1);
    rig_run(&rig, 1);
    sim_heal(rig.sim);
    rig_run(&rig, 2);
    rig_add(&rig, 1, 0, gaussian_floats(1 << 17, 1, 1));
    rig_run(&rig, 0.05);
    ASSERT_AT_MOST((double)rig.sim->network.stations[1].undelivered, 40000);
    rig_end(&rig);
}
END_TEST

static const struct {
    const char *distribution;
    double target, bits;
} budgets[] = {
    {"gaussian", 1e-3, 11.5}, {"student-t", 1e-3, 11.5}, {"sparse", 1e-3, 0.7}, {"gaussian", 0.1, 5}};

START_TEST(auto_is_near_the_shannon_limit)
{
    struct rig rig = {{2, .bandwidth_bps = 1e6}, .sizes = {65536}};
    float *delta = test_alloc(65536, sizeof *delta);
    int shape = text_choose(budgets[_i].distribution, distribution_names, NULL, "", "", &error);
    distribution_fill((size_t)shape, &(struct random){77}, 3e-5, delta, 65536);
    rig_join(&rig);
    rig_add(&rig, 0, 0, delta);
    for (int look = 0; look < 2000 && rig_worst_error(&rig) > budgets[_i].target; look++)
        rig_run(&rig, 0.002);
    ASSERT_AT_MOST(8.0 * (double)rig.sim->bytes_sent / 65536, budgets[_i].bits);
    rig_end(&rig);
}
END_TEST

START_TEST(auto_spends_more_bits_a_pass_on_a_faster_link)
{
    static const double rates[] = {1e6, 2e7, 1e9}, least[] = {0.2, 4, 32}, most[] = {1.2, 9, 33};
    struct rig rig = {{2, 0, 5 * MILLISECOND, 0, rates[_i]}, .sizes = {1 << 17}};
    rig_join(&rig);
    add_for(&rig, 0, 1);
    const struct counters *counters = rig_counters(&rig, 0);
    ASSERT_BETWEEN(8.0 * (double)counters->bytes_sent / (double)counters->elements_encoded, least[_i],
                   most[_i]);
    rig_end(&rig);
}
END_TEST

START_TEST(tensors_of_any_size_converge_together)
{
    struct rig rig = {{3, 1, 10 * MILLISECOND, 0, 1e6}, .sizes = {20000, 20000, 20000}, .tensor_count = 3};
    rig_join(&rig);
    for (size_t t = 0; t < 3; t++)
        rig_add_gaussian(&rig, 0, t, pow(1e6, (double)t - 1));
    rig_run(&rig, 0.6);
    for (size_t t = 0; t < 3; t++)
        ASSERT_BETWEEN(rig_error(&rig, 1, t), 1e-3, 5e-3); /* 10 bits an element, for each alike */
    rig_end(&rig);
}
END_TEST

START_TEST(a_tensor_can_have_a_priority_or_a_codec_of_its_own)
{
    struct rig rig = {{2, .bandwidth_bps = 1e6},
                      .sizes = {20000, 20000, 100},
                      .tensor_count = 3,
                      .options = "priority.b=100 codec.[c-d]=raw"};
    rig_join(&rig);
    for (size_t t = 0; t < 3; t++)
        rig_add_gaussian(&rig, 0, t, 1);
    rig_run(&rig, 0.4);
    ASSERT_BETWEEN(rig_error(&rig, 1, 0) / rig_error(&rig, 1, 1), 15, 400);
    ASSERT_AT_MOST(rig_error(&rig, 1, 2), 0);
    rig_end(&rig);
}
END_TEST

START_TEST(no_chunk_starves)
{
    struct rig rig = {
        {2, .bandwidth_bps = 1e6}, .sizes = {40000, 4000}, .tensor_count = 2, .options = "priority.b=1e-6"};
    rig_join(&rig);
    rig_add_gaussian(&rig, 0, 1, 1);
    add_for(&rig, 0, 5);
    ASSERT_AT_MOST(rig_error(&rig, 1, 1), 0.01);
    rig_end(&rig);
}
END_TEST

static const struct {
    const char *options;
    double bps;
} limits[] = {{"codec=raw bitrate=50kbit/s", 5e4},
              {"bitrate=50kbit/s", 5e4},
              {"bitrate=2Mbit/s", 2e6},
              {"codec=topk bitrate=2Mbit/s", 2e6},
              {"codec=raw bitrate=20Mbit/s", 2e7}};

static void assert_rate_over_any_two_seconds(struct rig *rig, double bps)
{
    enum { LOOKS = 60, PER_WINDOW = 20 };
    double sent[LOOKS];
    for (size_t i = 0; i < LOOKS; i++) {
        sent[i] = (double)rig_counters(rig, 0)->bytes_sent;
        add_for(rig, 0, 0.1);
        if (i >= PER_WINDOW)
            ASSERT_BETWEEN(8 * (sent[i] - sent[i - PER_WINDOW]) / 2 / bps, 0.9, 1.05);
    }
}

START_TEST(bitrate_is_kept_and_used_and_can_change)
{
    struct rig rig = {{3, 0, 30 * MILLISECOND, 0, 1e8}, .sizes = {1 << 16}, .options = limits[_i].options};
    rig_join(&rig);
    assert_rate_over_any_two_seconds(&rig, limits[_i].bps);
    for (int change = 0; change < 2; change++) {
        double bps = limits[_i].bps * (change ? 2 : 0.25);
        ASSERT_OK(
            forest_set_limits(&rig.sim->members[0].forest, &(struct limits){.bitrate_bps = bps}, &error));
        assert_rate_over_any_two_seconds(&rig, bps);
    }
    rig_end(&rig);
}
END_TEST

START_TEST(a_long_first_step_does_not_throttle_a_trainer)
{
    struct rig rig = {{2, 0, MILLISECOND, 0, 1e8}, .sizes = {1 << 17}, .trainers = 2};
    uint64_t before = 0;
    rig_join(&rig);
    for (uint64_t step = 1; step <= 12; step++) {
        before = step == 8 ? rig_counters(&rig, 0)->bytes_sent : before;
        forest_note_steps(rig_forest(&rig, 0), step);
        rig_add_gaussian(&rig, 0, 0, 1);
        rig_run(&rig, step == 1 ? 20 : 0.1);
    }
    ASSERT_BETWEEN(8 * (double)(rig_counters(&rig, 0)->bytes_sent - before) / 5 / (1 << 17), 0.55, 1.1);
    rig_end(&rig);
}
END_TEST

static const char *hub_is_slow(size_t node)
{
    return node == 0 ? "bitrate=200kbit/s" : "bitrate=200kbit/s codec=auto";
}

/* The hub's raw frames take seconds each, and the leaves' acknowledgements wait behind them. */
START_TEST(bitrate_is_used_while_acknowledgements_are_held_up)
{
    struct rig rig = {{4, 0, 40 * MILLISECOND, 0, 1e8},
                      .sizes = {1 << 16},
                      .options = _i ? "codec=raw bitrate=200kbit/s" : "codec=raw",
                      .options_of = _i ? NULL : hub_is_slow};
    rig_join(&rig);
    double sent[80];
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        sent[i] = (double)rig_counters(&rig, 1)->bytes_sent;
        for (size_t node = 0; node < 4 && i % 5 == 0; node++)
            rig_add_gaussian(&rig, node, 0, 1);
        rig_run(&rig, 0.1);
        if (i >= 20)
            ASSERT_BETWEEN(8 * (sent[i] - sent[i - 20]) / 2 / 2e5, 0.9, 1.05);
    }
    rig_end(&rig);
}
END_TEST

static const char *child_is_slow(size_t node)
{
    return node == 1 ? "bitrate=16kbit/s" : "";
}

START_TEST(answering_a_fast_peer_does_not_use_up_a_low_bitrate)
{
    struct rig rig = {
        {2, .bandwidth_bps = 1e8}, .sizes = {1000, 1}, .tensor_count = 2, .options_of = child_is_slow};
    rig_join(&rig);
    for (int step = 0; step < 2000; step++) {
        rig_add_gaussian(&rig, 0, 0, 1);
        node_flush(rig.sim->members[0].node, 0);
        if (step == 1000)
            rig_add_gaussian(&rig, 1, 1, 1);
        rig_run(&rig, 0.0005);
    }
    ASSERT_AT_MOST(rig_error(&rig, 0, 1), 0);
    rig_end(&rig);
}
END_TEST

START_TEST(quality_keeps_silent_until_small_adds_mount_up)
{
    struct rig rig = {.sizes = {20000}, .options = _i ? "quality=1% codec=classic" : "quality=1% shards=1"};
    rig.tensors[0].initial = gaussian_floats(20000, 1, 1);
    rig_join(&rig);
    float *delta = test_alloc(20000, sizeof *delta); /* all in one chunk, and always the same way */
    memcpy(delta, gaussian_floats(2000, 2, 0.003), 2000 * sizeof *delta);
    for (int step = 0; step < 60; step++) {
        rig_add(&rig, 0, 0, delta);
        rig_run(&rig, 0.05);
        ASSERT_AT_MOST(rig_error(&rig, 1, 0), 0.0101);
        if (step < 9)
            ck_assert_uint_eq(rig_counters(&rig, 0)->elements_encoded, 0);
    }
    rig_run(&rig, 5);
    ck_assert(!rig_is_identical(&rig));
    node_set_limits(rig.sim->members[0].node, &(struct limits){0});
    rig_come_to_rest(&rig, 60);
    rig_end(&rig);
}
END_TEST

START_TEST(the_queue_agrees_with_a_plain_search)
{
    struct random random = {(uint64_t)_i};
    size_t count = 1 + 7 * (size_t)_i;
    float *keys = test_alloc(count, sizeof *keys);
    struct queue queue;
    ck_assert(queue_init(&queue, count));
    for (int step = 0; step < 500; step++) {
        size_t index = random_below(&random, count), from = random_below(&random, count + 1);
        queue_set(&queue, index,
                  keys[index] = random_below(&random, 2) ? 0 : (float)random_below(&random, 4));
        size_t top = QUEUE_EMPTY, next = QUEUE_EMPTY;
        for (size_t i = count; i-- > 0;) {
            top = keys[i] > 0 && (top == QUEUE_EMPTY || keys[i] >= keys[top]) ? i : top;
            next = keys[(from + i) % count] > 0 ? (from + i) % count : next;
        }
        ck_assert(queue_top(&queue) == top && queue_next(&queue, from) == next);
    }
    queue_free(&queue);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_link_is_kept_full_with_little_more_than_its_product_in_flight, 0,
                        COUNT_OF(paths));
    tcase_add_loop_test(tests, two_that_both_send_both_keep_their_lines_full, 0, 2);
    tcase_add_loop_test(tests, a_shapers_burst_is_not_taken_for_its_rate, 0, 3);
    tcase_add_loop_test(tests, an_outage_while_a_link_is_measured_does_not_swell_its_window, 0, 10);
    tcase_add_loop_test(tests, auto_is_near_the_shannon_limit, 0, COUNT_OF(budgets));
    tcase_add_loop_test(tests, auto_spends_more_bits_a_pass_on_a_faster_link, 0, 3);
    tcase_add_test(tests, tensors_of_any_size_converge_together);
    tcase_add_test(tests, a_tensor_can_have_a_priority_or_a_codec_of_its_own);
    tcase_add_test(tests, a_long_first_step_does_not_throttle_a_trainer);
    tcase_add_test(tests, no_chunk_starves);
    tcase_add_test(tests, probes_of_a_fast_link_stay_within_what_the_peer_takes);
    tcase_add_loop_test(tests, bitrate_is_kept_and_used_and_can_change, 0, COUNT_OF(limits));
    tcase_add_loop_test(tests, bitrate_is_used_while_acknowledgements_are_held_up, 0, 2);
    tcase_add_test(tests, answering_a_fast_peer_does_not_use_up_a_low_bitrate);
    tcase_add_loop_test(tests, quality_keeps_silent_until_small_adds_mount_up, 0, 2);
    tcase_add_loop_test(tests, the_queue_agrees_with_a_plain_search, 0, 4);
}
