/* Flows and link models, against closed forms. */
#include "netsim/flow.h"
#include "netsim/jitter.h"
#include "tests/support/test.h"

enum { MESH, CLUSTERS = 4 };

static struct network network;

struct inlet {
    struct flow *flow;
    size_t written, bytes;
    double first, last, ended;
    bool closes;
};

static void on_bytes(void *context, const uint8_t *bytes, size_t size)
{
    struct inlet *inlet = context;
    double now = to_seconds(network.events.now);
    for (size_t i = 0; bytes && i < size; i++)
        if (bytes[i] != (uint8_t)((inlet->bytes + i) % 251))
            ck_abort_msg("byte %zu is out of order", inlet->bytes + i);
    inlet->first = inlet->bytes ? inlet->first : now;
    inlet->bytes += size;
    *(size ? &inlet->last : &inlet->ended) = now;
    if (inlet->closes) {
        flow_close(inlet->flow);
        inlet->flow = NULL;
    }
}

static void start(struct network_settings settings)
{
    ASSERT_OK(network_init(&network, &settings, 1, &error));
}

static struct inlet *open_inlet(size_t from, size_t to)
{
    struct inlet *inlet = test_alloc(1, sizeof *inlet);
    ck_assert((inlet->flow = flow_open(&network, from, to, on_bytes, inlet)));
    return inlet;
}

static struct inlet *send_size(size_t from, size_t to, size_t size)
{
    struct inlet *inlet = open_inlet(from, to);
    flow_write(inlet->flow, NULL, inlet->written = size);
    return inlet;
}

static void write_counted(struct inlet *inlet, size_t size)
{
    uint8_t *bytes = test_alloc(size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(inlet->written++ % 251);
    flow_write(inlet->flow, bytes, size);
}

static void run_until(double seconds)
{
    while (network_step(&network, from_seconds(seconds)))
        continue;
    network.events.now = from_seconds(seconds);
}

static double on_wire(double payload, double bps)
{
    return 8 * (payload + 52 * ceil(payload / 1448)) / bps;
}

/* On an uplink, on a downlink, and on the line between two clusters. */
START_TEST(n_flows_on_one_bottleneck_get_an_nth_each)
{
    size_t n = (size_t[]){1, 2, 7, 450}[_i % 4];
    int where = _i / 4;
    struct inlet *inlets[450];
    start((struct network_settings){2 * n, where == 2 ? CLUSTERS : MESH, 30 * MILLISECOND, 0, 1e7,
                                    .clusters = 2, .local_bandwidth_bps = 1e9});
    for (size_t i = 0; i < n; i++)
        inlets[i] = send_size(where == 0 ? 0 : i, where == 1 ? n : n + i, 100000);
    run_until(100);
    for (size_t i = 0; i < n; i++)
        ASSERT_NEAR(inlets[i]->last, 0.03 + (double)n * on_wire(100000, 1e7), n > 100 ? 0.01 : 0.001);
    network_free(&network);
}
END_TEST

START_TEST(what_a_slow_receiver_cannot_take_goes_to_the_others)
{
    start((struct network_settings){3, .bandwidth_bps = 1e7});
    network_set_bandwidth(&network, 1, 0, 1e6);
    struct inlet *slow = send_size(0, 1, 1000000), *fast = send_size(0, 2, 1000000);
    run_until(100);
    ASSERT_NEAR(slow->last, on_wire(1e6, 1e6), 0.001);
    ASSERT_NEAR(fast->last, on_wire(1e6, 9e6), 0.001);
    network_free(&network);
}
END_TEST

START_TEST(a_cluster_is_fast_inside)
{
    start((struct network_settings){6, CLUSTERS, 30 * MILLISECOND, 9 * MILLISECOND, 1e6, .loss = 0.1,
                                    .clusters = 3, .local_latency = MILLISECOND, .local_bandwidth_bps = 1e9});
    struct inlet *inside = send_size(2, 3, 10000000);
    run_until(100);
    ASSERT_NEAR(inside->last, 0.001 + on_wire(1e7, 1e9), 0.001);
    ck_assert_int_eq(network_latency(&network, 1, 2), 30 * MILLISECOND);
    ck_assert(network_bandwidth(&network, 1, 2) == 1e6 && network_bandwidth(&network, 4, 5) == 1e9);
    network_free(&network);
}
END_TEST

START_TEST(a_step_in_bandwidth_reaches_a_flow_under_way)
{
    start((struct network_settings){2, .bandwidth_bps = 1e6});
    struct inlet *inlet = send_size(0, 1, 1000000);
    run_until(on_wire(5e5, 1e6));
    network_set_bandwidth(&network, 0, 1e5, 0);
    run_until(100);
    ASSERT_NEAR(inlet->last, on_wire(5e5, 1e6) + on_wire(5e5, 1e5), 0.002);
    network_free(&network);
}
END_TEST

START_TEST(loss_caps_throughput_as_mathis_has_it)
{
    static const struct {
        st_time latency;
        double loss, bps;
    } cases[] = {{50 * MILLISECOND, 0.01, 1.43e6},
                 {25 * MILLISECOND, 0.01, 2.86e6},
                 {50 * MILLISECOND, 0.0004, 7.15e6},
                 {50 * MILLISECOND, 0.09, 0.477e6}};
    start((struct network_settings){2, MESH, cases[_i % 4].latency, 0, 1e8, cases[_i % 4].loss,
                                    .segment = 1460, .slow_start = _i / 4});
    struct inlet *inlet = send_size(0, 1, (size_t)(cases[_i % 4].bps * 100 / 8));
    run_until(1000);
    ASSERT_NEAR(inlet->last, 100, 0.01);
    network_free(&network);
}
END_TEST

/* With a second packet behind it a loss costs a round trip, and alone a timeout. */
START_TEST(a_lost_packet_comes_late)
{
    enum { TRIES = 4000 };
    double repaired = _i ? 0.15 : 0.35, late = 0, on_time = 0;
    start((struct network_settings){2, MESH, 50 * MILLISECOND, 0, 1e9, .loss = 0.1});
    for (int i = 0; i < TRIES; i++) {
        struct inlet *inlet = send_size(0, 1, 100);
        flow_write(inlet->flow, NULL, _i ? 100 : 0);
        run_until(1000.0 * (i + 1));
        on_time += fabs(inlet->first - 1000.0 * i - 0.05) < 1e-3;
        late += fabs(inlet->first - 1000.0 * i - repaired) < 1e-3;
        ck_assert_uint_eq(inlet->bytes, _i ? 200 : 100);
        flow_close(inlet->flow);
    }
    ASSERT_NEAR(on_time / TRIES, 0.9, 0.02);
    ASSERT_NEAR(late / TRIES, _i ? 0.081 : 0.09, 0.15);
    network_free(&network);
}
END_TEST

START_TEST(slow_start_doubles_each_round_trip_and_starts_again_after_a_rest)
{
    size_t size = 1448 * (10 + 20 + 40 + 80);
    start((struct network_settings){2, MESH, 50 * MILLISECOND, 0, 1e10, .slow_start = true});
    struct inlet *inlet = send_size(0, 1, size);
    run_until(0.45);
    ASSERT_NEAR(inlet->last, 0.35, 0.001);
    flow_write(inlet->flow, NULL, size);
    run_until(10);
    ASSERT_NEAR(inlet->last, 0.5, 0.001);
    flow_write(inlet->flow, NULL, size);
    run_until(20);
    ASSERT_NEAR(inlet->last - 10, 0.35, 0.001);
    network_free(&network);
}
END_TEST

/* Whenever the last heartbeat left, an update's second window waits a whole round trip for the first. */
START_TEST(slow_start_is_paced_by_acknowledgements)
{
    start((struct network_settings){2, MESH, 50 * MILLISECOND, 0, 1e10, .slow_start = true});
    struct inlet *inlet = send_size(0, 1, 20);
    run_until(0.09);
    flow_write(inlet->flow, NULL, 1448 * (10 + 15));
    run_until(10);
    ASSERT_NEAR(inlet->last - 0.09, 0.15, 0.001);
    network_free(&network);
}
END_TEST

START_TEST(a_bucket_passes_its_burst_at_once_and_fills_at_the_rate)
{
    enum { SIZE = 20 * 1448, BURST = 10000 };
    start((struct network_settings){3, MESH, 0, 0, 1e6, .burst = BURST});
    struct inlet *inlet = send_size(0, 1, SIZE), *other = send_size(0, 2, SIZE);
    double drained = 2 * on_wire(SIZE, 1e6) - 8 * BURST / 1e6;
    run_until(drained + 0.03);
    ASSERT_NEAR(fmax(inlet->last, other->last), drained, 1e-6);
    flow_write(inlet->flow, NULL, SIZE);
    run_until(10);
    ASSERT_NEAR(inlet->last, drained + on_wire(SIZE, 1e6), 1e-6);
    flow_write(inlet->flow, NULL, SIZE);
    run_until(20);
    ASSERT_NEAR(inlet->last - 10, on_wire(SIZE, 1e6) - 8 * BURST / 1e6, 1e-6);
    network_free(&network);
}
END_TEST

START_TEST(a_trace_gives_its_chances_and_repeats)
{
    char text[KEY_TEXT] = "";
    for (int ms = 901; ms <= 1000; ms++)
        text_append(text, sizeof text, "%d\n", ms);
    struct network_settings settings = {2};
    text_format(settings.trace, KEY_TEXT, "%s", write_text("trace", text));
    start(settings);
    struct inlet *inlet = send_size(0, 1, 250 * 1448);
    run_until(10);
    ASSERT_NEAR(inlet->first, 0.901, 1e-4);
    ASSERT_NEAR(inlet->last, 2.95, 1e-4);
    ASSERT_NEAR(network_bandwidth(&network, 0, 1), 1.2e6, 1e-9);
    network_free(&network);
}
END_TEST

START_TEST(jitter_has_the_shape_that_its_name_says)
{
    enum { DRAWS = 200000 };
    static const double means[] = {0, 0, 1, 1}, within_one[] = {1, 0.683, 0.632, 0.704};
    struct random random = {1};
    double sum = 0, near = 0;
    for (int i = 0; i < DRAWS; i++) {
        double drawn = to_seconds(jitter_draw((size_t)_i, SECOND, &random));
        sum += drawn;
        near += fabs(drawn) <= 1;
    }
    ASSERT_BETWEEN(sum / DRAWS, means[_i] - 0.02, means[_i] + 0.02);
    ASSERT_NEAR(near / DRAWS, within_one[_i], 0.01);
}
END_TEST

START_TEST(a_stalled_flow_delivers_nothing_and_frees_its_share)
{
    start((struct network_settings){3, MESH, 50 * MILLISECOND, 0, 1e6});
    struct inlet *stalled = open_inlet(0, 1), *other = send_size(0, 2, 100000);
    write_counted(stalled, 100000);
    run_until(0.04);
    flow_stall(stalled->flow, true);
    flow_finish(stalled->flow);
    run_until(10);
    ck_assert(stalled->bytes == 0 && stalled->ended == 0 && flow_undelivered(stalled->flow) == 100000);
    ASSERT_NEAR(other->last, 0.07 + on_wire(1e5, 1e6), 0.001);
    flow_stall(stalled->flow, false);
    run_until(20);
    ck_assert(stalled->bytes == 100000 && stalled->ended == stalled->last);
    ASSERT_NEAR(stalled->first, 10.05, 1e-6);
    network_free(&network);
}
END_TEST

START_TEST(whatever_is_done_to_flows_bytes_arrive_in_order_and_nothing_is_left)
{
    enum { NODES = 6, FLOWS = 12 };
    struct random random = {(uint64_t)_i};
    struct inlet *inlets[FLOWS] = {0};
    start((struct network_settings){NODES, _i % 2 ? CLUSTERS : MESH, 20 * MILLISECOND, 15 * MILLISECOND, 1e7,
                                    _i % 3 * 0.1, (size_t)_i % 4, .slow_start = _i % 5 == 0,
                                    .burst = _i % 7 == 0 ? 3000 : 0, .clusters = 3});
    for (int turn = 1; turn <= 1000; turn++) {
        struct inlet **inlet = &inlets[random_below(&random, FLOWS)];
        size_t node = random_below(&random, NODES), action = random_below(&random, 20);
        if (!*inlet || !(*inlet)->flow)
            *inlet = open_inlet(node, (node + 1 + random_below(&random, NODES - 1)) % NODES);
        if (action == 0) {
            flow_close((*inlet)->flow);
            *inlet = NULL;
        } else if (action < 3) {
            (*inlet)->closes = action == 1;
            network_occupy(&network, node, 7 * MILLISECOND);
        } else if (action < 8) {
            flow_stall((*inlet)->flow, action == 3);
        } else {
            write_counted(*inlet, (size_t)pow(2e4, random_uniform(&random)));
        }
        run_until(turn * 0.003);
    }
    for (size_t i = 0; i < FLOWS; i++)
        if (inlets[i] && inlets[i]->flow)
            flow_stall(inlets[i]->flow, false);
    run_until(1e5);
    for (size_t i = 0; i < FLOWS; i++)
        ck_assert(!inlets[i] || !inlets[i]->flow || inlets[i]->bytes == inlets[i]->written);
    for (size_t node = 0; node < NODES; node++)
        ck_assert(network.stations[node].undelivered == 0 && !network.stations[node].uplink.channel.shares);
    ck_assert_uint_eq(network.events.heap.size, 0);
    network_free(&network);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, n_flows_on_one_bottleneck_get_an_nth_each, 0, 12);
    tcase_add_test(tests, what_a_slow_receiver_cannot_take_goes_to_the_others);
    tcase_add_test(tests, a_cluster_is_fast_inside);
    tcase_add_test(tests, a_step_in_bandwidth_reaches_a_flow_under_way);
    tcase_add_loop_test(tests, loss_caps_throughput_as_mathis_has_it, 0, 8);
    tcase_add_loop_test(tests, a_lost_packet_comes_late, 0, 2);
    tcase_add_test(tests, slow_start_doubles_each_round_trip_and_starts_again_after_a_rest);
    tcase_add_test(tests, slow_start_is_paced_by_acknowledgements);
    tcase_add_test(tests, a_bucket_passes_its_burst_at_once_and_fills_at_the_rate);
    tcase_add_test(tests, a_trace_gives_its_chances_and_repeats);
    tcase_add_loop_test(tests, jitter_has_the_shape_that_its_name_says, 0, 4);
    tcase_add_test(tests, a_stalled_flow_delivers_nothing_and_frees_its_share);
    tcase_add_loop_test(tests, whatever_is_done_to_flows_bytes_arrive_in_order_and_nothing_is_left, 0, 30);
}
