/* The address book: whom a member knows of, and when to call on each. Its size is bounded. In a small table
 * everyone knows everyone; in a large one, the earliest members and its own neighbourhood. */
#ifndef CORE_TREE_ADDRESS_BOOK_H
#define CORE_TREE_ADDRESS_BOOK_H

#include "core/node.h"

enum acquaintance {
    FAR,     /* heard of through the tree */
    NEAR,    /* a neighbour, or a neighbour's */
    CONTACT, /* given by the user, or the founder's; never forgotten */
};

enum { MOST_FAR = 32, MOST_NEAR = 24 };

/* How a handshake ended. */
enum dial_outcome {
    OUTCOME_NONE,
    OUTCOME_SILENT,    /* nothing came back: it may be alive behind a partition */
    OUTCOME_ABSENT,    /* no member is there */
    OUTCOME_REJECTED,  /* something is there, with which nothing can be shared */
    OUTCOME_ELSEWHERE, /* a member of another tree */
    OUTCOME_WITH_US,
};

/* What a handshake has shown of a possible parent. */
struct offer {
    st_time rtt;      /* 0: not measured */
    double rate;      /* bytes a second */
    st_time distance; /* from the root to it */
    st_time longest;  /* round trip to any of its children */
    bool has_room;
    bool fit; /* it is in this tree, stays, and is not below this member */
};

struct address_entry {
    char address[ADDRESS_TEXT];
    uint64_t id;     /* of whoever was there last; 0 if not known */
    uint64_t serial; /* its place in the order of learning, which is the order of gossip */
    enum acquaintance kind;
    enum dial_outcome outcome;
    bool reached; /* a connection with it has worked, once */
    bool busy;    /* a handshake is under way */
    bool present; /* since the latest loss, it has been found in the tree, or known there to have gone */
    bool mourned; /* its death has been told */
    st_time due, failing_since;
    st_time seek_at; /* when to ask that again */

    struct offer offer;
    bool surveyed;         /* in this round */
    st_time shunned_until; /* it has sent this member away, and would again */
};

struct address_book {
    struct buffer entries;
    uint64_t serial;
    st_time due; /* no entry is due earlier */

    size_t headcount;   /* the most members that the tree has had lately */
    st_time recount_at; /* 0 unless it has fewer now */

    st_time short_since, search_at; /* the second is 0 unless it has fewer than the first shard's tree */
};

/* Pointers to entries are valid until the next call that adds or forgets one. */
#define EACH_ENTRY(each, address_book)                                                              \
    for (struct address_entry *each = (struct address_entry *)(void *)(address_book)->entries.data; \
         each && (uint8_t *)each < (address_book)->entries.data + (address_book)->entries.size; each++)

struct address_entry *address_book_find(const struct address_book *address_book, const char *address);

/* Finds or adds an entry. NULL if the address is empty, or if there is no room for it. */
struct address_entry *address_book_learn(struct address_book *address_book, const char *address, uint64_t id,
                                         enum acquaintance kind);

/* That member is at the entry, which may be NULL, whoever was there before. */
void address_book_identify(struct address_book *address_book, struct address_entry *entry, uint64_t id);

/* A member has left. A contact at which it was is kept, for whoever comes there next. */
void address_book_forget(struct address_book *address_book, uint64_t id, st_time call_at);

/* Makes an entry due by then. */
void address_book_call(struct address_book *address_book, struct address_entry *entry, st_time at);

/* The pauses between tries grow from one to the other. */
struct backoff {
    st_time least, most;
};

/* Books a handshake's outcome. Anything short of OUTCOME_WITH_US is tried again; after an hour of that, only
 * a contact is kept. */
void address_book_note(struct address_book *address_book, struct address_entry *entry,
                       enum dial_outcome outcome, st_time now, struct backoff backoff);

/* The entry that has been due the longest, or NULL. */
struct address_entry *address_book_next_due(struct address_book *address_book, st_time now);

static inline bool entry_is_failing(const struct address_entry *entry)
{
    return entry->outcome >= OUTCOME_SILENT && entry->outcome <= OUTCOME_REJECTED;
}

#endif
