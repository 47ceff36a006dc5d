/* One connection to another member, and the links that it carries: at most one for each of the table's trees,
 * beside handshakes. Each link has a channel, whose bytes travel in segments. The links share the
 * connection's window and its heartbeat.
 *
 * A mux outlives its connection for as long as a link names it. The driver's side of it is in core/forest.h.
 */
#ifndef CORE_SYNC_MUX_H
#define CORE_SYNC_MUX_H

#include "core/messages/ping.h"
#include "core/node.h"
#include "core/sync/stream.h"
#include "core/sync/window.h"

struct action;

enum mux_state { MUX_UNDIALLED, MUX_DIALLING, MUX_OPEN, MUX_BROKEN, MUX_CLOSED };

/* A link's part of a connection. A link that resumes takes another. */
struct mux_channel {
    struct mux *mux;
    struct link *next; /* of those that are open on it */
    uint64_t number;
    bool open;
    bool is_known;      /* to the peer */
    uint64_t in_flight; /* bytes of its frames that count in the window */
    uint64_t served;    /* the uplink's `sent`, after its last */
    struct buffer inbox;
    st_time inbox_since;
};

/* What is being read: the preamble, and then each segment's header and bytes. */
struct segment_reader {
    uint8_t header[2 * VARINT_MAX_BYTES];
    size_t header_size;
    uint64_t channel, left;
};

struct mux {
    struct forest *forest;
    struct mux *next;
    enum mux_state state;
    void *tag;
    char dialled[ADDRESS_TEXT]; /* empty if it was accepted */
    char own[ADDRESS_TEXT], peer_address[ADDRESS_TEXT];
    uint64_t peer_id; /* once a hello has been accepted */
    bool greeted, is_garbled;
    bool is_private; /* no further link is dialled over it */
    st_time heard_at, last_sent_at;
    struct error cause; /* of its last link's end */

    struct link *links; /* that are open */
    size_t users;       /* links that name it */
    uint64_t next_channel;
    struct segment_reader in;
    struct buffer out;
    size_t out_sent;
    bool holds_frames; /* that have been encoded, and have yet to go */
    st_time send_at;   /* until when `out` may wait for company */

    struct window window;
    struct ping ping;
    struct stream stream;
    uint64_t frames, served; /* the second as in struct mux_channel */
};

#define EACH_MUX(each, forest) for (struct mux *each = (forest)->muxes; each; each = each->next)
#define EACH_CHANNEL(each, mux) for (struct link *each = (mux)->links; each; each = each->line.next)

/* A connection to the member with that id, which may be 0, or else to that address: one that is there already
 * and may be shared, or NULL. */
struct mux *mux_find(const struct forest *forest, const char *address, uint64_t id);

/* Whether there is a better one to the same member. */
bool mux_is_redundant(const struct mux *mux);

/* One that is to be dialled, or for "" has been accepted. NULL if memory ran out. It goes unless it is given
 * a link before the next poll. */
struct mux *mux_new(struct forest *forest, const char *address, st_time now);

void mux_attach(struct mux *mux, struct link *link);

/* Numbers the channel of a link that this end has dialled. */
void mux_open_channel(struct link *link);

/* Takes bytes of the link's outbox, and returns how many they are on the wire. They wait for up to
 * `patience`, in the hope of sharing a packet. */
size_t mux_write(struct link *link, const uint8_t *bytes, size_t size, st_time patience);

static inline bool mux_is_drained(const struct mux *mux)
{
    return mux->out.size == 0;
}

/* A frame has been put in the link's outbox. */
void mux_note_frame(struct link *link, size_t size, st_time now);

/* The link's frames no longer count in the window. */
void mux_forget_flight(struct link *link);

/* Closes the link's channel, and with the last one the connection. */
void mux_hang_up(struct link *link);

/* For a link that is being freed. */
void mux_release(struct link *link);

bool mux_is_live(const struct mux *mux);

/* Of the shards whose live links it carries. */
size_t mux_live_elements(const struct mux *mux);

/* How many of the member's connections carry a live link. */
size_t mux_count_live(const struct forest *forest);

/* The next thing for the driver to do. Unless the trees `are_done`, only what is not worth adding to. */
bool mux_poll(struct forest *forest, st_time now, bool are_done, struct action *action);
st_time mux_deadline(const struct forest *forest);

void mux_free_all(struct forest *forest);

#endif
