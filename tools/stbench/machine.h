/* This machine, in a line for the record. */
#ifndef STBENCH_MACHINE_H
#define STBENCH_MACHINE_H

#include "base/keys.h"

struct fleet;

/* With the hosts that work for it, unless `fleet` is NULL. */
void machine_describe(const struct fleet *fleet, char out[KEY_TEXT]);

#endif
