#include <stdlib.h>

#include "base/random.h"
#include "base/sketch.h"
#include "tests/support/test.h"

enum { ELEMENTS = 50000, SEEDS = 40 };

static float ones(size_t i)
{
    (void)i;
    return 1;
}

static float periodic(size_t i)
{
    return i % SKETCH_BUCKETS == 0 ? 3 : 0;
}

static float heavy_tailed(size_t i)
{
    struct random random = random_stream(7, i);
    return (float)(random_gaussian(&random) / (0.01 + random_uniform(&random)));
}

static float (*const patterns[])(size_t) = {ones, periodic, heavy_tailed};
static float values[ELEMENTS];

static double fill(float (*pattern)(size_t), size_t count)
{
    double energy = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = pattern(i);
        energy += (double)values[i] * values[i];
    }
    return sqrt(energy);
}

START_TEST(keeps_the_norm_whatever_the_pattern)
{
    double norm = fill(patterns[_i], ELEMENTS), fine = 0, coarse = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sketch sketch = {0};
        sketch_add(&sketch, (struct sketch_plan){seed, ELEMENTS}, 0, values, ELEMENTS);
        fine += pow(sketch_norm(&sketch) / norm - 1, 2) / SEEDS;
        sketch_fold(&sketch, 32);
        coarse += pow(sketch_norm(&sketch) / norm - 1, 2) / SEEDS;
    }
    ck_assert_double_lt(sqrt(fine), 0.03);
    ck_assert_double_lt(sqrt(coarse), 0.17);
}
END_TEST

START_TEST(is_exact_for_a_small_table)
{
    double norm = fill(heavy_tailed, SKETCH_BUCKETS);
    struct sketch sketch = {0};
    sketch_add(&sketch, (struct sketch_plan){1, SKETCH_BUCKETS}, 0, values, SKETCH_BUCKETS);
    ck_assert_double_eq_tol(sketch_norm(&sketch), norm, 1e-12 * norm);
}
END_TEST

START_TEST(does_not_depend_on_how_the_table_is_cut)
{
    struct sketch_plan plan = {3, ELEMENTS};
    struct sketch whole = {0}, pieces = {0};
    struct random random = {5};
    double norm = fill(heavy_tailed, ELEMENTS);
    sketch_add(&whole, plan, 0, values, ELEMENTS);
    for (size_t at = 0, part; at < ELEMENTS; at += part) {
        part = min_size(random_below(&random, 3000), ELEMENTS - at);
        sketch_add(&pieces, plan, at, values + at, part);
    }
    for (size_t pick = 0; pick < SKETCH_PICKS; pick++)
        ck_assert_double_eq(pieces.picks[pick], values[sketch_pick(plan, pick)]);
    sketch_combine(&pieces, -1, &whole);
    ck_assert_double_lt(sketch_norm(&pieces), 1e-12 * norm);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, keeps_the_norm_whatever_the_pattern, 0, COUNT_OF(patterns));
    tcase_add_test(tests, is_exact_for_a_small_table);
    tcase_add_test(tests, does_not_depend_on_how_the_table_is_cut);
}
