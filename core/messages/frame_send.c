/* frame, at the sender: d = quantise(owed); common += d. */
#include <math.h>

#include "core/messages/frame.h"
#include "core/sync/schedule.h"

/* A frame is about this long on the link: short enough to be fresh, long enough to be worth its header. */
#define FRAME_SECONDS 0.004
enum { FRAME_MOST_BYTES = 1 << 18, FRAME_MOST_CHUNKS = 64 };

static size_t frame_bytes(const struct link *link)
{
    double least = uplink_least_frame((double)mux_live_elements(link->line.mux));
    return (size_t)clamp(schedule_rate(link) * FRAME_SECONDS, least / link->node->forest->stands_for,
                         FRAME_MOST_BYTES);
}

static void put_piece(struct link *link, struct planned_piece *job, const struct piece_task *piece_task)
{
    struct node *node = link->node;
    struct buffer *out = &link->outbox;
    link->starved |= piece_task->failed;
    job->sent = piece_task->sent;
    if (job->sent.size == 0)
        return;
    size_t start = out->size;
    put_varint(out, job->chunk);
    put_varint(out, job->sent.format->id);
    put_varint(out, job->sent.size);
    put_bytes(out, piece_task->out, job->sent.size);
    node->counters.repair_bytes += job->repair ? out->size - start : 0;
    if (!job->repair)
        uplink_note_work(&node->forest->uplink, node->now);
    link->overshoot = fmax(link->overshoot, piece_task->overshoot);
    node->counters.overshoot = fmax(node->counters.overshoot, piece_task->overshoot);
    node->counters.elements_encoded += piece_task->count;
}

static size_t capacity_of(const struct link *link, const struct planned_piece *job)
{
    return ST_CODEC_CAPACITY(table_count(link->node->table, job->chunk, job->chunks));
}

/* Encodes the jobs, all at once where that can be done, and appends their pieces. */
static void run_wave(struct link *link, struct planned_piece *jobs, size_t count)
{
    struct node *node = link->node;
    size_t staged = 0;
    for (size_t i = 0; i < count; i++)
        staged += capacity_of(link, &jobs[i]);
    /* A piece that is in `common` and not in the outbox would be lost, so there is room for it first. */
    if (!buffer_reserve(&node->staging, staged) ||
        !buffer_reserve(&link->outbox, staged + 3 * count * VARINT_MAX_BYTES + WIRE_CHECKSUM)) {
        link->outbox.failed = false;
        link->starved = true;
        return;
    }
    struct piece_task piece_tasks[FRAME_MAX_PIECES];
    uint8_t *out = node->staging.data;
    for (size_t i = 0; i < count; out += capacity_of(link, &jobs[i++]))
        piece_tasks[i] = (struct piece_task){
            jobs[i].codec,  jobs[i].chunk,
            jobs[i].chunks, .advice = &jobs[i].advice,
            .out = out,     .measures_overshoot = node->host.measure_overshoot && !jobs[i].codec->lossless};
    struct piece_batch batch = node_batch(node, link->common, piece_tasks, count);
    pieces_send(&batch);
    for (size_t i = 0; i < count; i++)
        put_piece(link, &jobs[i], &piece_tasks[i]);
}

/* One thread takes a piece at a time. Several, or a device that likes batches, take what the first piece's
 * size says will fit. */
static size_t wave_size(const struct link *link, size_t pieces, size_t bytes, size_t target)
{
    if (link->node->options->threads == 1 && !link->node->table->device->kind->send)
        return 1;
    return max_size(1, (target - bytes) * pieces / max_size(1, bytes));
}

static void finish_frame(struct link *link, size_t start, const struct planned_piece *jobs, size_t count,
                         st_time now)
{
    if (link->outbox.size == start + WIRE_HEADER)
        link->outbox.size = start;
    else
        wire_end_frame(link, start, now);
    for (const struct planned_piece *job = jobs; job < jobs + count; job++) {
        for (size_t i = 0; job->sent.size > 0 && i < job->chunks; i++) {
            link->owed_chunks[job->chunk + i].sent_at = link->sent;
            repair_note_piece(link, job->chunk + i);
        }
        schedule_done(link, job);
    }
}

void frame_send(struct link *link, st_time now)
{
    struct planned_piece jobs[FRAME_MAX_PIECES];
    enum turn turn = schedule_next(link, &jobs[0]);
    if (turn == TURN_EXACT)
        sums_answer(link, jobs[0].chunk, now);
    if (turn != TURN_PIECE)
        return;

    size_t target = frame_bytes(link);
    size_t start = wire_begin(link, MESSAGE_FRAME);
    if (link->outbox.failed)
        return;
    size_t done = 0, count = 1;
    while (count > done && !link->starved) {
        run_wave(link, jobs + done, count - done);
        done = count;
        size_t bytes = link->outbox.size - start;
        size_t limit =
            bytes < target ? min_size(FRAME_MAX_PIECES, done + wave_size(link, done, bytes, target)) : 0;
        while (count < limit && link->picked < FRAME_MOST_CHUNKS && turn == TURN_PIECE)
            count += (turn = schedule_next(link, &jobs[count])) == TURN_PIECE;
    }
    finish_frame(link, start, jobs, count, now);
}
