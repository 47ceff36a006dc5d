/* Where an agent keeps the scenario, the files that it names and the key: in a private, temporary folder. */
#ifndef STBENCH_FLEET_DEPOT_H
#define STBENCH_FLEET_DEPOT_H

#include <limits.h>

#include "tools/stbench/fleet/protocol.h"

struct depot {
    char folder[PATH_MAX];
    char key_file[KEY_TEXT];
    struct buffer needed; /* a byte for each parcel so far: whether it is kept here */
    struct scenario *scenario;
    char scenario_path[PATH_MAX];
};

int depot_init(struct depot *depot, bool takes_files, struct error *error);

/* Acts on the messages that carry things, and passes over the rest. */
int depot_take(struct depot *depot, const struct message *message, struct conduit *answers,
               struct error *error);

/* Removes the files. */
void depot_clear(struct depot *depot);
void depot_free(struct depot *depot);

#endif
