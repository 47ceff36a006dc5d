/* The books: how much each link owes on each chunk, and so where the chunk stands in the link's queue.
 *
 * Measuring is a pass over memory, so a change only raises a bound, by its own norm. Sending a chunk measures
 * it for free. */
#ifndef CORE_SYNC_OWED_H
#define CORE_SYNC_OWED_H

#include <float.h>

#include "core/options.h"

struct link;
struct node;

/* What a link knows about one chunk. */
struct owed_chunk {
    double owed;      /* the norm of value - common, or a bound on it; may be infinite */
    double goal;      /* what a flush has to bring it down to */
    double waiting;   /* see lag.h */
    uint64_t sent_at; /* the link's `sent` after the last frame that held this chunk */
    uint32_t spent;   /* the bytes that the flush has taken so far */
    uint8_t stalls;   /* lossy pieces in a row that did not help */
    uint8_t waited;   /* rest periods since one did */
    uint8_t passes;   /* lossless pieces that the flush has taken so far */

    bool measured : 1;   /* `owed` is no mere bound */
    bool was_sent;       /* for its key, since the round robin last came by */
    bool picked : 1;     /* it is in the frame being built */
    bool flush : 1;      /* a flush marker waits for it */
    bool changed : 1;    /* it has changed in this rest period */
    bool fresh : 1;      /* it has changed since its last piece */
    bool streams : 1;    /* and did so before that piece's remainder had gone */
    bool spared : 1;     /* it is multiplied, so a whole-table pass must not stir it while it owes nothing */
    bool parked : 1;     /* lossy pieces have stopped helping */
    bool finish : 1;     /* the next piece is lossless */
    bool unverified : 1; /* child: the two ends' `common` may differ by rounding */
    bool sum_due : 1;    /* child: send its checksum */
    bool sketched : 1;   /* during catch-up: a sketch has gone with its checksum */
    bool exact_due : 1;  /* parent: send its exact bits */
};

/* `quality` for one tensor on one link. The margin saves measuring the tensor at every turn. */
struct hold {
    bool held;
    double margin; /* held: the change that could lift it over the limit. Else: the energy above the limit */
};

/* What the node knows about one tensor. */
struct tensor_state {
    const struct codec_choice *codec;
    double priority;
    double energy; /* of `value`: the sum of its chunks' levels, squared */
    double moved;  /* the sum of the energies of its changes */
    double basis;  /* the lesser of the two, when `weight` was set */
    double weight; /* turns a mean square into a relative one */
};

/* The norm of a chunk of `value`. */
struct level {
    double norm;
    bool stale; /* frames have arrived since it was measured, so it is an estimate */
};

#define KEY_URGENT FLT_MAX

/* What is owed at or under this share of a norm is a few last places, which lossy pieces cannot mend. */
#define ROUNDING 0x1p-22

enum {
    STALLS_TO_PARK = 3,
    OVERDUE_PERIODS = 20, /* of rest: then a chunk that its codec cannot express is finished, quiet or not */
};

/* A chunk of `value` has moved by at most `norm`, through an add or through a frame from `source`. */
void owed_changed(struct node *node, size_t chunk, double norm, const struct link *source);

/* Records the norm of a chunk of `value`. */
void owed_set_level(struct node *node, size_t chunk, double norm, bool stale);

/* Records what a piece has left owed; infinity has it measured. */
void owed_set(struct link *link, size_t chunk, double owed);

/* Makes sure that the chunk's figure is no mere bound, and returns it. */
double owed_measure(struct link *link, size_t chunk);

/* The measured norms of what a link owes on a tensor, and of the tensor. */
double owed_on_tensor(struct link *link, size_t tensor);
double owed_tensor_norm(struct node *node, size_t tensor);

/* Whether `quality` keeps the link silent about this tensor. */
bool owed_is_held(struct link *link, size_t tensor);
void owed_release(struct link *link, size_t tensor);

/* Call after changing a debt's flags. */
void owed_rekey(struct link *link, size_t chunk);

#endif
