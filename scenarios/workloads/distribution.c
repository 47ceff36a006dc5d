#include "scenarios/workloads/distribution.h"

#include "base/floats.h"

/* `place` runs from 0 to 1 along the tensor. */

static double gaussian(struct random *random, double place)
{
    (void)place;
    return random_gaussian(random);
}

static double uniform(struct random *random, double place)
{
    (void)place;
    return 2 * random_uniform(random) - 1;
}

/* Three degrees of freedom. */
static double student_t(struct random *random, double place)
{
    double squares = 0;
    for (int i = 0; i < 3; i++)
        squares += pow(random_gaussian(random), 2);
    return gaussian(random, place) / sqrt(squares / 3);
}

static double sparse(struct random *random, double place)
{
    return random_uniform(random) < 0.01 ? gaussian(random, place) : 0;
}

/* Four quarters, each a tenth the size of the one before, like layers of a model. */
static double mixed(struct random *random, double place)
{
    return random_gaussian(random) * pow(10, -floor(4 * place));
}

static const struct {
    const char *name;
    double (*draw)(struct random *random, double place);
} distributions[] = {
    {"gaussian", gaussian}, {"uniform", uniform}, {"student-t", student_t},
    {"sparse", sparse},     {"mixed", mixed},
};

const char *distribution_names(const void *context, size_t index)
{
    (void)context;
    return index < COUNT_OF(distributions) ? distributions[index].name : NULL;
}

void distribution_fill(size_t index, struct random *random, double magnitude, float *out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (float)(magnitude * distributions[index].draw(random, (double)i / (double)n));
}

size_t squarish_columns(size_t n)
{
    size_t columns = 1;
    while (n % (2 * columns) == 0 && 4 * columns * columns <= n)
        columns *= 2;
    return columns;
}

int distribution_draw(struct drawn *drawn, size_t index, size_t n, struct error *error)
{
    size_t columns = squarish_columns(n);
    float *values = floats_new(n);
    *drawn =
        (struct drawn){{"x", 2, drawn->shape, values}, {(int64_t)(n / columns), (int64_t)columns}, values};
    if (!values)
        return FAIL_NO_MEMORY(error);
    distribution_fill(index, &(struct random){1}, 1, values, n);
    return ST_OK;
}
