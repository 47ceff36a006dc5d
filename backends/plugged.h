/* A plug-in's transport (sharedtensor/transport.h) as one of the library's own. Once it has been added, it
 * serves every table of the process. */
#ifndef BACKENDS_PLUGGED_H
#define BACKENDS_PLUGGED_H

#include "backends/transport.h"
#include "sharedtensor/transport.h"

struct plugged {
    struct transport base;
    const st_transport *about;
};

/* plugged.c */

/* Each starts the transport, which may block. Only ever called with this member's own options. */
int plugged_add(const st_transport *about, struct error *error);
int plugged_load(const char *path, const st_transport **out, struct error *error);

/* Whether it is a plug-in that could be added. Starts nothing. */
int plugged_check(const char *path, struct error *error);

/* The one whose name the address starts with, or NULL. */
const struct transport *plugged_claiming(const char *address);

/* An address at which this process can listen. `peer` may be NULL. */
int plugged_nearby(const st_transport *about, const char *peer, uint64_t id, struct endpoint *out,
                   struct error *error);

/* The words for a result, given what the plug-in left at `why`. */
const char *plugged_reason(ptrdiff_t result, char why[ST_TRANSPORT_WHY]);

/* plugged_io.c */

int plugged_listen(struct sink *sink, const struct endpoint *at, struct listener **out, struct error *error);
void plugged_unlisten(struct listener *listener);
struct connection *plugged_dial(struct sink *sink, const struct endpoint *to);
void plugged_send(struct connection *connection, const uint8_t *bytes, size_t size);
void plugged_close(struct connection *connection, bool gently);

static inline const st_transport *plugged_about(const struct transport *transport)
{
    return ((const struct plugged *)transport)->about;
}

#endif
