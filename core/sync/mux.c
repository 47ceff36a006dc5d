/* A connection's life, and what goes out on it. mux_receive.c has what comes in. */
#include "core/sync/mux.h"

#include <stdlib.h>

#include "core/messages/wire.h"
#include "core/sync/link.h"

/* Less than this waits for what else is to be said at the same moment, unless it is a ping. */
enum { WORTH_A_WRITE = 512 };

/* Lines are shared out by connection. Trees with seats have few, on which they would get very unequal shares.
 */
static bool shares_connections(const struct forest *forest)
{
    return forest->count > 1 && (forest->servers > 0 || !options_give_seats(forest->options));
}

/* Of two that have crossed, both ends prefer the same. */
static int merit_of(const struct mux *mux)
{
    bool is_used = false, is_own = mux->dialled[0];
    EACH_CHANNEL (link, mux)
        is_used |= link_has_joined(link) || link->state == LINK_ASKING;
    return 2 * is_used + (mux->peer_id && is_own == (mux->forest->shards[0].node->id < mux->peer_id));
}

struct mux *mux_find(const struct forest *forest, const char *address, uint64_t id)
{
    struct mux *found = NULL;
    if (!shares_connections(forest))
        return NULL;
    EACH_MUX (mux, forest) {
        bool is_theirs = (id && mux->peer_id == id) || (address[0] && strcmp(mux->dialled, address) == 0);
        if (is_theirs && mux->state <= MUX_OPEN && mux->links && !mux->is_private &&
            (!found || merit_of(mux) > merit_of(found)))
            found = mux;
    }
    return found;
}

bool mux_is_redundant(const struct mux *mux)
{
    const struct mux *best = mux_find(mux->forest, "", mux->peer_id);
    return best && merit_of(best) > merit_of(mux);
}

struct mux *mux_new(struct forest *forest, const char *address, st_time now)
{
    struct mux *mux = malloc(sizeof *mux);
    if (!mux)
        return NULL;
    *mux = (struct mux){forest,          forest->muxes,       address[0] ? MUX_UNDIALLED : MUX_DIALLING,
                        .heard_at = now, .last_sent_at = now, .next_channel = !address[0],
                        .send_at = NEVER};
    text_format(mux->dialled, sizeof mux->dialled, "%s", address);
    return forest->muxes = mux;
}

void mux_attach(struct mux *mux, struct link *link)
{
    link->line = (struct mux_channel){mux, mux->links, .number = UINT64_MAX, .open = true};
    mux->links = link;
    mux->users++;
}

/* The dialler's numbers are even. */
void mux_open_channel(struct link *link)
{
    link->line.number = link->line.mux->next_channel;
    link->line.mux->next_channel += 2;
}

void mux_tag(struct mux *mux, void *tag)
{
    mux->tag = tag;
}

void mux_connected(struct mux *mux, const char *own, st_time now)
{
    if (mux->state != MUX_DIALLING)
        return;
    mux->state = MUX_OPEN;
    mux->heard_at = mux->send_at = now;
    if (!text_format(mux->own, sizeof mux->own, "%s", own))
        mux->own[0] = 0;
    put_bytes(&mux->out, wire_preamble, WIRE_PREAMBLE);
    EACH_CHANNEL (link, mux)
        link_open(link, now);
}

bool mux_is_introduced(const struct mux *mux)
{
    return mux->peer_id != 0;
}

const char *mux_peer_address(const struct mux *mux)
{
    return mux->dialled[0] ? mux->dialled : mux->peer_address;
}

static void drop_output(struct mux *mux)
{
    mux->out.size = mux->out_sent = 0;
    mux->holds_frames = false;
    mux->send_at = NEVER;
}

static void mark_broken(struct mux *mux)
{
    mux->state = MUX_BROKEN;
    drop_output(mux);
}

void mux_fail(struct mux *mux, const struct error *cause, st_time now)
{
    mark_broken(mux);
    EACH_CHANNEL (link, mux)
        link_cut(link, cause, now);
}

void mux_lose(struct mux *mux, const char *reason, st_time now)
{
    mark_broken(mux);
    EACH_CHANNEL (link, mux)
        link_lose(link, reason, now);
}

void mux_refused(struct mux *mux, st_time now)
{
    EACH_CHANNEL (link, mux)
        handshake_note_absent(link);
    mux_lose(mux, "connection refused", now);
}

size_t mux_write(struct link *link, const uint8_t *bytes, size_t size, st_time patience)
{
    struct mux *mux = link->line.mux;
    size_t before = mux->out.size;
    if (mux->state != MUX_OPEN)
        return 0;
    put_varint(&mux->out, link->line.number << 1 | !link->line.is_known);
    put_varint(&mux->out, size);
    put_bytes(&mux->out, bytes, size);
    link->line.is_known = true;
    mux->send_at = earlier(mux->send_at, link->node->now + patience);
    return mux->out.size - before;
}

void mux_note_frame(struct link *link, size_t size, st_time now)
{
    struct mux *mux = link->line.mux;
    link->line.in_flight += size;
    mux->window.is_shaped = mux->forest->pacer.rate > 0;
    window_sent(&mux->window, size, now);
    uplink_sent(&mux->forest->uplink, size, now);
    link->line.served = mux->served = mux->forest->uplink.sent;
    mux->frames++;
    mux->holds_frames = mux->state == MUX_OPEN;
}

void mux_forget_flight(struct link *link)
{
    window_forget(&link->line.mux->window, link->line.in_flight);
    link->line.in_flight = 0;
}

static void detach(struct link *link)
{
    struct mux *mux = link->line.mux;
    struct link **at = &mux->links;
    while (*at != link)
        at = &(*at)->line.next;
    *at = link->line.next;
    mux_forget_flight(link);
    ping_forget(&mux->ping, link);
    buffer_free(&link->line.inbox);
    link->line = (struct mux_channel){.mux = mux};
}

void mux_hang_up(struct link *link)
{
    struct mux *mux = link->line.mux;
    if (link->line.is_known && (mux->links != link || link->line.next))
        mux_write(link, NULL, 0, 0);
    if (mux->cause.code != ST_EPROTOCOL)
        mux->cause = link->cause;
    detach(link);
    mux->is_private |= !mux->links;
}

void mux_release(struct link *link)
{
    if (link->line.open)
        detach(link);
    link->line.mux->users--;
}

bool mux_is_live(const struct mux *mux)
{
    EACH_CHANNEL (link, mux)
        if (link_is_live(link))
            return true;
    return false;
}

size_t mux_live_elements(const struct mux *mux)
{
    size_t elements = 0;
    EACH_CHANNEL (link, mux)
        elements += link_is_live(link) ? link->node->table->elements : 0;
    return elements;
}

size_t mux_count_live(const struct forest *forest)
{
    size_t count = 0;
    EACH_MUX (mux, forest)
        count += mux_is_live(mux);
    return count;
}

static void send_output(struct mux *mux, st_time now, struct action *action)
{
    size_t size = pacer_take(&mux->forest->pacer, mux->out.size - mux->out_sent, now);
    *action = (struct action){ACTION_SEND, mux->tag, .bytes = mux->out.data + mux->out_sent, .size = size};
    mux->out_sent += size;
    mux->last_sent_at = now;
    mux->forest->bytes_sent += size;
    if (mux->out_sent == mux->out.size)
        drop_output(mux);
}

static bool take_action(struct mux *mux, st_time now, bool are_done, struct action *action)
{
    const struct forest *forest = mux->forest;
    if (mux->out.failed && mux->state == MUX_OPEN)
        mux_fail(mux, &(struct error){ST_ENOMEM, "out of memory"}, now);
    if (mux->state == MUX_UNDIALLED) {
        mux->state = mux->links ? MUX_DIALLING : MUX_CLOSED;
        *action = (struct action){ACTION_DIAL, .mux = mux, .address = mux->dialled};
        return mux->links;
    }
    if (!mux_is_drained(mux)) {
        bool is_ample = mux->out.size >= WORTH_A_WRITE || (mux->ping.link && mux->ping.sent_at == now);
        bool goes = are_done ? now >= mux->send_at && pacer_allows(&forest->pacer, now)
                             : is_ample && forest->pacer.rate == 0;
        if (goes)
            send_output(mux, now, action);
        return goes;
    }
    if (mux->links || mux->state == MUX_CLOSED)
        return false;
    mux->state = MUX_CLOSED;
    buffer_free(&mux->out);
    *action = (struct action){ACTION_CLOSE, mux->tag, .cause = &mux->cause};
    return true;
}

/* The one that has acted goes to the back, so that they take turns at the bitrate. */
static void move_to_back(struct mux **at)
{
    struct mux *mux = *at;
    for (*at = mux->next; *at;)
        at = &(*at)->next;
    *at = mux;
    mux->next = NULL;
}

bool mux_poll(struct forest *forest, st_time now, bool are_done, struct action *action)
{
    for (struct mux **at = &forest->muxes; *at;) {
        struct mux *mux = *at;
        if (take_action(mux, now, are_done, action)) {
            move_to_back(at);
            return true;
        }
        if (mux->state == MUX_CLOSED && mux->users == 0) {
            *at = mux->next;
            free(mux);
        } else {
            at = &mux->next;
        }
    }
    return false;
}

st_time mux_deadline(const struct forest *forest)
{
    st_time deadline = NEVER;
    EACH_MUX (mux, forest)
        deadline = earlier(deadline, mux->state == MUX_UNDIALLED ? 0 : mux->send_at);
    return later(deadline, forest->pacer.rate > 0 ? forest->pacer.free_at : 0);
}

void mux_free_all(struct forest *forest)
{
    for (struct mux *mux; (mux = forest->muxes); free(mux)) {
        forest->muxes = mux->next;
        buffer_free(&mux->out);
    }
}
