#include "scenarios/workloads/ziggurat.h"

#include <pthread.h>
#include <stdlib.h>

/* Layers of equal area cover the bell. The lowest has the tail, which starts here for that many. */
enum { LAYERS = 256 };
#define TAIL 3.6541528853610088

/* Layer i reaches out to widths[i], and from heights[i] up to heights[i + 1]. */
static double widths[LAYERS + 1], heights[LAYERS + 1];

/* A draw takes 32 bits: 8 for the layer, and the rest for a place along it, from -PLACES to PLACES. Those
 * that are nearer than inner[i] lie under the bell. */
enum { PLACES = 1 << 23 };
static int32_t inner[LAYERS];

static double bell(double x)
{
    return exp(-x * x / 2);
}

static void stack_layers(void)
{
    double area = TAIL * bell(TAIL) + sqrt(M_PI / 2) * erfc(TAIL / M_SQRT2);
    widths[0] = area / bell(TAIL);
    widths[1] = TAIL;
    for (size_t i = 1; i < LAYERS; i++) {
        heights[i] = bell(widths[i]);
        widths[i + 1] = i + 1 < LAYERS ? sqrt(-2 * log(heights[i] + area / widths[i])) : 0;
    }
    heights[LAYERS] = 1;
    for (size_t i = 0; i < LAYERS; i++)
        inner[i] = (int32_t)(widths[i + 1] / widths[i] * PLACES);
}

static double draw_tail(struct random *random)
{
    for (;;) {
        double beyond = -log(1 - random_uniform(random)) / TAIL;
        if (-2 * log(1 - random_uniform(random)) > beyond * beyond)
            return TAIL + beyond;
    }
}

static int32_t place_of(uint32_t word)
{
    return (int32_t)(word / LAYERS) - PLACES;
}

/* In units of 1 / PLACES, as the next is. One draw in seventy comes here. */
__attribute__((noinline)) static double draw_at_edge(uint32_t word, struct random *random)
{
    for (;; word = (uint32_t)random_next(random)) {
        size_t layer = word % LAYERS;
        double x = place_of(word) * widths[layer] / PLACES;
        if (fabs(x) < widths[layer + 1])
            return x * PLACES;
        if (layer == 0)
            return copysign(draw_tail(random), x) * PLACES;
        if (heights[layer] + random_uniform(random) * (heights[layer + 1] - heights[layer]) < bell(x))
            return x * PLACES;
    }
}

static inline double draw(uint32_t word, struct random *for_edges)
{
    return abs(place_of(word)) < inner[word % LAYERS] ? place_of(word) * widths[word % LAYERS]
                                                      : draw_at_edge(word, for_edges);
}

void ziggurat_fill(struct random *random, double deviation, float *out, size_t n)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, stack_layers);
    struct random local = {random_next(random)}; /* which can stay in a register */
    double unit = deviation / PLACES;
    for (size_t i = 0; i + 1 < n; i += 2) {
        uint64_t words = random_next(&local);
        out[i] = (float)(unit * draw((uint32_t)words, random));
        out[i + 1] = (float)(unit * draw((uint32_t)(words >> 32), random));
    }
    if (n % 2)
        out[n - 1] = (float)(unit * draw((uint32_t)random_next(&local), random));
}
