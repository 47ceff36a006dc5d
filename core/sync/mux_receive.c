/* What comes in on a connection: the preamble, and then segments, which go to their links. */
#include "core/messages/wire.h"
#include "core/sync/link.h"

/* A node that has left would send the caller away, whichever tree it is for. */
static struct link *accept_channel(struct mux *mux, uint64_t number, st_time now)
{
    const struct forest *forest = mux->forest;
    size_t first = 0;
    while (first + 1 < forest->count && node_departure(forest->shards[first].node) > LEAVING)
        first++;
    return link_accept(forest->shards[first].node, mux, number, now);
}

/* The first channel is there from the start, so that a caller which says nothing runs out of time. */
struct mux *forest_accept(struct forest *forest, void *tag, const char *own, st_time now)
{
    struct mux *mux = mux_new(forest, "", now);
    if (!mux)
        return NULL;
    mux_tag(mux, tag);
    mux_connected(mux, own, now);
    if (accept_channel(mux, 0, now))
        return mux;
    buffer_free(&mux->out);
    mux->state = MUX_CLOSED;
    return NULL;
}

static struct link *link_on(const struct mux *mux, uint64_t channel)
{
    struct link *link = mux->links;
    while (link && link->line.number != channel)
        link = link->line.next;
    return link;
}

static int take_preamble(struct mux *mux, struct error *error)
{
    struct segment_reader *in = &mux->in;
    size_t size = in->header_size;
    mux->greeted = size == WIRE_PREAMBLE;
    in->header_size %= WIRE_PREAMBLE;
    return wire_check_preamble(in->header, size, error);
}

/* A channel that this end has closed may still have segments on their way, which are passed over. */
static int take_header(struct mux *mux, st_time now, struct error *error)
{
    struct segment_reader *in = &mux->in;
    struct reader header = reader_of(in->header, in->header_size);
    uint64_t first = get_varint(&header, UINT64_MAX), size = get_varint(&header, UINT64_MAX);
    if (header.failed)
        return in->header_size < sizeof in->header
                   ? ST_OK
                   : FAIL(error, ST_EPROTOCOL, "malformed stream: a segment's header has no end");
    struct link *link = link_on(mux, first >> 1);
    if (!link && (first & 1) && !(link = accept_channel(mux, first >> 1, now)))
        return FAIL_NO_MEMORY(error);
    if (link)
        link->bytes_received += in->header_size;
    if (link && size == 0)
        link_lose(link, "the peer closed the connection", now);
    *in = (struct segment_reader){.channel = first >> 1, .left = size};
    return ST_OK;
}

static int take_some(struct mux *mux, struct reader *bytes, st_time now, struct error *error)
{
    struct segment_reader *in = &mux->in;
    if (in->left == 0) {
        in->header[in->header_size++] = *get_bytes(bytes, 1);
        return mux->greeted ? take_header(mux, now, error) : take_preamble(mux, error);
    }
    size_t size = min_size(in->left, bytes->left);
    const uint8_t *part = get_bytes(bytes, size);
    struct link *link = link_on(mux, in->channel);
    in->left -= size;
    if (link)
        wire_receive(link, part, size, now);
    return ST_OK;
}

void mux_receive(struct mux *mux, const uint8_t *bytes, size_t size, st_time now)
{
    struct error error;
    mux->forest->bytes_received += size;
    mux->heard_at = now;
    for (struct reader in = reader_of(bytes, size); in.left > 0 && mux->links && !mux->is_garbled;) {
        if (take_some(mux, &in, now, &error) == ST_OK)
            continue;
        mux->is_garbled = mux->is_private = true;
        EACH_CHANNEL (link, mux) {
            node_wake(link->node, now);
            link_fail(link, &error);
        }
    }
}
