/* stbench plan: against runs at full size, and on every kind of input. */
#include "tests/support/cli.h"

/* Of the latest plan. NaN for null. */
static double field(const char *path)
{
    const char *text = shell(
        0, "sqlite3 :memory: \"SELECT ifnull(json_extract(readfile('plan.json'), '$.%s'), 'nan')\"", path);
    return strtod(text, NULL);
}

static void plan(const char *arguments)
{
    shell(0, "stbench plan %s --no-plot --json >plan.json", arguments);
}

static const char *const networks[] = {
    "nodes = 4\nbandwidth = 600kbit/s\n",
    "nodes = 4\ntopology = clusters\nclusters = 2\nbandwidth = 300kbit/s\nlocal_bandwidth = 2Mbit/s\n",
    "nodes = 8\nbandwidth = 900kbit/s\n[node 5]\nbandwidth = 300kbit/s\n",
    "nodes = 3\nbandwidth = 100Mbit/s\nloss = 3%\nlatency = 150ms\n",
};

/* The replicas' error gives the lag of a walk, whatever the engine itself estimates. */
#define TRUE_LAG \
    "SELECT avg(error * error * step * nodes / (nodes - 1)) FROM samples JOIN runs USING (run_id)"

START_TEST(the_lag_is_that_of_a_run_at_full_size)
{
    char scenario[512];
    text_format(scenario, sizeof scenario,
                "[run]\nsample = 1.3s\novershoot = no\n[workload]\ntype = walk\nelements = 384k\nsteps = "
                "28\nstep_time = 1s\n"
                "distribution = uniform\n[network]\n%s",
                networks[_i]);
    write_text("full.ini", scenario);
    shell(0, "stbench run full.ini --no-plot");
    plan("full.ini --lag 4");
    ck_assert(field("elements") == 384 * 1024 && field("rehearsed_elements") < field("elements"));
    ASSERT_NEAR(field("lag_steps"), query(TRUE_LAG " WHERE t BETWEEN 14 AND 27.5"), 0.15);
}
END_TEST

START_TEST(a_small_model_has_the_lag_of_the_one_that_it_stands_for)
{
    write_text(
        "x.ini",
        "[run]\nsample = 1.3s\novershoot = no\n[workload]\ntype = walk\nelements = 64k, 256k, "
        "32k\nstands_for = "
        "262144\n"
        "steps = 120\nstep_time = 1s\ndistribution = uniform\n[network]\nnodes = 3\nbandwidth = 100kbit/s\n");
    shell(0, "stbench run x.ini --no-plot");
    double large = query(TRUE_LAG " WHERE t BETWEEN 60 AND 119 AND elements = 262144");
    ASSERT_NEAR(query(TRUE_LAG " WHERE t BETWEEN 60 AND 119 AND elements = 65536"), large, 0.15);
    ASSERT_NEAR(query(TRUE_LAG " WHERE t BETWEEN 60 AND 119 AND elements = 32768"), large, 0.25);
    ASSERT_NEAR(query("SELECT avg(lag) FROM samples WHERE t BETWEEN 60 AND 119 AND run_id = 1"),
                query("SELECT avg(lag) FROM samples WHERE t BETWEEN 60 AND 119 AND run_id = 2"), 0.15);
}
END_TEST

/* One all-reduce of a billion floats takes 33 s on these lines. */
START_TEST(baselines_wait_as_long_as_the_large_model_would)
{
    write_text(
        "x.ini",
        "[run]\nsample = 1s\n[workload]\ntype = quadratic\nstands_for = 1B\nsteps = 2\nmethod = allreduce\n"
        "[network]\nnodes = 2\nbandwidth = 1Gbit/s\n");
    shell(0, "stbench run x.ini --no-plot");
    ASSERT_NEAR(query("SELECT max(t) FROM samples"), 2 * 32 * 1500.0 / 1448, 0.03);
    ASSERT_HAS(shell(0, "stbench check x.ini --set workload.method=smooth"),
               "a model this small gets more lag");
    ASSERT_HAS(shell(2, "stbench check x.ini --set workload.method=smooth --set run.backend=tcp --set "
                        "network.emulate=yes"),
               "needs the sim backend");
}
END_TEST

/* Two nodes, and one bit an element in ten steps. */
START_TEST(a_model_of_billions_gets_the_figures_that_its_size_implies)
{
    plan("--model 70B --step-time 7s --nodes 2 --bandwidth 1Gbit/s --latency 40ms --lag 20");
    double line_bytes_per_day = 1e9 / 8 * 86400 * 1448 / 1500, bound = 1 / (pow(2, 0.2) - 1);
    ASSERT_BETWEEN(field("lag_steps"), bound, 3 * bound);
    ck_assert(field("memory_bytes") == 8 * 70e9 && field("members[1].memory_bytes") == 8 * 70e9);
    ASSERT_BETWEEN(field("members[1].bytes_out_per_day") / line_bytes_per_day, 0.88, 1.02);
    ASSERT_BETWEEN(field("members[1].bytes_in_per_day") / line_bytes_per_day, 0.88, 1.02);
    ASSERT_BETWEEN(field("join_s"), 4 * 70, 40 * 70);
    ASSERT_BETWEEN(field("close_s"), 70, 60 * 70);
    ASSERT_NEAR(field("allreduce_s"), 16 * 70.0 * 1500 / 1448, 0.01);
    ASSERT_NEAR(field("diloco[1].waiting"), field("allreduce_s") / (field("allreduce_s") + 700), 0.001);

    char again[256];
    text_format(again, sizeof again, "--model 70B --step-time 7s --nodes 2 --bandwidth %.0fbit/s",
                field("least_bandwidth_bps"));
    plan(again);
    ASSERT_NEAR(field("lag_steps"), 20, 0.15);
}
END_TEST

START_TEST(the_bottleneck_is_named)
{
    static const char *const cases[][2] = {
        {"--nodes 3 --bandwidth 1Mbit/s --set node.2.downlink=100kbit/s",
         "node 2's downlink: 100 kbit/s for 2 links"},
        {"--nodes 2 --bandwidth 100kbit/s --set network.topology=clusters", "link: 100 kbit/s for 1 link"},
        {"--nodes 2 --bandwidth 1Gbit/s --set network.loss=10%", "packet loss"},
        {"--nodes 2 --bandwidth 1Gbit/s --set engine.bitrate=100kbit/s", "`bitrate`: 100 kbit/s"},
        {"--nodes 4 --bandwidth 100kbit/s --set engine.servers=2 --set node.0.uplink=50kbit/s",
         "node 0's uplink: 50.0 kbit/s for 2 links"},
        {"paths.csv", "the uplink of oslo: 200 kbit/s"},
        {"--nodes 2 --bandwidth 1Gbit/s --latency 2s", "None gives a lag of 10 steps"},
    };
    write_text("paths.csv", "from,to,latency_ms,mbit_per_s\nparis,oslo,13,50\noslo,*,,0.2\n");
    ASSERT_HAS(shell(0, "stbench plan --model 20k --step-time 0.1s --no-plot %s", cases[_i][0]),
               cases[_i][1]);
}
END_TEST

START_TEST(the_plot_has_the_points_of_the_curve)
{
    shell(0, "stbench plan --model 20k --step-time 0.1s --nodes 2 --bandwidth 100kbit/s --json >plan.json");
    ASSERT_HAS(shell(0, "cat results/plan/lag-bandwidth.svg"), "your network");
    ASSERT_NEAR(strtod(shell(0, "sed -n 2p results/plan/lag-bandwidth.dat | cut -d' ' -f2"), NULL),
                field("curve[0].lag_steps"), 1e-4);
    ASSERT_HAS(shell(0, "cat plan.json"), "results/plan/lag-bandwidth.svg");
}
END_TEST

static void write_safetensors(const char *name, const char *header, size_t data_bytes)
{
    uint64_t length = strlen(header);
    char *bytes = test_alloc(8 + length + data_bytes + 1, 1);
    memcpy(bytes, &length, 8);
    memcpy(bytes + 8, header, length + 1);
    write_temp(name, bytes, 8 + length + data_bytes);
}

START_TEST(a_model_is_read_from_its_files)
{
    write_safetensors("m-00001-of-00002.safetensors",
                      "{\"a\":{\"dtype\":\"BF16\",\"shape\":[10,30],\"data_offsets\":[0,600]},"
                      "\"count\":{\"dtype\":\"I64\",\"shape\":[2],\"data_offsets\":[600,616]}}",
                      616);
    write_safetensors("m-00002-of-00002.safetensors",
                      "{\"b.lora\":{\"dtype\":\"F32\",\"shape\":[50],\"data_offsets\":[0,200]}}", 200);
    write_text("m.index.json",
               "\xef\xbb\xbf{\"metadata\": {\"total_size\": 816},\r\n\"weight_map\": {\"a\": "
               "\"m-00001-of-00002.safetensors\", \"count\": \"m-00001-of-00002.safetensors\",\r\n"
               "\"b.lora\": \"m-00002-of-00002.safetensors\"}}\r\n");
    write_text("alone.json",
               "{\"metadata\": {\"total_parameters\": 777}, \"weight_map\": {\"a\": \"absent\"}}");
    static const struct {
        const char *model;
        double elements;
    } cases[] = {{"m-00001-of-00002.safetensors", 350},   {".", 350},          {"m.index.json", 350},
                 {"m.index.json --tensors '*.lora'", 50}, {"alone.json", 777}, {"1.5k", 1500}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char arguments[256];
        text_format(arguments, sizeof arguments, "--step-time 1s --nodes 2 --bandwidth 10kbit/s --model %s",
                    cases[i].model);
        plan(arguments);
        ck_assert(field("elements") == cases[i].elements);
    }
    plan("--model \"$top/tests/scenarios/samples/version-1.rec\" --nodes 2 --bandwidth 10kbit/s");
    ASSERT_AT_LEAST(field("step_time_s"), 1e-9);
    ASSERT_HAS(shell(2, "rm m-00002*; stbench plan --step-time 1s --bandwidth 1Mbit/s --model m.index.json"),
               "give --model 408");
}
END_TEST

START_TEST(nonsense_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"--model 0", "from 1 to 2^40 parameters"},
        {"--model -1B", "from 1 to 2^40 parameters"},
        {"--model 7", "did you mean 7M or 7B?"},
        {"--model 1.3", "such as 124M or 1.3B"},
        {"--model 1,3B", "such as 124M or 1.3B"},
        {"--model 14GB", "such as 124M or 1.3B"},
        {"--model absent/model.safetensors", "absent/model.safetensors"},
        {"--model list.json", "it has no weight_map"},
        {"--model 1B --step-time 2", "a time with its unit"},
        {"--model 1B --bandwidth 100", "a rate with its unit"},
        {"--model 1B --nodes 1", "at least 2 nodes"},
        {"--model 1B --nodes 257", "at most 256 nodes"},
        {"--model 1T --bandwidth 10kbit/s", "too slow for this model"},
        {"--model 7B --memory 32GB",
         "too large for 32.0 GB of memory: even a member with one link needs 112 GB"},
        {"", "give --model"},
    };
    write_text("list.json", "{}");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_HAS(shell(2, "stbench plan --step-time 2s --bandwidth 1Gbit/s %s", cases[i][0]), cases[i][1]);
    ASSERT_HAS(shell(2, "stbench plan --model 1B --bandwidth 1Gbit/s"), "give --step-time");
    ASSERT_HAS(shell(2, "stbench plan --model 1B --step-time 2s --nodes 8"), "a plan needs the network");
    ASSERT_HAS(shell(1, "stbench plan --model 100k --step-time 1s --nodes 3 --bandwidth 100kbit/s --memory "
                        "1700kB --no-plot"),
               "needs 1.75 MB");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_lag_is_that_of_a_run_at_full_size, 0, COUNT_OF(networks));
    tcase_add_test(tests, a_small_model_has_the_lag_of_the_one_that_it_stands_for);
    tcase_add_test(tests, baselines_wait_as_long_as_the_large_model_would);
    tcase_add_test(tests, a_model_of_billions_gets_the_figures_that_its_size_implies);
    tcase_add_loop_test(tests, the_bottleneck_is_named, 0, 7);
    tcase_add_test(tests, the_plot_has_the_points_of_the_curve);
    tcase_add_test(tests, a_model_is_read_from_its_files);
    tcase_add_test(tests, nonsense_is_refused_with_its_cause);
}
