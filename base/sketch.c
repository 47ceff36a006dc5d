#include "base/sketch.h"

#include "base/random.h"

/* Elements go in runs of this many, which take their signs from one draw and their buckets from the next. */
enum { RUN = 64 };

/* Each block of SKETCH_BUCKETS elements is turned by its own amount, so those of one block never collide, and
 * any two others do so with a chance of one in SKETCH_BUCKETS. */
static void add_run(struct sketch *sketch, struct sketch_plan plan, size_t first, const double *values,
                    size_t count)
{
    size_t turn = (size_t)random_stream(~plan.seed, first / SKETCH_BUCKETS).state;
    uint64_t signs = random_stream(plan.seed, first / RUN).state >> first % RUN;
    static const double factors[] = {1, -1};
    for (size_t i = 0; i < count; i++, signs >>= 1)
        sketch->buckets[(first + i + turn) % SKETCH_BUCKETS] += factors[signs & 1] * values[i];
    for (size_t pick = 0; pick < SKETCH_PICKS; pick++)
        if (sketch_pick(plan, pick) - first < count)
            sketch->picks[pick] += values[sketch_pick(plan, pick) - first];
}

void sketch_add_doubles(struct sketch *sketch, struct sketch_plan plan, size_t first, const double *values,
                        size_t count)
{
    for (size_t done = 0, part; done < count; done += part) {
        part = min_size(RUN - (first + done) % RUN, count - done);
        add_run(sketch, plan, first + done, values + done, part);
    }
}

void sketch_add(struct sketch *sketch, struct sketch_plan plan, size_t first, const float *values,
                size_t count)
{
    double wide[SKETCH_BUCKETS];
    for (size_t done = 0, part; done < count; done += part) {
        part = min_size(COUNT_OF(wide), count - done);
        for (size_t i = 0; i < part; i++)
            wide[i] = values[done + i];
        sketch_add_doubles(sketch, plan, first + done, wide, part);
    }
}

void sketch_combine(struct sketch *sum, double weight, const struct sketch *term)
{
    for (size_t i = 0; i < SKETCH_BUCKETS; i++)
        sum->buckets[i] += weight * term->buckets[i];
    for (size_t i = 0; i < SKETCH_PICKS; i++)
        sum->picks[i] += weight * term->picks[i];
}

void sketch_fold(struct sketch *sketch, size_t width)
{
    for (size_t i = width; i < SKETCH_BUCKETS; i++) {
        sketch->buckets[i % width] += sketch->buckets[i];
        sketch->buckets[i] = 0;
    }
}

double sketch_norm(const struct sketch *sketch)
{
    double energy = 0;
    for (size_t i = 0; i < SKETCH_BUCKETS; i++)
        energy += sketch->buckets[i] * sketch->buckets[i];
    return sqrt(energy);
}
