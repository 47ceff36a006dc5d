/* A file for each message, or for each pair. NAME_send writes one to the outbox if it is due, and
 * NAME_receive acts on one that wire.c has found to be in turn. A handler that fails ends the link. */
#ifndef CORE_MESSAGES_MESSAGES_H
#define CORE_MESSAGES_MESSAGES_H

#include "core/messages/wire.h"
#include "core/sync/link.h"

typedef int message_handler(struct link *link, struct reader *body, st_time now, struct error *error);

/* On a handshake */

message_handler hello_receive, pass_receive, echo_receive, echoed_receive, peers_receive, describe_receive,
    report_receive, join_receive, welcome_receive, refuse_receive, resume_receive, resumed_receive,
    bye_receive;

void hello_send(struct link *link);
void origin_put(struct buffer *out, const struct origin *origin);
void origin_get(struct reader *in, struct origin *origin);

void peers_send_neighbours(struct link *link);
void join_send(struct link *link, bool insists);
int join_answer(struct link *link, bool insists, struct error *error);
void resume_send(struct link *link, const struct link *suspended);

/* On the wire: never renumber one. */
enum refusal { REFUSAL_NOT_NOW, REFUSAL_FULL, REFUSAL_NO_SUCH_LINK };
void refuse_send(struct link *link, enum refusal why, const char *instead);

void bye_send(struct link *link, enum parting parting);

/* Values */

message_handler sums_receive, exact_receive, near_receive, served_receive, adopt_receive, frame_receive,
    ack_receive, flush_receive, flushed_receive, ping_receive, survey_receive, pong_receive, age_receive;

void sums_send(struct link *link);
void sums_answer(struct link *link, size_t chunk, st_time now);
void served_send(struct link *link);

void exact_send(struct link *link, size_t chunk, st_time now);
void exact_put(struct link *link, float *array, size_t chunk);
int exact_get(const struct table *table, size_t chunk, struct reader *body, float bits[CHUNK],
              struct error *error);

/* False, with nothing done, if the chunk does not lend itself to it. */
bool near_sketch(const float *x, size_t count, float sketch[SKETCH]);
bool near_send(struct link *link, size_t chunk, float coarsest, st_time now); /* of its grid's step */

void frame_send(struct link *link, st_time now);

/* Adds the body of a frame to `value` as an add would. `spare` is as long as `value`, and is written to. */
int frame_add_again(struct node *node, float *spare, struct reader *body, struct error *error);

void age_send(struct link *link);

void ack_send(struct link *link);
void ack_keep_alive(struct link *link);
st_time ack_deadline(const struct link *link);

void flush_send(struct link *link, struct demand demand);
bool ping_send(struct link *link, st_time now); /* says whether one was due */
st_time ping_deadline(const struct link *link);

/* The tree */

message_handler members_receive, place_receive, tick_receive, hurry_receive, loss_receive, evict_receive,
    slowed_receive, ask_receive, receipt_receive, bequest_receive, anchor_receive, leave_receive;

void members_send(struct link *link);
void members_recount(struct node *node);
void members_advance(struct node *node);
void peers_send(struct link *link);

void place_put(struct buffer *out, const struct place *place);
void place_get(struct reader *in, struct place *place);
void place_send(struct link *link);
void place_tell(struct link *link, const struct place *place);

/* Each tells all but that link: the member with that id has left; or those beyond the link may be cut off. */
void loss_report_left(const struct link *source, uint64_t id);
void loss_report(const struct link *link);
/* Tells a newcomer or an heir that members have been missing since before it came. */
void loss_report_earlier(struct link *link);
void evict_send(struct link *link);

void anchor_send(struct link *link, size_t chunk);
void leave_send(struct link *link);

message_handler seek_receive, gone_receive, steps_receive, replaced_receive, claim_receive;

void gone_send(struct link *link);
void steps_send(struct link *link);
void claim_send(struct link *link);

/* Ending */

message_handler model_receive, miss_receive, disband_receive;

bool model_is_due(const struct link *link);
void model_send(struct link *link, st_time now);
void model_keep(struct node *node, size_t chunk, const float *values, float step);

/* roster.c */
enum { ROSTER_MOST_BYTES = 1 << 17 };
message_handler roster_receive, deal_receive;
void roster_send(struct link *link);
void profile_put(struct buffer *out, const struct profile *profile);
void profile_get(struct reader *in, struct profile *profile);
void deal_put(struct buffer *out, const struct deal *deal);

#endif
