/* Keys that only some runs heed, so that one which a whole sweep ignores does not pass in silence. */
#ifndef STBENCH_HEED_H
#define STBENCH_HEED_H

#include "tools/stbench/scenario.h"

/* A bit for each kind of such keys, set if the run heeds them. Those of a sweep's runs are ORed together. */
uint32_t heed_of(const struct run *run, const struct model *model, const struct network *network,
                 bool on_hosts);

/* Why runs that heed only `heeded` ignore the entry; NULL if they do not. */
const char *heed_why_ignored(uint32_t heeded, const struct entry *entry);

#endif
