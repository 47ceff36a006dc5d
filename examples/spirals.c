/* A workload plug-in: a network with one hidden layer learns to tell two spirals apart, with Adam.
 *
 *     cc -O2 -shared -fPIC -Iinclude examples/spirals.c -o examples/libspirals.so -lm
 *     ./stbench run examples/spirals.ini
 */
#include <math.h>
#include <sharedtensor/workload.h>
#include <stdlib.h>
#include <string.h>

enum { HIDDEN, BATCH, LEARNING_RATE };        /* the parameters */
enum { INPUTS = 3, VALIDATION_POINTS = 512 }; /* x, y and a constant, which gives each unit its bias */

struct spirals {
    size_t hidden, batch, elements;
    float learning_rate;
    uint64_t seed;
    int64_t shapes[2];
    st_tensor tensors[2];
    float *initial, *activations;
    float *moments; /* two arrays for each worker */
};

struct point {
    float inputs[INPUTS], label; /* which is 1 or -1 */
};

/* In [-1, 1). */
static float draw(uint64_t *random)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (float)((*random ^ *random << 29) >> 40) * 0x1p-23F - 1;
}

static struct point draw_point(uint64_t *random)
{
    float label = draw(random) < 0 ? -1.0F : 1.0F, angle = 4.5F + 4 * draw(random);
    float radius = label * angle / 4 + 0.1F * draw(random);
    return (struct point){{radius * cosf(angle), radius * sinf(angle), 1}, label};
}

static const char *open_model(const st_workload_setup *setup, st_workload_model *model)
{
    struct spirals *net = model->state = calloc(1, sizeof *net);
    if (!net)
        return "out of memory";
    net->hidden = (size_t)setup->params[HIDDEN];
    net->batch = (size_t)setup->params[BATCH];
    net->learning_rate = (float)setup->params[LEARNING_RATE];
    net->seed = setup->seed;
    net->elements = net->hidden * (INPUTS + 1);
    net->initial = calloc(net->elements, sizeof(float));
    net->activations = calloc(net->hidden, sizeof(float));
    net->moments = calloc(2 * setup->workers * net->elements, sizeof(float));
    if (!net->initial || !net->activations || !net->moments)
        return "out of memory";

    uint64_t random = setup->seed;
    for (size_t i = 0; i < net->hidden * INPUTS; i++)
        net->initial[i] = 2 * draw(&random);
    net->shapes[0] = (int64_t)net->hidden;
    net->shapes[1] = INPUTS;
    net->tensors[0] = (st_tensor){"hidden", 2, net->shapes, net->initial};
    net->tensors[1] = (st_tensor){"output", 1, net->shapes, NULL};
    model->tensors = net->tensors;
    model->tensor_count = 2;
    return NULL;
}

static void close_model(void *state)
{
    struct spirals *net = state;
    free(net->initial);
    free(net->activations);
    free(net->moments);
    free(net);
}

/* The output times the label, which is positive where the network is right. */
static float margin(struct spirals *net, const float *values, const struct point *point)
{
    const float *output = values + net->hidden * INPUTS;
    float sum = 0;
    for (size_t unit = 0; unit < net->hidden; unit++) {
        float input = 0;
        for (size_t i = 0; i < INPUTS; i++)
            input += values[unit * INPUTS + i] * point->inputs[i];
        net->activations[unit] = input > 0 ? input : 0;
        sum += output[unit] * net->activations[unit];
    }
    return sum * point->label;
}

static const char *find_gradient(void *state, size_t worker, size_t step, const float *values,
                                 float *gradient)
{
    struct spirals *net = state;
    size_t output = net->hidden * INPUTS;
    uint64_t random = (net->seed << 48 ^ (uint64_t)worker << 32 ^ step) * 0x9e3779b97f4a7c15U;
    memset(gradient, 0, net->elements * sizeof *gradient);
    for (size_t n = 0; n < net->batch; n++) {
        struct point point = draw_point(&random);
        float slope = -point.label / (1 + expf(margin(net, values, &point))) / (float)net->batch;
        for (size_t unit = 0; unit < net->hidden; unit++) {
            gradient[output + unit] += slope * net->activations[unit];
            for (size_t i = 0; i < INPUTS && net->activations[unit] > 0; i++)
                gradient[unit * INPUTS + i] += slope * values[output + unit] * point.inputs[i];
        }
    }
    return NULL;
}

static void adam(void *state, size_t worker, size_t step, float *update)
{
    struct spirals *net = state;
    float *mean = net->moments + 2 * worker * net->elements, *square = mean + net->elements;
    float taken = (float)step + 1;
    float rate = net->learning_rate * sqrtf(1 - powf(0.99F, taken)) / (1 - powf(0.9F, taken));
    for (size_t i = 0; i < net->elements; i++) {
        mean[i] += 0.1F * (update[i] - mean[i]);
        square[i] += 0.01F * (update[i] * update[i] - square[i]);
        update[i] = -rate * mean[i] / (sqrtf(square[i]) + 1e-8F);
    }
}

/* The logistic loss in nats, on the same points each time. */
static double loss(void *state, const float *values)
{
    uint64_t random = 1;
    double sum = 0;
    for (size_t n = 0; n < VALIDATION_POINTS; n++) {
        struct point point = draw_point(&random);
        double right = margin(state, values, &point);
        sum += fmax(-right, 0) + log1p(exp(-fabs(right)));
    }
    return sum / VALIDATION_POINTS;
}

/* A map of which spiral the network takes each place for. */
static void draw_map(void *state, const float *values, char *text, size_t size)
{
    enum { COLUMNS = 32, ROWS = 12 };
    size_t length = 0;
    for (int row = 0; row < ROWS && length + COLUMNS + 1 < size; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            struct point point = {
                {4.4F * ((float)column + 0.5F) / COLUMNS - 2.2F, 4.4F * ((float)row + 0.5F) / ROWS - 2.2F, 1},
                1};
            text[length++] = margin(state, values, &point) > 0 ? '#' : '.';
        }
        text[length++] = '\n';
    }
    text[length] = '\0';
}

const st_workload *st_workload_plugin(void)
{
    static const st_workload workload = {
        .abi = ST_WORKLOAD_ABI,
        .params = {[HIDDEN] = {"hidden", .fallback = 256, .min = 1, .max = 1e6, .whole = 1},
                   [BATCH] = {"batch", .fallback = 4, .min = 1, .max = 1e6, .whole = 1},
                   [LEARNING_RATE] = {"learning_rate", .fallback = 0.005, .min = 0, .max = 10}},
        .steps = 600,
        .step_time_s = 0.1,
        .open = open_model,
        .close = close_model,
        .gradient = find_gradient,
        .descend = adam,
        .loss = loss,
        .generate = draw_map,
    };
    return &workload;
}
