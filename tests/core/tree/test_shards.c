/* Blocks, the trees that carry them, and servers, in the simulator. */
#include "tests/support/rig.h"

static const struct {
    int ndim;
    int64_t shape[2];
    size_t blocks, size, last;
} examples[] = {
    {2, {3, 5}, 1, 15, 15},           {1, {1024}, 1, 1024, 1024},    {2, {28, 784}, 10, 2352, 784},
    {2, {8, 1020}, 4, 2040, 2040},    {2, {800, 10}, 7, 1150, 1100}, {0, {0}, 1, 1, 1},
    {2, {1, 90000}, 1, 90000, 90000}, {1, {2049}, 2, 1025, 1024},
};

START_TEST(ten_shards_cut_tensors_into_whole_rows_and_take_turns)
{
    st_tensor tensors[COUNT_OF(examples)];
    for (size_t t = 0; t < COUNT_OF(examples); t++)
        tensors[t] = (st_tensor){&"abcdefgh"[t], examples[t].ndim, examples[t].shape};
    struct layout layout;
    ASSERT_OK(layout_init(&layout, tensors, COUNT_OF(tensors), 10, &error));
    for (size_t t = 0, dealt = 0; t < COUNT_OF(examples); t++) {
        ck_assert_uint_eq(layout.splits[t].blocks, examples[t].blocks);
        for (size_t i = 0; i < examples[t].blocks; i++) {
            struct block block = layout_block(&layout, t, i);
            ck_assert_uint_eq(block.first, i * examples[t].size);
            ck_assert_uint_eq(block.count, i + 1 < examples[t].blocks ? examples[t].size : examples[t].last);
            ck_assert_uint_eq(block.shard, dealt++ % 10);
        }
    }
    layout_free(&layout);
}
END_TEST

START_TEST(every_element_of_any_shape_is_in_one_shard)
{
    struct random random = random_stream(1, 0);
    for (int round = 0; round < 500; round++) {
        int64_t shapes[3][3];
        st_tensor tensors[3];
        for (size_t t = 0; t < 3; t++) {
            for (size_t d = 0; d < 3; d++)
                shapes[t][d] = (int64_t)random_below(&random, (size_t)4 << random_below(&random, 7));
            tensors[t] = (st_tensor){&"abc"[t], (int)random_below(&random, 4), shapes[t]};
        }
        struct layout layout;
        ASSERT_OK(layout_init(&layout, tensors, 3, 1 + random_below(&random, 20), &error));
        for (size_t t = 0; t < 3; t++) {
            size_t found = 0;
            for (size_t shard = 0; shard < layout.shards; shard++) {
                struct block block = layout_block_in(&layout, t, shard);
                found += block.count;
                ck_assert(block.shard == shard && block.count % layout.tensors[t].columns == 0);
                ck_assert(block.count == 0 ||
                          layout_block_at(&layout, t, block.first + block.count - 1).shard == shard);
            }
            ck_assert_uint_eq(found, layout.tensors[t].count);
        }
        layout_free(&layout);
    }
}
END_TEST

static size_t links_in(const struct rig *rig, size_t node, size_t shard)
{
    return node_counters(forest_shard(rig_forest(rig, node), shard)->node)->links;
}

/* A tree has two ends of a link for each member, less two, and nobody is to have more than its share. */
static void assert_even_load(const struct rig *rig, size_t shards, size_t fanout, size_t allowance)
{
    for (size_t node = 0; node < rig->network.nodes; node++) {
        struct counters counters = forest_counters(rig_forest(rig, node));
        ck_assert_uint_eq(counters.members, rig->network.nodes);
        ck_assert_uint_le(counters.links, 2 * shards + allowance);
        for (size_t shard = 0; shard < shards; shard++)
            ck_assert_uint_le(links_in(rig, node, shard), fanout + 1);
    }
}

START_TEST(the_trees_have_different_relays_and_share_the_load)
{
    bool at_once = _i;
    struct rig rig = {
        {.nodes = 16, .latency = 10 * MILLISECOND}, .sizes = {4096}, .options = "shards=4 fanout=2"};
    rig_create(&rig);
    for (size_t node = 1; at_once && node < 16; node++)
        sim_dial(rig.sim, node, 0);
    if (at_once)
        rig_run(&rig, 60);
    else
        ASSERT_OK(sim_join_all(rig.sim, &error));
    assert_even_load(&rig, 4, 2, 0);
    unsigned relays[4] = {0};
    for (size_t shard = 0; shard < 4; shard++) {
        for (size_t node = 0; node < 16; node++)
            relays[shard] |= (unsigned)(links_in(&rig, node, shard) > 1) << node;
        for (size_t other = 0; other < shard; other++)
            ck_assert_uint_ne(relays[shard], relays[other]);
    }
    rig_end(&rig);
}
END_TEST

static double seconds_to_converge(const char *options, size_t adders, uint64_t seed)
{
    struct rig rig = {{.nodes = 16, .latency = 10 * MILLISECOND, .bandwidth_bps = 5e5},
                      .sizes = {65536},
                      .seed = seed,
                      .options = options};
    rig_join(&rig);
    for (size_t node = 0; node < adders; node++)
        rig_add_gaussian(&rig, node, 0, 1);
    while (!(rig_worst_error(&rig) < 0.01) && sim_now(rig.sim) < 60 * SECOND)
        rig_run(&rig, 0.1);
    double seconds = to_seconds(sim_now(rig.sim));
    rig_end(&rig);
    return seconds;
}

START_TEST(sixteen_members_converge_sooner_with_shards)
{
    size_t adders = _i ? 16 : 1;
    double plain = 0, sharded = 0;
    for (uint64_t seed = 0; seed < 3; seed++) { /* one seed's ratio is good to a tenth */
        plain += seconds_to_converge("fanout=2", adders, seed);
        sharded += seconds_to_converge("fanout=2 shards=4", adders, seed);
    }
    ASSERT_AT_LEAST(plain / sharded, 1.3);
}
END_TEST

static void run_until_all_agree(struct rig *rig, size_t first, size_t members)
{
    for (bool agree = false; !agree; rig_run(rig, 1)) {
        ck_assert_int_lt(sim_now(rig->sim), 600 * SECOND);
        agree = true;
        for (size_t node = first; node < rig->network.nodes; node++)
            agree &=
                !rig->sim->members[node].node || (forest_counters(rig_forest(rig, node)).members == members &&
                                                  rig_error(rig, node, 0) < 1e-5 &&
                                                  memcmp(rig_values(rig, node, 0), rig_values(rig, first, 0),
                                                         rig->sizes[0] * sizeof(float)) == 0);
    }
}

static void restart(struct rig *rig, size_t node, const struct options *options)
{
    ASSERT_OK(sim_start(rig->sim, node, rig->tensors, rig->tensor_count, options, &error));
    sim_introduce(rig->sim, node);
}

/* Without a crash nothing may be lost. One comes only once all is at rest, and then loses nothing either. */
START_TEST(every_add_counts_once_through_faults)
{
    struct random random = random_stream((uint64_t)_i, 0);
    char options[64];
    text_format(options, sizeof options, "shards=%zu fanout=%zu codec=%s", 2 + random_below(&random, 3),
                1 + random_below(&random, 3), _i % 2 ? "raw" : "auto");
    struct rig rig = {
        {.nodes = 7, .latency = 5 * MILLISECOND}, (uint64_t)_i, .sizes = {4200}, .options = options};
    rig_join(&rig);
    size_t members = 7, leaver = 1 + random_below(&random, 3);
    for (int step = 0; step < 12; step++) {
        size_t a = random_below(&random, 7), b = (a + 1 + random_below(&random, 6)) % 7;
        if (sim_is_working(rig.sim, a))
            rig_add_gaussian(&rig, a, 0, 1);
        rig_run(&rig, 0.02 * random_uniform(&random));
        if (step % 3 == 0)
            sim_reset(rig.sim, a, b);
        else if (step % 3 == 1)
            sim_set_side(rig.sim, a, 1);
        else
            sim_pause(rig.sim, b, 4 * SECOND);
        rig_run(&rig, 3 * random_uniform(&random));
    }
    sim_heal(rig.sim);
    run_until_all_agree(&rig, 0, members);

    rig_add_gaussian(&rig, leaver, 0, 1);
    sim_leave(rig.sim, leaver, 60 * SECOND);
    run_until_all_agree(&rig, 0, --members);
    ck_assert_int_eq(rig.sim->members[leaver].departure, LEFT);

    const struct options *of_root = rig_forest(&rig, 0)->options;
    sim_crash(rig.sim, 0, _i % 4 == 0);
    run_until_all_agree(&rig, 4, --members);
    rig_add_gaussian(&rig, 5, 0, 1);
    restart(&rig, 0, of_root);
    run_until_all_agree(&rig, 0, ++members);
    sim_destroy(rig.sim);
}
END_TEST

static void assert_stars(const struct rig *rig, size_t servers, size_t shards)
{
    for (size_t shard = 0; shard < shards; shard++)
        ck_assert_uint_eq(links_in(rig, shard % servers, shard), rig->network.nodes - servers);
}

START_TEST(each_of_four_servers_holds_a_quarter_and_gets_it_back_after_a_crash)
{
    struct rig rig = {{.nodes = 11, .latency = 5 * MILLISECOND},
                      .sizes = {16384},
                      .options = _i ? "servers=0,1,2,3 shards=8" : "servers=0,1,2,3"};
    rig_join(&rig);
    assert_stars(&rig, 4, _i ? 8 : 4);
    for (size_t server = 0; server < 4; server++)
        ck_assert_uint_eq(forest_elements(rig_forest(&rig, server)), 4096);
    rig_add_gaussian(&rig, 5, 0, 1);
    run_until_all_agree(&rig, 4, 11);

    const struct options *options = rig_forest(&rig, 2)->options;
    sim_crash(rig.sim, 2, false);
    rig_run(&rig, 5);
    rig_add_gaussian(&rig, 9, 0, 1);
    run_until_all_agree(&rig, 4, 10);

    restart(&rig, 2, options);
    rig_run(&rig, 40);
    assert_stars(&rig, 4, _i ? 8 : 4);
    struct block block = layout_block_in(&rig_forest(&rig, 2)->layout, 0, 2);
    ck_assert_mem_eq(rig_values(&rig, 2, 0) + block.first, rig_values(&rig, 4, 0) + block.first,
                     block.count * sizeof(float));
    sim_destroy(rig.sim);
}
END_TEST

START_TEST(the_bitrate_holds_over_all_trees_and_is_used)
{
    struct rig rig = {
        {.nodes = 3, .latency = 5 * MILLISECOND}, .sizes = {65536}, .options = "shards=4 bitrate=400kbit/s"};
    rig_join(&rig);
    rig_add_gaussian(&rig, 0, 0, 1);
    rig_run(&rig, 1);
    ASSERT_NEAR((double)rig.sim->members[0].bytes_sent, 50000,
                2 * to_seconds(PACER_SLICE)); /* one made up for, and one ahead */
    const float *values = rig_values(&rig, 1, 0);
    for (size_t first = 0; first < 65536; first += 16384)
        ASSERT_AT_MOST(relative_error(values + first, rig.truth[0] + first, 16384), 0.5);
    rig_end(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, ten_shards_cut_tensors_into_whole_rows_and_take_turns);
    tcase_add_test(tests, every_element_of_any_shape_is_in_one_shard);
    tcase_add_loop_test(tests, the_trees_have_different_relays_and_share_the_load, 0, 2);
    tcase_add_loop_test(tests, sixteen_members_converge_sooner_with_shards, 0, 2);
    tcase_add_loop_test(tests, every_add_counts_once_through_faults, 0, 8);
    tcase_add_loop_test(tests, each_of_four_servers_holds_a_quarter_and_gets_it_back_after_a_crash, 0, 2);
    tcase_add_test(tests, the_bitrate_holds_over_all_trees_and_is_used);
}
