/* What a member tells a status client or an operator: its table's layout, its own figures and each link's. */
#ifndef CORE_REPORT_H
#define CORE_REPORT_H

#include "core/forest.h"

struct link_figures {
    uint64_t id;
    char address[ADDRESS_TEXT];
    size_t shard;
    size_t links; /* that it stands for; not on the wire */
    bool to_parent;
    size_t members;                /* on the far side */
    st_time rtt;                   /* the latest */
    double rate_bps, received_bps; /* what has lately been sent on it, and received */
    double capacity_bps;           /* the window's estimate of what it could send */
    double owed;                   /* the norm owed on it, as a share of the shard's */
    double overshoot; /* the furthest that a frame has put an element beyond its target; 0 unless measured */
    uint64_t bytes_sent, bytes_received;
};

/* The figures of a member's live links, shard by shard and the parent's first; false past the end.
 * Where forest_hides_shards, those of a connection count as one, which has the role of the lowest shard's. */
bool forest_link_figures(const struct forest *forest, size_t index, struct link_figures *out);

struct report {
    uint64_t id, table;
    char address[ADDRESS_TEXT]; /* not on the wire: the status client has it from the greeting; may be "" */
    bool is_member, is_relay;
    size_t depth; /* in its deepest tree */
    size_t members, trainers;
    struct program_state program;
    st_time lag;
    size_t shards;
    bool is_by_shard; /* it has several, and each has its own figures */
    char servers[KEY_TEXT];
    uint64_t held; /* elements */
    uint64_t bytes_sent, bytes_received, moves;
    size_t link_count, tensor_count;
    struct link_figures *links;
    struct tensor *tensors; /* names and shapes */
};

void report_put(struct buffer *out, const struct forest *forest);
int report_get(struct report *report, const struct buffer *bytes, struct error *error);
void report_free(struct report *report);

#endif
