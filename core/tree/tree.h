/* A member's place in the tree: its rank, its children, and what follows when an edge comes or goes. */
#ifndef CORE_TREE_TREE_H
#define CORE_TREE_TREE_H

#include "core/sync/link.h"

static inline bool tree_has_parent(const struct node *node)
{
    return node->up && !node->up->suspended;
}

/* Takes the view, and then the rank, of the parent that it has caught up with. */
void tree_adopt(struct link *link);

/* An edge has come: by adoption at either end, or by resuming. */
void tree_gain(struct link *link, enum news_kind kind);

/* An edge has gone, for now or for good. */
void tree_lose(struct link *link, enum parting parting);

/* A root that leaves has handed over its rank. */
void tree_succeed(struct node *node, const struct link *from, const struct rank *rank);

/* Works out the place afresh from what the parent has said. */
void tree_update(struct node *node);

/* Links have joined, ended or changed their minds. */
void tree_note_links(struct node *node);

/* `value` has changed, so those who miss this are to fall behind in rank. */
void tree_note_change(struct node *node);

/* Asks the root for a new epoch. */
void tree_hurry(struct node *node);

/* Children that mean to stay, and those of them that are not to relay in this tree. */
size_t tree_children(const struct node *node);
size_t tree_leaf_only_children(const struct node *node);

/* The round trip to the child that this member would send away for a nearer one; 0 if there is none. */
st_time tree_longest(const struct node *node);

/* Whether the place lies below the member with that id. Now and then it says so wrongly. */
bool tree_is_below(const struct place *place, uint64_t id);

/* Counts epochs, and sheds children beyond the fanout. */
void tree_advance(struct node *node);
st_time tree_deadline(const struct node *node);

void tree_tell(const struct link *link, enum news_kind kind, const struct error *cause);

/* Whether a move that is not needed for healing is worth making. */
bool tree_may_change_shape(const struct node *node);

#endif
