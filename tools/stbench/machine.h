/* This machine, in a line for the record. */
#ifndef STBENCH_MACHINE_H
#define STBENCH_MACHINE_H

#include "base/keys.h"

void machine_describe(char out[KEY_TEXT]);

#endif
