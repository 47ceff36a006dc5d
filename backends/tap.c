#include "backends/tap.h"

#include "base/floats.h"

int tap_listen(struct tap *tap, tap_listener *hear, void *context, struct error *error)
{
    if (tap->count == TAP_LISTENERS)
        return FAIL(error, ST_EINVAL, "more than %d listen to the adds", TAP_LISTENERS);
    tap->listeners[tap->count].hear = hear;
    tap->listeners[tap->count++].context = context;
    return ST_OK;
}

static bool is_heard(struct tap *tap)
{
    for (size_t i = 0; i < tap->count; i++)
        if (!tap->listeners[i].deaf)
            return true;
    return false;
}

void tap_enter(struct tap *tap)
{
    if (tap->bracket)
        pthread_rwlock_rdlock(tap->bracket);
}

void tap_leave(struct tap *tap)
{
    if (tap->bracket)
        pthread_rwlock_unlock(tap->bracket);
}

void tap_tell(struct tap *tap, const struct addition *addition)
{
    for (size_t i = 0; i < tap->count && addition->elements > 0; i++)
        if (!tap->listeners[i].deaf && !tap->listeners[i].hear(tap->listeners[i].context, addition))
            tap->listeners[i].deaf = true;
}

/* A plain add is told first, since its `out` may overwrite it. */
int tap_before(struct tap *tap, size_t tensor, size_t elements, struct change *change, struct error *error)
{
    if (change->kind == CHANGE_NOTHING)
        return ST_OK;
    bool heard = is_heard(tap) && elements > 0, plain = change->kind == CHANGE_ADD && !change->on_device;
    if (heard && !plain && !(change->difference = floats_new(elements)))
        return FAIL_NO_MEMORY(error);
    tap_enter(tap);
    if (heard && plain)
        tap_tell(tap, &(struct addition){tensor, .delta = change->operand, .elements = elements});
    return ST_OK;
}

void tap_after(struct tap *tap, size_t tensor, size_t elements, struct change *change)
{
    if (change->difference)
        tap_tell(tap, &(struct addition){tensor, .delta = change->difference, .elements = elements});
    if (change->kind != CHANGE_NOTHING)
        tap_leave(tap);
    floats_free(change->difference);
    change->difference = NULL;
}
