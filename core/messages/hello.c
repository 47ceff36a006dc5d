/* hello: a member's card, sent first by both ends, and again if it changes while the other is still making up
 * its mind. pass: the sender wants nothing more of this visit. */
#include <math.h>

#include "core/duty.h"
#include "core/leave.h"
#include "core/messages/messages.h"
#include "core/tree.h"
#include "core/visit.h"

enum { HAS_ROOM = 1, JOINING = 2, CLOSED = 4, VACANT = 8, INVITES = 16, SCOUT = 32 };
enum { SHARDED = 64, WANTS_SEAT = 128, OFF_DUTY = 256 };

void origin_put(struct buffer *out, const struct origin *origin)
{
    put_varint(out, origin->id);
    put_varint(out, (uint64_t)origin->date);
    put_varint(out, origin->shared);
}

void origin_get(struct reader *in, struct origin *origin)
{
    origin->id = get_varint(in, UINT64_MAX);
    origin->date = (st_time)get_varint(in, INT64_MAX);
    origin->shared = get_varint(in, 1);
}

static uint64_t flags_of(const struct link *link)
{
    const struct node *node = link->node;
    bool vacant = node->is_vacant && !node->is_member && !node->candidate;
    return (tree_children(node) < duty_capacity(node) ? HAS_ROOM : 0U) |
           (!node->is_member && node->candidate ? JOINING : 0U) | (leave_is_closed(node) ? CLOSED : 0U) |
           (vacant ? VACANT : 0U) |
           (vacant && link->peer.id && link->peer.id == node->search.guest ? INVITES : 0U) |
           (node->is_scout ? SCOUT : 0U) | (forest_is_sharded(node->forest) ? SHARDED : 0U) |
           (duty_wants_seat(link) ? WANTS_SEAT : 0U) | (duty_is_on(node) ? 0U : OFF_DUTY);
}

void hello_send(struct link *link)
{
    const struct node *node = link->node;
    struct buffer *out = &link->outbox;
    size_t start = wire_begin(link, MESSAGE_HELLO);
    put_u64(out, node->id);
    put_text(out, link->visit.own);
    put_varint(out, flags_of(link));
    origin_put(out, &node->origin);
    place_put(out, &node->place);
    put_varint(out, node->roll);
    put_varint(out, (uint64_t)(tree_longest(node) / MICROSECOND));
    put_varint(out, (uint64_t)ceil(node->forest->pacer.rate));
    if (forest_is_sharded(node->forest)) {
        put_varint(out, node->shard);
        put_varint(out, node->forest->layout.shards);
        put_varint(out, node->forest->servers);
        put_varint(out, duty_offer_seat(link));
    }
    wire_end(link, start);
    link->visit.card_told = node->card;
}

static void get_shards(struct reader *body, struct card *card)
{
    card->shard = get_varint(body, MAX_SHARDS);
    card->shards = get_varint(body, MAX_SHARDS);
    card->servers = get_varint(body, card->shards);
    card->seat = get_varint(body, UINT64_MAX);
    body->failed |= card->shard >= card->shards;
}

static int check_shards(const struct link *link, struct error *error)
{
    const struct forest *forest = link->node->forest;
    const struct card *peer = &link->peer;
    if (link->node->is_scout || peer->scout)
        return ST_OK;
    if (peer->servers != forest->servers)
        return FAIL(error, ST_EMISMATCH, "the number of `servers` is %zu there and %zu here", peer->servers,
                    forest->servers);
    if (peer->shards != forest->layout.shards)
        return FAIL(error, ST_EMISMATCH, "the number of `shards` is %zu there and %zu here", peer->shards,
                    forest->layout.shards);
    if (peer->shard != link->node->shard)
        return FAIL(
            error, ST_EMISMATCH,
            "shard %zu is sought at a server that does not hold it; all must list `servers` in one order",
            link->visit.dialled[0] ? link->node->shard : peer->shard);
    return ST_OK;
}

/* A member's trees share its address, so a caller's card says which of them the call is for. */
static int take_first_card(struct link *link, struct error *error)
{
    if (link->visit.card_told == 0) {
        const struct shard *shard = forest_shard(link->node->forest, link->peer.shard);
        if (shard)
            link_move(link, shard->node);
        hello_send(link);
    }
    if (link->node->leave.state > LEAVING) {
        link_part(link, PARTING_QUIT, "the member left");
        return ST_OK;
    }
    return check_shards(link, error) ? error_code(error) : visit_begin(link, error);
}

int hello_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)now;
    struct card card = {.id = get_u64(body), .shards = 1};
    get_text(body, card.address, sizeof card.address);
    text_tame(card.address);
    uint64_t flags = get_varint(body, UINT32_MAX);
    origin_get(body, &card.origin);
    place_get(body, &card.place);
    card.roll = get_varint(body, UINT64_MAX);
    card.longest = (st_time)get_varint(body, UINT32_MAX) * MICROSECOND;
    card.rate = (double)get_varint(body, UINT64_MAX);
    if (flags & SHARDED)
        get_shards(body, &card);
    body->failed |= card.id == 0 || (link->peer.id && card.id != link->peer.id) ||
                    !card.origin.id != !card.place.rank.count;
    if (wire_done(body, error))
        return error_code(error);
    card.has_room = flags & HAS_ROOM;
    card.joining = flags & JOINING;
    card.leaving = flags & CLOSED;
    card.vacant = flags & VACANT;
    card.invites = flags & INVITES;
    card.scout = flags & SCOUT;
    card.wants_seat = flags & WANTS_SEAT;
    card.off_duty = flags & OFF_DUTY;
    link->peer = card;
    return link->state == LINK_OPENING ? take_first_card(link, error) : ST_OK;
}

int pass_receive(struct link *link, struct reader *body, st_time now, struct error *error)
{
    (void)body, (void)now, (void)error;
    link->visit.peer_passed = true;
    if (link->visit.passed && link->state == LINK_VISITING)
        link_end(link, PARTING_BROKEN, DOUBT_OPEN);
    return ST_OK;
}
