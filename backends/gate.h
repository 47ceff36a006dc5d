/* Under stbench's emulator, every connection passes through a gate: the dialler calls the gate, which calls
 * the target. Each of the two then sends it a greeting, and waits for one byte before anything else passes.
 * A change here needs a new METER_VERSION. */
#ifndef BACKENDS_GATE_H
#define BACKENDS_GATE_H

#include "backends/transport.h"

struct gate {
    struct endpoint endpoint; /* of the same transport as the members' own */
    uint32_t node;            /* this member's place in the emulated network */
};

struct gate_greeting {
    uint32_t node;
    char target[ENDPOINT_TEXT]; /* the dialler's only */
};

enum { GATE_OPEN = 'o', GATE_REFUSED = 'r' };

static inline int gate_find(struct gate *gate, const char *address, size_t node, struct error *error)
{
    struct endpoint found[MAX_ENDPOINTS];
    if (transport_resolve(address, found, error) < 0)
        return FAIL_IN(error, "the emulator's gate");
    *gate = (struct gate){found[0], (uint32_t)node};
    return ST_OK;
}

#endif
