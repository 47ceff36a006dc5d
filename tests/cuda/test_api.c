/* Real members with device=cuda, through the public interface, with the test as the program that owns the
 * GPU. */
#include <pthread.h>
#include <sharedtensor/trainer.h>

#include "codecs/kernels/training.h"
#include "codecs/registry.h"
#include "scenarios/updates/updates.h"
#include "tests/cuda/shim/shim.h"
#include "tests/support/members.h"

enum { N = 5 * CHUNK + 3, BYTES = N * sizeof(float) };

static CUstream use_card(int card)
{
    CUcontext context;
    CUstream stream;
    ck_assert(!cuDevicePrimaryCtxRetain(&context, card) && !cuCtxPushCurrent(context));
    ck_assert(!cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
    return stream;
}

static CUdeviceptr address_of_array(const float *array)
{
    return (CUdeviceptr)(uintptr_t)array;
}

/* The values arrive only when someone waits for the stream. */
static float *upload(const float *values, size_t count, CUstream stream)
{
    void *pinned;
    float *array;
    ck_assert(!cuMemHostAlloc(&pinned, count * sizeof *array, 0) &&
              !cuMemAlloc((CUdeviceptr *)&array, count * sizeof *array));
    memcpy(pinned, values, count * sizeof *array);
    ck_assert(
        !cuMemcpyAsync(address_of_array(array), address_of_array(pinned), count * sizeof *array, stream));
    return array;
}

static float *download(const float *array, CUstream stream)
{
    void *pinned;
    ck_assert(!cuMemHostAlloc(&pinned, BYTES, 0));
    ck_assert(!cuMemcpyAsync(address_of_array(pinned), address_of_array(array), BYTES, stream) &&
              !cuStreamSynchronize(stream));
    return pinned;
}

static void assert_times(const float *x, const float *unit, double factor)
{
    double *truth = test_alloc(N, sizeof *truth);
    for (size_t i = 0; i < N; i++)
        truth[i] = factor * unit[i];
    ASSERT_AT_MOST(relative_error(x, truth, N), 1e-6);
}

static bool agree(st_table *a, st_table *b)
{
    return hash_bytes(copy_of(a, N), BYTES) == hash_bytes(copy_of(b, N), BYTES);
}

START_TEST(adds_and_copies_follow_the_stream_and_never_wait_for_the_device)
{
    CUstream own = use_card(1), stream = _i ? own : NULL;
    const float *unit = gaussian_floats(N, 1, 1);
    st_table *table = member(temp_path("table"), N, unit, _i == 2 ? "device=cuda shards=3" : "device=cuda");
    ck_assert(figure_of(table, "device") == 1);
    struct shim_counts before = shim_counts_now();

    float *array = upload(unit, N, stream);
    ASSERT_ST(st_add_device(table, 0, array, N, stream));
    ASSERT_ST(st_exchange_device(table, 0, array, array, N, stream));
    ck_assert_uint_eq(shim_counts_now().copied_across - before.copied_across, BYTES);
    assert_times(download(array, stream), unit, 3);
    ASSERT_ST(st_apply_device(table, 0, ST_SUBTRACT, upload(unit, N, stream), N, stream));
    ASSERT_ST(st_apply_scalar(table, 0, ST_MULTIPLY, 4));
    array = upload(unit, N, stream);
    ASSERT_ST(st_copy_device(table, 0, array, N, stream));
    assert_times(download(array, stream), unit, 8);
    ck_assert_uint_eq(shim_counts_now().device_wide_waits, before.device_wide_waits);

    ASSERT_ST(st_copy_device(table, 0, array, N, stream)); /* still queued when the table goes */
    ASSERT_ST(st_close(table, 1000));
    assert_times(download(array, stream), unit, 8);
}
END_TEST

START_TEST(adds_from_the_device_are_recorded)
{
    CUstream stream = use_card(0);
    const float *unit = gaussian_floats(N, 1, 1);
    struct updates_choice choice = {0};
    char options[2 * KEY_TEXT];
    text_format(choice.file, sizeof choice.file, "%s", temp_path("adds.rec"));
    text_format(options, sizeof options, "device=cuda record=%s", choice.file);
    st_table *table = member(temp_path("table"), N, unit, options);
    float *array = upload(unit, N, stream), *read = test_alloc(N, sizeof *read);
    ASSERT_ST(st_exchange_device(table, 0, array, array, N, stream));
    ASSERT_ST(st_apply_device(table, 0, ST_SUBTRACT, array, N, stream));
    ASSERT_ST(st_close(table, 1000));

    struct updates updates;
    ASSERT_OK(updates_open(&updates, &choice, &error));
    for (size_t step = 0; step < 2; step++) {
        ASSERT_OK(updates_read(&updates, 0, step, read, &error));
        assert_times(read, unit, step == 0 ? 1 : -2);
    }
    updates_close(&updates);
}
END_TEST

static size_t launches_and_waits(void)
{
    return shim_counts_now().launches + shim_counts_now().waits;
}

/* A member joins one on the processor, or is joined by one, and then records an add. */
static size_t cost_of_joining(size_t chunks, bool is_donor, CUstream stream)
{
    size_t count = chunks * CHUNK, before = launches_and_waits();
    const float *unit = gaussian_floats(count, 1, 1);
    const char *address = address_of("127.0.0.1", free_port());
    char options[2 * KEY_TEXT];
    text_format(options, sizeof options, "codec=raw shards=2 device=cuda record=%s", temp_path("adds.rec"));
    st_table *donor = member(address, count, unit, is_donor ? options : "codec=raw shards=2"),
             *joiner = member(address, count, NULL, is_donor ? "codec=raw shards=2" : options);
    ck_assert(memcmp(copy_of(joiner, count), unit, count * sizeof *unit) == 0);
    st_close(is_donor ? joiner : donor, 30000);
    st_table *gpu = is_donor ? donor : joiner;
    ASSERT_ST(st_add_device(gpu, 0, upload(unit, count, stream), count, stream));
    size_t cost = launches_and_waits() - before;
    st_close(gpu, 0);
    return cost;
}

START_TEST(joining_and_recording_do_not_wait_for_each_chunk)
{
    CUstream stream = use_card(0);
    size_t few = cost_of_joining(16, _i, stream), many = cost_of_joining(128, _i, stream);
    printf("%zu launches and waits for 16 chunks, and %zu for 128\n", few, many);
    ASSERT_AT_MOST((double)many, (double)few + 30);
}
END_TEST

static size_t cost_of_an_add_and_a_copy(size_t count, size_t shards, CUstream stream)
{
    const float *unit = gaussian_floats(count, 1, 1);
    char options[2 * KEY_TEXT];
    text_format(options, sizeof options, "device=cuda record=%s", temp_path("adds.rec"));
    st_table *table = member(address_of("127.0.0.1", free_port()), count, NULL, options);
    ck_assert(figure_of(table, "shards") == (double)shards);
    float *array = upload(unit, count, stream);
    size_t before = launches_and_waits();
    ASSERT_ST(st_apply_device(table, 0, ST_ADD, array, count, stream));
    ck_assert(memcmp(copy_of(table, count), unit, count * sizeof *unit) == 0);
    size_t cost = launches_and_waits() - before;
    st_close(table, 0);
    return cost;
}

START_TEST(a_change_has_as_many_launches_and_waits_for_any_number_of_shards)
{
    CUstream stream = use_card(0);
    size_t few = cost_of_an_add_and_a_copy(2 * CHUNK + 5, 1, stream);
    ck_assert_uint_eq(cost_of_an_add_and_a_copy(130 * CHUNK + 5, 32, stream), few);
}
END_TEST

START_TEST(bad_arrays_are_refused_by_name_and_change_nothing)
{
    const float *unit = gaussian_floats(N, 1, 1);
    CUstream other_stream = use_card(1);
    float *other_card = upload(unit, N, other_stream), *spoilt = gaussian_floats(N, 2, 1);
    CUstream stream = use_card(0);
    float *good = upload(unit, N, stream);
    spoilt[CHUNK + 1] = spoilt[N - 1] = NAN;
    st_table *table = member(temp_path("table"), N, unit, "device=cuda");
    ASSERT_REFUSED(st_add_device(table, 0, upload(spoilt, N, stream), N, stream), ST_ERANGE,
                   "element 4097 of \"w\" is NaN");
    ASSERT_REFUSED(st_add_device(table, 0, unit, N, stream), ST_EINVAL, "delta is not in a GPU's memory");
    ASSERT_REFUSED(st_add_device(table, 0, good + 1, N, stream), ST_EINVAL, "ends before its last element");
    ASSERT_REFUSED(st_add_device(table, 0, good, N - 1, stream), ST_EINVAL, "elements");
    ASSERT_REFUSED(st_add_device(table, 0, NULL, N, stream), ST_EINVAL, "delta is NULL");
    ASSERT_REFUSED(st_exchange_device(table, 0, good, other_card, N, stream), ST_EINVAL,
                   "out is on GPU 1, and the table on GPU 0");
    ASSERT_REFUSED(st_copy_device(table, 0, good, N, other_stream), ST_EINVAL,
                   "the stream is not one of GPU 0's");
    ASSERT_REFUSED(st_apply_device(table, 0, (st_operation)9, good, N, stream), ST_EINVAL, "no operation 9");
    assert_times(copy_of(table, N), unit, 1);

    st_table *host = member(temp_path("table"), N, NULL, NULL), *none;
    ASSERT_REFUSED(st_add_device(host, 0, good, N, stream), ST_EINVAL, "need a table with device=cuda");
    ASSERT_ST(st_offload(host));
    ASSERT_REFUSED(try_member(&none, temp_path("table"), N, NULL, "device=cuda spill=/tmp"), ST_EINVAL,
                   "only with device=cpu");
    shim_leave_free(4 << 20);
    ASSERT_REFUSED(try_member(&none, temp_path("large"), 1 << 22, NULL, "device=cuda"), ST_ENOMEM,
                   "an array of 0.5 MB on CPU shim 0");
    ASSERT_ST(st_close(host, 10000));
    ASSERT_ST(st_close(table, 10000));
}
END_TEST

START_TEST(rows_and_checkpoints_go_through_the_host)
{
    enum { ROWS = 9, WIDTH = 1000 };
    st_tensor tensor = {"w", 2, (int64_t[]){ROWS, WIDTH}, NULL};
    st_table *table;
    char options[KEY_TEXT];
    float *rows = gaussian_floats(2 * WIDTH, 1, 1), *out = test_alloc(ROWS * WIDTH, sizeof *out);
    ASSERT_ST(st_create_or_fetch(&table, temp_path("table"), &tensor, 1, "device=cuda"));
    ASSERT_ST(st_add_rows(table, 0, (int64_t[]){4, 8}, 2, rows, 2 * WIDTH));
    ASSERT_ST(st_save(table, temp_path("saved")));
    ASSERT_ST(st_close(table, 1000));
    text_format(options, sizeof options, "device=cuda restore=%s", temp_path("saved"));
    ASSERT_ST(st_create_or_fetch(&table, temp_path("table"), &tensor, 1, options));
    ASSERT_ST(st_copy_rows(table, 0, (int64_t[]){4, 8, 3}, 3, out, 3 * WIDTH));
    ck_assert_mem_eq(out, rows, 2 * WIDTH * sizeof *out);
    ck_assert(kernels_scalar.peak(out + 2 * WIDTH, WIDTH) == 0);
    ASSERT_ST(st_close(table, 1000));
    ck_assert_uint_eq(shim_counts_now().held, 0);
}
END_TEST

static void *keep_adding(void *table)
{
    float *delta = calloc(N, sizeof *delta);
    for (size_t i = 0; delta && i < N; i++)
        delta[i] = (float)(i % 7);
    int status = 0;
    for (int i = 0; i < 10; i++)
        status |= st_add(table, 0, delta, N);
    free(delta);
    return status ? table : NULL;
}

static const char *const mixes[][2] = {{"device=cuda", "codec=sign"},
                                       {"codec=qsgd", "device=cuda codec=eden threads=2"},
                                       {"device=cuda shards=3", "shards=3"}};

START_TEST(a_gpu_member_and_a_cpu_member_end_identical)
{
    st_table *tables[] = {member(temp_path("table"), N, NULL, mixes[_i][0]),
                          member(temp_path("table"), N, NULL, mixes[_i][1])};
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        ck_assert(!pthread_create(&threads[i], NULL, keep_adding, tables[i % 2]));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failed;
        ck_assert(!pthread_join(threads[i], &failed) && !failed);
    }
    ck_assert(_i == 1 ||
              figure_of(tables[0], "host_elements") == 0); /* a flush's last pieces may have no kernel */
    ASSERT_ST(st_flush(tables[0], 0, 60000));
    ASSERT_ST(st_flush(tables[1], 0, 60000));
    EVENTUALLY(agree(tables[0], tables[1]));
    float *unit = test_alloc(N, sizeof *unit);
    for (size_t i = 0; i < N; i++)
        unit[i] = (float)(i % 7);
    assert_times(copy_of(tables[0], N), unit, 40);
    ck_assert(_i != 1 || figure_of(tables[1], "host_elements") > 0);
    ASSERT_ST(st_close(tables[1], 30000));
    ASSERT_ST(st_close(tables[0], 30000));
    ck_assert_uint_eq(shim_counts_now().held, 0);
}
END_TEST

START_TEST(common_moves_to_the_host_when_memory_runs_short)
{
    const float *unit = gaussian_floats(N, 1, 1);
    const char *address = temp_path("table");
    st_table *gpu = member(address, N, NULL, "device=cuda device_reserve=1M"),
             *first = member(address, N, NULL, NULL);
    double on_device = figure_of(gpu, "device_bytes");
    ASSERT_AT_LEAST(on_device, 2 * BYTES);
    ASSERT_ST(st_add(gpu, 0, unit, N));
    ck_assert(figure_of(gpu, "pinned_bytes") == 0);

    shim_leave_free(0);
    ASSERT_ST(st_add(gpu, 0, unit, N));
    ASSERT_BETWEEN(figure_of(gpu, "device_bytes"), BYTES, BYTES + 64 * figure_of(gpu, "shards"));
    ck_assert(figure_of(gpu, "device_bytes") + figure_of(gpu, "pinned_bytes") == on_device);
    shim_leave_free(0);
    st_table *second = member(address, N, NULL, NULL);
    ASSERT_ST(st_add(second, 0, unit, N));
    ASSERT_ST(st_flush(second, 0, 60000));
    ASSERT_ST(st_flush(gpu, 0, 60000));
    EVENTUALLY(agree(gpu, first) && agree(gpu, second));
    assert_times(copy_of(first, N), unit, 3);
    ASSERT_ST(st_close(second, 30000));
    ASSERT_ST(st_close(first, 30000));
    ASSERT_ST(st_close(gpu, 30000));
}
END_TEST

START_TEST(once_the_gpu_fails_every_call_says_so_and_the_others_go_on)
{
    float *unit = gaussian_floats(N, 1, 1), *out = test_alloc(N, sizeof *out);
    st_table *cpu = member(temp_path("table"), N, unit, NULL),
             *gpu = member(temp_path("table"), N, NULL, "device=cuda max_owed=0.1");
    shim_fail_after(0);
    ASSERT_REFUSED(st_copy(gpu, 0, out, N), ST_EDEVICE, "GPU 0 has failed in cu");
    ASSERT_REFUSED(st_add(gpu, 0, unit, N), ST_EDEVICE, "has failed");
    ASSERT_REFUSED(st_flush(gpu, 0, -1), ST_EDEVICE, "has failed");
    ASSERT_REFUSED(st_save(gpu, temp_path("saved")), ST_EDEVICE, "has failed");
    EVENTUALLY(figure_of(cpu, "members") == 1);
    ASSERT_REFUSED(st_close(gpu, -1), ST_EDEVICE, "has failed");
    assert_times(copy_of(cpu, N), unit, 1);
    st_close(cpu, 0);
    ck_assert_uint_eq(shim_counts_now().held, 0);
}
END_TEST

START_TEST(a_failure_at_any_point_of_a_join_is_reported_and_leaks_nothing)
{
    st_table *cpu = member(temp_path("table"), N, gaussian_floats(N, 1, 1), NULL), *gpu = NULL;
    size_t calls = 0;
    for (; calls < 1000; calls += 1 + calls / 16) {
        shim_fail_after(calls);
        int status = try_member(&gpu, temp_path("table"), N, NULL, "device=cuda");
        if (status == ST_OK)
            break;
        ASSERT_BETWEEN(status, ST_EDEVICE, ST_EDEVICE);
        ASSERT_HAS(st_last_error(), "a fault that a test asked for");
        ck_assert_uint_eq(shim_counts_now().held, 0);
    }
    ASSERT_BETWEEN((double)calls, 30, 999);
    st_close(gpu, 0);
    st_close(cpu, 0);
}
END_TEST

static int join_on_gpu(void *address, size_t index)
{
    (void)index;
    st_table *table;
    return try_member(&table, address, N, NULL, "device=cuda") != ST_EDEVICE ||
           !strstr(st_last_error(), "before the fork");
}

START_TEST(a_forked_child_is_told_why_it_has_no_gpu)
{
    ASSERT_ST(st_close(member(temp_path("table"), N, NULL, "device=cuda"), 1000));
    reap(spawn(join_on_gpu, (void *)temp_path("table"), 0));
}
END_TEST

static st_trainer *open_trainer(void *weights, st_type type, int on_device, const char *options)
{
    st_trainer *trainer;
    st_tensor tensor = {"w", 1, (int64_t[]){N}, test_alloc(N, sizeof(float))};
    ASSERT_ST(st_trainer_open(&trainer, address_of("127.0.0.1", free_port()), &tensor,
                              &(st_array){weights, type, .on_device = on_device}, 1, options));
    return trainer;
}

/* The optimizer's steps come by a stream that nobody else waits for. */
START_TEST(a_trainer_on_the_gpu_gets_the_processors_bits)
{
    const char *method =
        (const char *[]){"momentum=0.5", "method=diloco period=2", "method=easgd period=2"}[_i];
    st_type type = (st_type)_i;
    char options[64];
    text_format(options, sizeof options, "device=cuda %s", method);
    CUstream stream = use_card(0);
    float *here = test_alloc(N, sizeof *here), *there = upload(here, N, stream);
    ck_assert(!cuStreamSynchronize(stream));
    st_trainer *cpu = open_trainer(here, type, 0, method), *gpu = open_trainer(there, type, 1, options);
    for (size_t step = 0; step < 5; step++) {
        for (size_t i = 0; i < N; i++)
            weight_set(here, type, i, weight_at(here, type, i) + (float)((i + step) % 7) / 8);
        ASSERT_ST(st_trainer_set_array(gpu, 0, there = upload(here, N, stream)));
        ASSERT_ST(st_trainer_set_stream(gpu, stream));
        ASSERT_ST(st_trainer_step(cpu));
        ASSERT_ST(st_trainer_step(gpu));
        ck_assert_mem_eq(download(there, stream), here, BYTES);
    }
    size_t size = st_trainer_state_size(cpu);
    char *states = test_alloc(2, size);
    ASSERT_ST(st_trainer_save_state(cpu, states, size));
    ASSERT_ST(st_trainer_save_state(gpu, states + size, size));
    ck_assert_mem_eq(states, states + size, size);
    memset(here, 0xff, 4);
    ASSERT_ST(st_trainer_set_array(gpu, 0, upload(here, N, stream)));
    ASSERT_REFUSED(st_trainer_step(gpu), ST_ERANGE, "NaN");
    st_trainer_free(cpu);
    st_trainer_free(gpu);
}
END_TEST

/* With tensors of a chunk and a half. */
static size_t cost_of_a_step(size_t count, CUstream stream)
{
    enum { LENGTH = 3 * CHUNK / 2 };
    static const int64_t shape[] = {LENGTH};
    st_tensor *tensors = test_alloc(count, sizeof *tensors);
    st_array *arrays = test_alloc(count, sizeof *arrays);
    const float *initial = test_alloc(LENGTH, sizeof(float)), *stepped = gaussian_floats(LENGTH, 1, 1);
    for (size_t i = 0; i < count; i++) {
        char *name = test_alloc(1, 32);
        text_format(name, 32, "w%zu", i);
        tensors[i] = (st_tensor){name, 1, shape, initial};
        arrays[i] = (st_array){upload(initial, LENGTH, stream), .on_device = 1, .is_statistic = i == 1};
    }
    st_trainer *trainer;
    ck_assert(!cuStreamSynchronize(stream));
    ASSERT_ST(st_trainer_open(&trainer, address_of("127.0.0.1", free_port()), tensors, arrays, count,
                              "device=cuda"));
    ASSERT_ST(st_trainer_set_stream(trainer, stream));
    for (size_t i = 0; i < count; i++)
        ASSERT_ST(st_trainer_set_array(trainer, i, upload(stepped, LENGTH, stream)));
    size_t before = launches_and_waits();
    ASSERT_ST(st_trainer_step(trainer));
    size_t cost = launches_and_waits() - before;
    float *replica = test_alloc(LENGTH, sizeof *replica);
    for (size_t i = 0; i < count; i++) {
        ASSERT_ST(st_copy(st_trainer_table(trainer), i, replica, LENGTH));
        ck_assert_mem_eq(replica, stepped, LENGTH * sizeof *replica);
    }
    st_trainer_free(trainer);
    return cost;
}

START_TEST(a_step_has_as_many_launches_and_waits_for_any_number_of_tensors)
{
    CUstream stream = use_card(0);
    size_t few = cost_of_a_step(2, stream), many = cost_of_a_step(40, stream);
    printf("%zu launches and waits in a step\n", many);
    ck_assert_uint_eq(many, few);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_step_has_as_many_launches_and_waits_for_any_number_of_tensors);
    tcase_add_loop_test(tests, a_trainer_on_the_gpu_gets_the_processors_bits, 0, 3);
    shim_fence_memory();
    tcase_add_test(tests, adds_from_the_device_are_recorded);
    tcase_add_loop_test(tests, adds_and_copies_follow_the_stream_and_never_wait_for_the_device, 0, 3);
    tcase_add_loop_test(tests, joining_and_recording_do_not_wait_for_each_chunk, 0, 2);
    tcase_add_test(tests, a_change_has_as_many_launches_and_waits_for_any_number_of_shards);
    tcase_add_test(tests, bad_arrays_are_refused_by_name_and_change_nothing);
    tcase_add_test(tests, rows_and_checkpoints_go_through_the_host);
    tcase_add_loop_test(tests, a_gpu_member_and_a_cpu_member_end_identical, 0, COUNT_OF(mixes));
    tcase_add_test(tests, common_moves_to_the_host_when_memory_runs_short);
    tcase_add_test(tests, once_the_gpu_fails_every_call_says_so_and_the_others_go_on);
    tcase_add_test(tests, a_failure_at_any_point_of_a_join_is_reported_and_leaks_nothing);
    tcase_add_test(tests, a_forked_child_is_told_why_it_has_no_gpu);
}
