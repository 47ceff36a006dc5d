#include "core/report.h"

#include <math.h>
#include <stdlib.h>

#include "core/sync/owed.h"
#include "core/tree/tree.h"

enum { MOST_LINKS = 1 << 16 };

static struct link *live_link_at(const struct node *node, size_t index)
{
    if (tree_has_parent(node) && index-- == 0)
        return node->up;
    EACH_LINK (link, node)
        if (link_is_live(link) && !link->to_parent && index-- == 0)
            return link;
    return NULL;
}

static struct link *link_at(const struct forest *forest, size_t index)
{
    EACH_SHARD (shard, forest) {
        if (index < shard->node->counters.links)
            return live_link_at(shard->node, index);
        index -= shard->node->counters.links;
    }
    return NULL;
}

/* The one of its live links that has the lowest shard, or NULL. */
static struct link *first_link_on(const struct mux *mux)
{
    struct link *first = NULL;
    EACH_CHANNEL (link, mux)
        if (link_is_live(link) && (!first || link->node->shard < first->node->shard))
            first = link;
    return first;
}

static bool comes_before(const struct link *a, const struct link *b)
{
    return a->node != b->node             ? a->node->shard < b->node->shard
           : a->to_parent != b->to_parent ? a->to_parent
                                          : a->id < b->id;
}

static struct link *connection_at(const struct forest *forest, size_t index)
{
    struct link *last = NULL;
    for (size_t i = 0; i <= index; i++) {
        struct link *next = NULL;
        EACH_MUX (mux, forest) {
            struct link *link = first_link_on(mux);
            if (link && (!last || comes_before(last, link)) && (!next || comes_before(link, next)))
                next = link;
        }
        if (!(last = next))
            break;
    }
    return last;
}

/* `owed` is left as a norm, of which `norm` is the measure. */
static void add_figures(struct link_figures *out, struct link *link, double *norm)
{
    const struct traffic *traffic = &link->traffic;
    st_time now = link->node->now;
    out->links++;
    out->rate_bps += traffic_bps(traffic, link->bytes_sent - traffic->older.sent, now);
    out->received_bps += traffic_bps(traffic, link->bytes_received - traffic->older.received, now);
    out->overshoot = fmax(out->overshoot, link->overshoot);
    out->bytes_sent += link->bytes_sent;
    out->bytes_received += link->bytes_received;
    for (size_t tensor = 0; tensor < link->node->table->tensor_count; tensor++)
        out->owed = hypot(out->owed, owed_on_tensor(link, tensor));
    for (size_t tensor = 0; tensor < link->node->table->tensor_count; tensor++)
        *norm = hypot(*norm, owed_tensor_norm(link->node, tensor));
}

bool forest_link_figures(const struct forest *forest, size_t index, struct link_figures *out)
{
    struct link *link = (forest_hides_shards(forest) ? connection_at : link_at)(forest, index);
    if (!link)
        return false;
    *out = (struct link_figures){.id = link->peer.id,
                                 .shard = link->node->shard,
                                 .to_parent = link->to_parent,
                                 .members = link->member_count.members,
                                 .rtt = link_window(link)->rtt,
                                 .capacity_bps = 8 * link_window(link)->rate};
    memcpy(out->address, link->peer.address, sizeof out->address);
    double norm = 0;
    EACH_CHANNEL (each, link->line.mux)
        if (each == link || (forest_hides_shards(forest) && link_is_live(each)))
            add_figures(out, each, &norm);
    out->owed = norm > 0 ? out->owed / norm : out->owed > 0;
    return true;
}

static void put_real(struct buffer *out, double x)
{
    put_bytes(out, &(float){(float)fmin(x, FLT_MAX)}, sizeof(float));
}

static void put_link(struct buffer *out, const struct link_figures *link)
{
    put_u64(out, link->id);
    put_text(out, link->address);
    uint64_t numbers[] = {link->shard,         link->to_parent,  link->members,
                          (uint64_t)link->rtt, link->bytes_sent, link->bytes_received};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_varint(out, numbers[i]);
    put_real(out, link->rate_bps);
    put_real(out, link->received_bps);
    put_real(out, link->capacity_bps);
    put_real(out, link->owed);
    put_real(out, link->overshoot);
}

static void get_link(struct reader *in, struct link_figures *link)
{
    link->id = get_u64(in);
    get_text(in, link->address, sizeof link->address);
    text_tame(link->address);
    link->shard = get_varint(in, MAX_SHARDS);
    link->to_parent = get_varint(in, 1);
    link->members = get_varint(in, SIZE_MAX);
    link->rtt = (st_time)get_varint(in, INT64_MAX);
    link->bytes_sent = get_varint(in, UINT64_MAX);
    link->bytes_received = get_varint(in, UINT64_MAX);
    link->rate_bps = get_float(in);
    link->received_bps = get_float(in);
    link->capacity_bps = get_float(in);
    link->owed = get_float(in);
    link->overshoot = get_float(in);
}

static uint64_t greatest_depth(const struct forest *forest)
{
    uint64_t depth = 0;
    EACH_SHARD (shard, forest) {
        const struct rank *rank = &shard->node->place.rank;
        depth = max_size(depth, tree_has_parent(shard->node) ? rank->steps[rank->count - 1].depth : 0);
    }
    return depth;
}

static void put_shards(struct buffer *out, const struct forest *forest)
{
    put_varint(out, forest->layout.shards);
    put_text(out, forest->options->servers);
    put_varint(out, forest_elements(forest));
    put_varint(out, !forest_hides_shards(forest));
}

/* Only a sharded table's report has this part. */
static void get_shards(struct reader *in, struct report *report)
{
    report->shards = get_varint(in, MAX_SHARDS);
    get_text(in, report->servers, sizeof report->servers);
    text_tame(report->servers);
    report->held = get_varint(in, UINT64_MAX);
    report->is_by_shard = get_varint(in, 1);
}

void report_put(struct buffer *out, const struct forest *forest)
{
    const struct node *first = forest->shards[0].node;
    struct counters counters = forest_counters(forest);
    uint64_t numbers[] = {first->id,
                          first->origin.id,
                          forest->options->relay,
                          greatest_depth(forest),
                          counters.members,
                          counters_trainers(&counters),
                          counters.bytes_sent,
                          counters.bytes_received,
                          counters.moves,
                          counters.links};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_varint(out, numbers[i]);
    put_text(out, forest->program.host);
    put_varint(out, forest->program.step);
    put_bytes(out, &forest->program.loss, sizeof forest->program.loss);
    put_varint(out, (uint64_t)counters.lag);
    struct link_figures link;
    for (size_t i = 0; forest_link_figures(forest, i, &link); i++)
        put_link(out, &link);
    layout_put(out, &forest->layout);
    if (forest_is_sharded(forest))
        put_shards(out, forest);
}

/* A loss that has diverged is worth showing, so any bits will do. */
static void get_program(struct reader *in, struct program_state *program)
{
    get_text(in, program->host, sizeof program->host);
    text_tame(program->host);
    program->step = get_varint(in, UINT64_MAX);
    memcpy(&program->loss, &(uint64_t){get_u64(in)}, sizeof program->loss);
}

static int read_report(struct report *report, struct reader *in, struct error *error)
{
    report->id = get_varint(in, UINT64_MAX);
    report->table = get_varint(in, UINT64_MAX);
    report->is_member = report->table != 0;
    report->is_relay = get_varint(in, 1);
    report->depth = get_varint(in, SIZE_MAX);
    report->members = get_varint(in, SIZE_MAX);
    report->trainers = get_varint(in, SIZE_MAX);
    report->bytes_sent = get_varint(in, UINT64_MAX);
    report->bytes_received = get_varint(in, UINT64_MAX);
    report->moves = get_varint(in, UINT64_MAX);
    report->link_count = get_varint(in, MOST_LINKS);
    get_program(in, &report->program);
    report->lag = (st_time)get_varint(in, INT64_MAX);
    if (!(report->links = calloc(report->link_count + 1, sizeof *report->links)))
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < report->link_count; i++)
        get_link(in, &report->links[i]);
    report->tensor_count = get_varint(in, MAX_TENSORS);
    if (!(report->tensors = calloc(report->tensor_count + 1, sizeof *report->tensors)))
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < report->tensor_count; i++)
        layout_get_tensor(in, &report->tensors[i]);
    if (in->left > 0)
        get_shards(in, report);
    return reader_done(in) ? ST_OK : FAIL(error, ST_EPROTOCOL, "malformed report");
}

int report_get(struct report *report, const struct buffer *bytes, struct error *error)
{
    struct reader in = reader_of(bytes->data, bytes->size);
    *report = (struct report){.shards = 1};
    int status = read_report(report, &in, error);
    if (status)
        report_free(report);
    return status;
}

void report_free(struct report *report)
{
    free(report->links);
    free(report->tensors);
    *report = (struct report){0};
}
