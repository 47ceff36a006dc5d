/* Tells listeners of every change that this member's callers make, in terms of the caller's own tensors.
 * With nobody listening, a change pays for one comparison. */
#ifndef BACKENDS_TAP_H
#define BACKENDS_TAP_H

#include <pthread.h>

#include "core/device.h"

/* One accepted call, as what it adds. Of an operation, or of an add from a GPU's memory, that is the
 * difference that it made to the replica. */
struct addition {
    size_t tensor;
    const int64_t *rows; /* NULL: the whole tensor */
    size_t row_count;
    const float *delta; /* in the host's memory; finite */
    size_t elements;    /* never 0 */
};

/* Runs on the caller's thread, so perhaps on several at once, with no lock held but the bracket. Returns
 * whether it wants to hear more; calls that are under way may still come. */
typedef bool tap_listener(void *context, const struct addition *addition);

enum { TAP_LISTENERS = 4 };

/* All zeros is a tap without listeners. */
struct tap {
    struct {
        tap_listener *hear;
        void *context;
        atomic_bool deaf;
    } listeners[TAP_LISTENERS];
    size_t count;

    /* Unless it is NULL, held for reading from before a change is told or made until it is both. */
    pthread_rwlock_t *bracket;
};

/* Before the table is handed to its callers. */
int tap_listen(struct tap *tap, tap_listener *hear, void *context, struct error *error);

/* Between the first and the last of these, a change is told and made. */
void tap_enter(struct tap *tap);
void tap_tell(struct tap *tap, const struct addition *addition);
void tap_leave(struct tap *tap);

/* These two go round a change to a whole tensor, once it has passed its checks. The first may point the
 * change's `difference` at room for the tensor, which the second tells and frees. */
int tap_before(struct tap *tap, size_t tensor, size_t elements, struct change *change, struct error *error);
void tap_after(struct tap *tap, size_t tensor, size_t elements, struct change *change);

#endif
