#include "core/sync/schedule.h"

#include "codecs/norm.h"
#include "core/sync/owed.h"
#include "core/sync/sweep.h"

enum {
    ROUND_ROBIN_EVERY = 8, /* so that no chunk starves */
    FLUSH_PASSES = 3,      /* a lossless piece leaves rounding errors, which the next takes up */
};

/* An adaptive codec is advised to get round all that is queued in this time. Pieces of under a bit an element
 * are prompt but wasteful, so they are for chunks that keep changing. */
#define PASS_SECONDS 0.05
#define FEWEST_BITS 0.4
#define UNKNOWN_LINK_BITS 2
#define MOST_FLUSH_BITS 8

#define SLOW_BYTES_PER_S 25e6
enum { TELLING_BYTES = 1 << 17 };

double schedule_rate(const struct link *link)
{
    const struct node *node = link->node;
    double paced = node->forest->pacer.rate / (double)max_size(1, node->forest->neighbours);
    double stream = stream_rate(link);
    paced = stream > 0 && (paced == 0 || stream < paced) ? stream : paced;
    return paced > 0 && (link_window(link)->rate == 0 || paced < link_window(link)->rate)
               ? paced
               : link_window(link)->rate;
}

/* A link of this machine or a local network seems slow too, until enough has gone over it. */
bool schedule_saves_bits(const struct link *link, size_t chunk)
{
    const struct node *node = link->node;
    const struct codec *codec = &node->shares[node->table->chunks[chunk].tensor].codec->codec;
    bool is_measured = node->forest->pacer.rate > 0 || link_window(link)->least_rtt >= MILLISECOND ||
                       link_window(link)->acked >= TELLING_BYTES;
    double rate = schedule_rate(link);
    return !codec->lossless && is_measured && rate > 0 && rate < SLOW_BYTES_PER_S;
}

/* What the connection gets while all are busy. */
static double busy_rate(const struct link *link)
{
    return fmin(schedule_rate(link), uplink_share(link->node->forest));
}

/* A stream's codec may work harder while encoding, at a bit an element, takes under this share of the time.
 * Decoding takes about as much again. */
#define ROOMY_SHARE (1.0 / 7)

static bool encoder_has_room(const struct link *link)
{
    const struct node *node = link->node;
    return node->encode_rate == 0 ||
           8 * busy_rate(link) * (double)node->forest->neighbours < ROOMY_SHARE * node->encode_rate;
}

/* Where a pass in that time would take more than a third of the encoder, more bits cost less than more
 * passes. */
static double advised_bits(const struct link *link, size_t chunk)
{
    const struct node *node = link->node;
    const struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
    double rate = busy_rate(link);
    double least = owed_chunk->fresh ? FEWEST_BITS : 1;
    if (owed_chunk->flush && owed_chunk->goal > 0) /* they all have to go, and fewer passes waste less */
        least = clamp(log2(owed_chunk->owed / owed_chunk->goal), least, MOST_FLUSH_BITS);
    if (rate == 0)
        return fmax(least, UNKNOWN_LINK_BITS);
    size_t queued = 0;
    EACH_CHANNEL (each, link->line.mux)
        queued += min_size((each->queue.queued + each->picked) * CHUNK, each->node->table->elements);
    double elements_per_second = (double)max_size(queued, 1) / PASS_SECONDS;
    if (node->encode_rate > 0)
        elements_per_second =
            fmin(elements_per_second, node->encode_rate / 3 / (double)max_size(1, node->forest->neighbours));
    return clamp(8 * rate / elements_per_second, least, 32);
}

/* A flush that lossy pieces are slow to satisfy, as they are while adds keep coming, turns lossless. */
static bool wants_lossless(const struct link *link, size_t chunk)
{
    const struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
    if (!owed_chunk->flush)
        return owed_chunk->finish;
    return owed_chunk->goal == 0 || owed_chunk->stalls > 0 || link->node->sweeps ||
           owed_chunk->spent >= 2 * link->node->table->chunks[chunk].count;
}

/* Fails if one of the job's chunks is in this frame already. */
static bool pick(struct link *link, size_t chunk, bool lossless, struct planned_piece *job)
{
    struct node *node = link->node;
    const struct codec_choice *choice = node->shares[node->table->chunks[chunk].tensor].codec;
    bool trims = link->owed_chunks[chunk].flush && schedule_saves_bits(link, chunk);
    const struct codec *exact = trims ? &codec_trimmed : &codec_lossless;
    *job =
        (struct planned_piece){.chunk = chunk, .codec = lossless ? exact : &choice->codec, .measured = true};
    job->repair = lossless && !link->owed_chunks[chunk].flush;
    job->chunks = table_span(node->table, &job->chunk, codec_span(job->codec));
    for (size_t i = job->chunk; i < job->chunk + job->chunks; i++)
        if (link->owed_chunks[i].picked)
            return false;

    for (size_t i = job->chunk; i < job->chunk + job->chunks; i++) {
        struct owed_chunk *owed_chunk = &link->owed_chunks[i];
        job->before = hypot(job->before, owed_chunk->owed);
        job->measured &= owed_chunk->measured || owed_chunk->owed == 0;
        owed_chunk->picked = true;
        owed_rekey(link, i);
    }
    link->picked += job->chunks;
    uint64_t seed[] = {node->id + node->shard, node->pieces++};
    job->advice = (struct advice){{choice->params, hash_bytes(seed, sizeof seed), advised_bits(link, chunk)},
                                  link->sweep.rms,
                                  link->owed_chunks[chunk].streams && !link->owed_chunks[chunk].flush &&
                                      encoder_has_room(link)};
    return true;
}

/* Whether a chunk from the queue is to be sent after all. If not, it has left the queue. */
static bool still_wanted(struct link *link, size_t chunk, bool by_rota)
{
    struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
    if (owed_chunk->flush) {
        if (owed_chunk->owed > owed_chunk->goal)
            return true;
        flush_end_chunk(link, chunk);
        return false;
    }
    if (owed_is_held(link, link->node->table->chunks[chunk].tensor))
        return false;
    if (by_rota || owed_chunk->stalls > 0 ||
        !isfinite(owed_chunk->owed)) /* only a measured chunk can be seen to stall */
        owed_measure(link, chunk);
    return owed_chunk->owed > 0 && (owed_chunk->finish || !owed_chunk->parked);
}

/* The round robin passes over a chunk that has been sent since it last came by, which would gain little. */
static size_t next_by_rota(struct link *link)
{
    size_t chunk = queue_next(&link->queue, link->turn);
    if (chunk == QUEUE_EMPTY)
        return chunk;
    bool was_sent = link->owed_chunks[chunk].was_sent;
    link->owed_chunks[chunk].was_sent = false;
    link->turn = chunk + 1;
    return was_sent ? queue_top(&link->queue) : chunk;
}

enum turn schedule_next(struct link *link, struct planned_piece *job)
{
    for (;;) {
        size_t chunk;
        bool urgent = queue_top_key(&link->queue) == KEY_URGENT;
        if (link->state == LINK_LIVE && link->node->sweeps && !urgent && sweep_next(link, &chunk))
            return pick(link, chunk, false, job) ? TURN_PIECE : TURN_NONE;

        bool by_rota = link->turns % ROUND_ROBIN_EVERY == ROUND_ROBIN_EVERY - 1;
        chunk = by_rota ? next_by_rota(link) : queue_top(&link->queue);
        if (chunk == QUEUE_EMPTY)
            return TURN_NONE;
        const struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
        bool exact = owed_chunk->exact_due &&
                     (link->state != LINK_LIVE || (owed_chunk->owed == 0 && !owed_chunk->flush));
        if (!exact && !still_wanted(link, chunk, by_rota))
            continue;

        link->turns++;
        link->owed_chunks[chunk].was_sent = !by_rota || chunk + 1 != link->turn;
        job->chunk = chunk;
        if (exact)
            return TURN_EXACT;
        return pick(link, chunk, wants_lossless(link, chunk), job) ? TURN_PIECE : TURN_NONE;
    }
}

/* Under 1% of the energy for each bit an element, thousands of pieces would do less than one lossless one. */
static bool has_helped(const struct link *link, const struct planned_piece *job, double left)
{
    size_t count = table_count(link->node->table, job->chunk, job->chunks);
    double least_gain = fmin(0.25, 0.01 * 8 * (double)job->sent.size / (double)count);
    return job->sent.size > 0 && left < job->before * sqrt(1 - least_gain);
}

static void note_help(struct owed_chunk *owed_chunk, bool helped)
{
    if (helped) {
        owed_chunk->stalls = owed_chunk->waited = 0;
    } else if (owed_chunk->owed > 0 && owed_chunk->stalls + 1 >= STALLS_TO_PARK) {
        owed_chunk->stalls = STALLS_TO_PARK;
        owed_chunk->parked = true;
    } else if (owed_chunk->owed > 0) {
        owed_chunk->stalls++;
    }
}

static void note_flush(struct link *link, size_t chunk, const struct planned_piece *job)
{
    struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
    owed_chunk->spent += (uint32_t)(job->sent.size / job->chunks);
    owed_chunk->passes += job->codec->lossless;
    if (owed_chunk->owed <= owed_chunk->goal || owed_chunk->passes >= FLUSH_PASSES)
        flush_end_chunk(link, chunk);
}

void schedule_done(struct link *link, const struct planned_piece *job)
{
    double left = 0;
    for (size_t chunk = job->chunk; chunk < job->chunk + job->chunks; chunk++) {
        struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
        owed_chunk->parked = owed_chunk->finish = owed_chunk->fresh = owed_chunk->streams = false;
        owed_set(link, chunk, job->sent.settled ? 0 : norm_of_energy(job->sent.left));
        left = hypot(left, owed_chunk->owed);
    }
    lag_note_piece(link, job, left);
    struct hold *hold = &link->holds[link->node->table->chunks[job->chunk].tensor];
    if (!hold->held)
        hold->margin = fmax(0, hold->margin - (job->before * job->before - left * left));

    bool judged = !link->node->sweeps && (job->measured || job->sent.size == 0);
    for (size_t chunk = job->chunk; chunk < job->chunk + job->chunks; chunk++) {
        struct owed_chunk *owed_chunk = &link->owed_chunks[chunk];
        if (job->codec->lossless)
            owed_chunk->stalls = owed_chunk->waited = 0;
        else if (judged)
            note_help(owed_chunk, has_helped(link, job, left));
        /* No codec does that but by rounding, and the next piece would undo it and so seem to help, for ever.
         */
        if (judged && left > job->before && owed_chunk->owed > 0)
            owed_chunk->parked = true;
        if (job->codec->lossless && link->node->sweeps &&
            owed_chunk->owed > 0) /* no pass would come back for it */
            owed_chunk->parked = true;
        if (owed_chunk->flush)
            note_flush(link, chunk, job);
        owed_chunk->picked = false;
        owed_rekey(link, chunk);
    }
    link->picked -= job->chunks;
}
