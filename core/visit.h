/* Every connection begins as a visit. Both ends show their cards, whoever dialled, and the junior may then
 * ask to become the other's child. When neither wants more, it closes. */
#ifndef CORE_VISIT_H
#define CORE_VISIT_H

#include "core/engine.h"

/* Calls on an entry. NULL if memory ran out. */
struct link *visit_dial(struct node *node, struct entry *entry);

/* Calls on those that are due. */
void visit_advance(struct node *node);
st_time visit_deadline(const struct node *node);

/* Makes everyone due that may be in another tree: at once, or soon and at a time of its own. */
void visit_everyone(struct node *node, bool at_once);

/* The same for one member, with which a link has come to nothing. */
void visit_again(struct node *node, uint64_t id);

/* A time by which to call, spread so that no member is called more often in a larger table. */
st_time visit_time(struct node *node, st_time pause);

/* The connection has opened. */
void visit_open(struct link *link, const char *own);

/* The peer's first card has come. */
int visit_begin(struct link *link, struct error *error);

/* Writes what is due on a visit. */
void visit_fill(struct link *link);

void visit_pass(struct link *link);

/* It is over, or has become a link of the tree. */
void visit_end(struct link *link);

/* A relay that is scouting for its table's layout has nothing to learn from another scout. */
static inline bool visit_awaits_report(const struct link *link)
{
    return link->node->is_scout && link->node->report.size == 0 &&
           !(link->node->is_vacant && link->peer.scout);
}

static inline bool visit_is_measuring(const struct link *link)
{
    return link->state <= LINK_VISITING && link->visit.echoes_left > 0;
}

#endif
