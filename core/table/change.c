/* Adds, element-wise operations and copies: cut into the device's stretches, checked, done and booked. */
#include "codecs/kernels/element.h"
#include "codecs/norm.h"
#include "core/table/table.h"

/* Where a change has got to in its spans, and what the device is to take next. */
struct cursor {
    const struct span *span, *end;
    size_t within, done; /* elements of that span, and of all, before the next stretches */
    struct stretches stretches;
    const struct span *owners[MAX_STRETCHES];
};

static struct stretch stretch_of(const struct span *span, size_t done, size_t most_chunks)
{
    const struct table *table = span->table;
    struct range range = span->range;
    const struct tensor *tensor = &table->tensors[range.tensor];
    size_t skip = (range.first + done) % CHUNK, start = range.first + done - skip;
    size_t chunk = tensor->first_chunk + start / CHUNK;
    size_t count = min_size(range.count - done, most_chunks * CHUNK - skip);
    size_t length = min_size(divide_up(skip + count, CHUNK) * CHUNK, tensor->count - start);
    return (struct stretch){table->value + table->chunks[chunk].offset, chunk, length, skip, count};
}

static void cursor_start(struct cursor *cursor, const struct span *spans, size_t count)
{
    cursor->span = spans;
    cursor->end = spans + count;
    cursor->within = cursor->done = cursor->stretches.elements = 0;
}

/* False at the end. */
static bool cursor_advance(struct cursor *cursor, const struct device *device)
{
    struct stretches *next = &cursor->stretches;
    size_t most_chunks = device->kind->stretch_chunks;
    cursor->done += next->elements;
    next->count = next->chunks = next->elements = 0;
    while (cursor->span < cursor->end && next->chunks < most_chunks && next->count < MAX_STRETCHES) {
        if (cursor->within == cursor->span->range.count) {
            cursor->span++;
            cursor->within = 0;
            continue;
        }
        struct stretch stretch = stretch_of(cursor->span, cursor->within, most_chunks - next->chunks);
        cursor->owners[next->count] = cursor->span;
        next->each[next->count++] = stretch;
        next->chunks += divide_up(stretch.length, CHUNK);
        next->elements += stretch.count;
        cursor->within += stretch.count;
    }
    return next->count > 0;
}

struct change change_after(struct change change, size_t done)
{
    change.operand = change.operand ? change.operand + done : NULL;
    change.out = change.out ? change.out + done : NULL;
    change.difference = change.difference ? change.difference + done : NULL;
    return change;
}

static const char *fault_of(const struct change *change, float operand)
{
    bool adds = change->kind == CHANGE_ADD;
    if (isnan(operand))
        return adds ? "is NaN" : "has an operand that is NaN";
    if (isinf(operand))
        return adds ? "is infinite" : "has an operand that is infinite";
    return !adds && change->operation == ST_DIVIDE && operand == 0 ? "would be divided by zero"
                                                                   : "would overflow to infinity";
}

/* On some file systems even reading a hole takes room, so a blank chunk is not touched if it stays so. */
static bool stays_blank(const struct table *table, struct stretch stretch, const struct change *change)
{
    return table->chunks[stretch.chunk].blank &&
           (change->kind == CHANGE_NOTHING ||
            (change->kind == CHANGE_ADD && table->kernels->peak(change->operand, stretch.count) == 0));
}

static int name_unfit(const struct span *span, size_t at, const char *fault, struct error *error)
{
    for (; at >= span->range.count; span++)
        at -= span->range.count;
    const struct tensor *tensor = &span->table->tensors[span->range.tensor];
    return FAIL(error, ST_ERANGE, "element %zu of \"%s\" %s", tensor->first + span->range.first + at,
                tensor->name, fault);
}

/* Only the processor spills, and it takes one stretch at a time. */
int spans_check_change(const struct span *spans, size_t count, const struct change *change,
                       struct error *error)
{
    struct device *device = spans->table->device;
    size_t elements = 0;
    for (size_t i = 0; i < count; i++)
        elements += spans[i].range.count;
    if (change->kind == CHANGE_APPLY && (unsigned)change->operation > ST_DIVIDE)
        return FAIL(error, ST_EINVAL, "there is no operation %d", (int)change->operation);
    if (change->on_device && device->kind->admit(device, change, elements, error))
        return error_code(error);
    struct cursor cursor;
    for (cursor_start(&cursor, spans, count);
         change->kind != CHANGE_NOTHING && cursor_advance(&cursor, device);) {
        const struct table *table = cursor.owners[0]->table;
        struct change part = change_after(*change, cursor.done);
        if (stays_blank(table, cursor.stretches.each[0], &part))
            continue;
        if (table_reserve(table, cursor.stretches.each[0].chunk, error))
            return error_code(error);
        struct unfit unfit = device->kind->check(device, &cursor.stretches, &part);
        if (unfit.at < cursor.stretches.elements)
            return name_unfit(spans, cursor.done + unfit.at, fault_of(change, unfit.operand), error);
    }
    return device_status(device, error);
}

void chunk_book(struct chunk *chunk, struct effect effect)
{
    if (effect.moved == 0)
        return;
    chunk->added += effect.moved;
    chunk->norm = effect.norm;
}

static void change_stretches(struct device *device, const struct stretches *stretches,
                             const struct change *change, struct effect *effects)
{
    float *difference = change->difference;
    if (difference)
        memcpy(difference, device->kind->gather(device, stretches), stretches->elements * sizeof *difference);
    device->kind->change(device, stretches, change, effects);
    const float *now = difference ? device->kind->gather(device, stretches) : NULL;
    for (size_t i = 0; now && i < stretches->elements; i++)
        difference[i] = saturated(now[i] - difference[i]);
}

static void read_stretches(struct cursor *cursor, struct device *device, const struct change *change)
{
    for (size_t i = 0; i < cursor->stretches.count; i++) {
        const struct table *table = cursor->owners[i]->table;
        struct stretch *stretch = &cursor->stretches.each[i];
        float *shown = table->shown;
        stretch->value = shown ? shown + table->chunks[stretch->chunk].offset : stretch->value;
    }
    change_stretches(device, &cursor->stretches, change, NULL);
}

static void write_stretches(const struct cursor *cursor, struct device *device, const struct change *change)
{
    const struct stretches *stretches = &cursor->stretches;
    struct effect effects[MAX_STRETCH], *effect = effects;
    for (size_t i = 0; i < stretches->count; i++)
        table_use(cursor->owners[i]->table, stretches->each[i].chunk,
                  divide_up(stretches->each[i].length, CHUNK));
    change_stretches(device, stretches, change, effects);
    for (size_t i = 0; i < stretches->count; i++)
        for (size_t chunk = 0; chunk * CHUNK < stretches->each[i].length; chunk++)
            chunk_book(&cursor->owners[i]->table->chunks[stretches->each[i].chunk + chunk], *effect++);
}

static void give_zeros(const struct change *change, size_t count)
{
    if (change->out)
        memset(change->out, 0, count * sizeof(float));
    if (change->difference)
        memset(change->difference, 0, count * sizeof(float));
}

void spans_change(const struct span *spans, size_t count, const struct change *change)
{
    struct device *device = spans->table->device;
    struct cursor cursor;
    for (cursor_start(&cursor, spans, count); cursor_advance(&cursor, device);) {
        const struct table *table = cursor.owners[0]->table;
        struct stretch first = cursor.stretches.each[0];
        struct change part = change_after(*change, cursor.done);
        guard_lock(&table->guard, first.chunk);
        if (stays_blank(table, first, &part))
            give_zeros(&part, first.count);
        else if (change->kind == CHANGE_NOTHING)
            read_stretches(&cursor, device, &part);
        else
            write_stretches(&cursor, device, &part);
        guard_unlock(&table->guard, first.chunk);
    }
}

int table_check_change(struct table *table, struct range range, const struct change *change,
                       struct error *error)
{
    return spans_check_change(&(struct span){table, range}, 1, change, error);
}

void table_change(struct table *table, struct range range, const struct change *change)
{
    spans_change(&(struct span){table, range}, 1, change);
}

int table_check_delta(struct table *table, size_t tensor, const float *delta, struct error *error)
{
    return table_check_change(table, table_whole(table, tensor),
                              &(struct change){CHANGE_ADD, .operand = delta}, error);
}

void table_exchange(struct table *table, size_t tensor, size_t first, size_t count, const float *delta,
                    float *out)
{
    struct range range = table_chunks(table, tensor, first, count);
    struct change change = {delta ? CHANGE_ADD : CHANGE_NOTHING, .operand = delta, .out = out};
    change = change_after(change, range.first);
    table_change(table, range, &change);
}

void table_replace(struct table *table, size_t chunk, const float *values)
{
    float room[CHUNK];
    struct chunk *place = &table->chunks[chunk];
    double moved =
        norm_owed(table->kernels, values, table_fetch(table, table->value, chunk, room), place->count);
    if (moved == 0) /* pages that have never been written stay so */
        return;
    table_store(table, table->value, chunk, values);
    chunk_book(place, (struct effect){moved, norm_of(table->kernels, values, place->count)});
}
