/* Which of a member's links sends the next frame, and when. Frames wait in `owed`, where they merge, so one
 * is encoded only when its connection and the member's line can take it now. */
#ifndef CORE_SYNC_SENDER_H
#define CORE_SYNC_SENDER_H

#include "base/base.h"

struct forest;
struct mux;

/* Puts frames in the outbox of the link whose turn it is, and wakes its node. False if none may send. */
bool sender_poll(struct forest *forest, st_time now);
st_time sender_deadline(const struct forest *forest);

/* Whether any of the connection's links has a frame to send. */
bool sender_has_frames(const struct mux *mux);

#endif
