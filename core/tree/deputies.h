/* Where the members do not divide the shards, some are the centre of one more than others. Those hand leaves
 * to *deputies*, which relay for them, so that nobody carries or holds more than two tables while others have
 * room. */
#ifndef CORE_TREE_DEPUTIES_H
#define CORE_TREE_DEPUTIES_H

#include "core/tree/stars.h"

/* For arranged stars, whose rates are relative to the usual one. Leaves keep the deputies that they had
 * `before`, where they can. */
void deputies_appoint(struct stars *stars, const struct stars *before);

#endif
