#include "tools/stbench/fleet/fleet.h"

#include <signal.h>
#include <stdlib.h>

#include "backends/clock.h"
#include "tools/stbench/fleet/sockets.h"
#include "tools/stbench/interruption.h"
#include "tools/stbench/process.h"

/* A host that says nothing for this long is lost. */
#define SILENCE (20 * SECOND)

/* For agents to clear up, before their connections are cut. */
#define FAREWELL (5 * SECOND)

enum { CLOCK_QUESTIONS = 6, MOST_QUEUED_BYTES = 1 << 20 };

#define EACH_HOST(host, fleet) \
    for (struct fleet_host *host = (fleet)->hosts; host < (fleet)->hosts + (fleet)->count; host++)

int fleet_init(struct fleet *fleet, size_t count, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    process_allow_descriptors();
    *fleet = (struct fleet){.hosts = calloc(count, sizeof *fleet->hosts),
                            .lanes = calloc(MOST_LANES, sizeof *fleet->lanes),
                            .watched = calloc(2 * count, sizeof *fleet->watched)};
    if (!fleet->hosts || !fleet->lanes || !fleet->watched)
        return FAIL_NO_MEMORY(error);
    fleet->count = count;
    EACH_HOST (host, fleet)
        *host = (struct fleet_host){.slots = 1, .conduit = {.in = -1, .out = -1}};
    return ST_OK;
}

void fleet_close(struct fleet *fleet)
{
    struct error unused;
    EACH_HOST (host, fleet)
        conduit_close(&host->conduit);
    st_time deadline = clock_now() + FAREWELL;
    EACH_HOST (host, fleet)
        if (host->child > 0)
            process_end_group(host->child, deadline, &unused);
    free(fleet->hosts);
    free(fleet->lanes);
    free(fleet->watched);
    *fleet = (struct fleet){0};
}

int fleet_greet(struct fleet_host *host, struct reader hello, size_t *rank, struct error *error)
{
    char version[64], name[HOST_TEXT];
    get_text(&hello, version, sizeof version);
    text_tame(version);
    if (strcmp(version, ST_VERSION) != 0)
        return FAIL(error, ST_EMISMATCH, "its stbench is version %s, and this one is " ST_VERSION, version);
    *rank = get_varint(&hello, SIZE_MAX);
    get_text(&hello, name, sizeof name);
    get_text(&hello, host->ip, sizeof host->ip);
    get_text(&hello, host->sees_us_at, sizeof host->sees_us_at);
    if (!reader_done(&hello))
        return FAIL(error, ST_EPROTOCOL, "its stbench is another build of version " ST_VERSION);
    if (!host->name[0])
        text_format(host->name, sizeof host->name, "%.200s (rank %zu)", name, *rank);
    return ST_OK;
}

bool fleet_is_confined(const struct fleet *fleet)
{
    EACH_HOST (host, fleet)
        if (!ip_is_loopback(host->ip))
            return false;
    return true;
}

/* A host that was reached on loopback is this machine, and the others know it by another address. */
int fleet_settle(struct fleet *fleet, struct error *error)
{
    const char *us = NULL;
    EACH_HOST (host, fleet) {
        fleet->slots += host->slots;
        us = us || !host->sees_us_at[0] || ip_is_loopback(host->sees_us_at) ? us : host->sees_us_at;
        if (!host->ip[0] && ip_of_name(host->alias, host->ip, error))
            return FAIL_IN(error, "%s", host->name);
    }
    EACH_HOST (host, fleet) {
        if (ip_is_loopback(host->ip) || strcmp(host->ip, host->alias) == 0)
            host->alias[0] = '\0';
        if (us && ip_is_loopback(host->ip))
            text_format(host->ip, sizeof host->ip, "%s", us);
    }
    return ST_OK;
}

struct fleet_host *fleet_place(const struct fleet *fleet, size_t slot)
{
    slot %= fleet->slots;
    for (size_t round = 0;; round++)
        EACH_HOST (host, fleet)
            if (host->slots > round && slot-- == 0)
                return host;
}

static void turn(struct fleet *fleet, st_time deadline)
{
    bool beats = clock_now() >= fleet->beat_at;
    fleet->beat_at = beats ? clock_now() + HEARTBEAT : fleet->beat_at;
    for (size_t i = 0; i < fleet->count; i++) {
        if (beats)
            conduit_send(&fleet->hosts[i].conduit, ALIVE, 0, NULL);
        conduit_watch(&fleet->hosts[i].conduit, &fleet->watched[2 * i]);
    }
    poll_until(fleet->watched, 2 * fleet->count, earlier(deadline, fleet->beat_at));
    for (size_t i = 0; i < fleet->count; i++) {
        struct conduit *conduit = &fleet->hosts[i].conduit;
        conduit_serve(conduit, &fleet->watched[2 * i]);
        if (!conduit->failure.code && clock_now() - conduit->heard_at > SILENCE)
            error_set(&conduit->failure, ST_ENETWORK, "it has been silent for %.0f s", to_seconds(SILENCE));
    }
}

/* An agent's own failure is the end of it. */
static bool take(struct fleet_host *host, struct message *message)
{
    while (conduit_take(&host->conduit, message)) {
        if (message->kind == SAY_FAILED && message->lane == MOST_LANES) {
            get_error(&message->body, &host->conduit.failure);
            conduit_close(&host->conduit);
        } else if (message->kind != ALIVE && message->lane < MOST_LANES) {
            return true;
        }
    }
    return false;
}

static int fail_lost(const struct fleet_host *host, struct error *error)
{
    return FAIL(error, ST_ENETWORK, "%s is lost: %.700s", host->name, host->conduit.failure.text);
}

int fleet_check(const struct fleet *fleet, size_t slots, struct error *error)
{
    for (size_t slot = 0; slot < slots; slot++)
        if (fleet_place(fleet, slot)->conduit.failure.code)
            return fail_lost(fleet_place(fleet, slot), error);
    return ST_OK;
}

static int fail_if_interrupted(struct error *error)
{
    return interruption_signal() ? FAIL(error, ST_EINTR, "interrupted") : ST_OK;
}

int fleet_ask(struct fleet *fleet, struct fleet_host *host, struct message *answer, struct error *error)
{
    while (!take(host, answer)) {
        if (host->conduit.failure.code)
            return fail_lost(host, error);
        if (fail_if_interrupted(error))
            return ST_EINTR;
        turn(fleet, NEVER);
    }
    return ST_OK;
}

/* One turn comes first, so that hosts hear the heartbeat also where nothing ever has to wait. */
int fleet_drain(struct fleet *fleet, struct error *error)
{
    turn(fleet, 0);
    EACH_HOST (host, fleet) {
        struct message unused;
        while (conduit_backlog(&host->conduit) > MOST_QUEUED_BYTES && !host->conduit.failure.code &&
               !interruption_signal())
            turn(fleet, NEVER);
        if (host->conduit.failure.code && !take(host, &unused))
            return fail_lost(host, error);
    }
    return fail_if_interrupted(error);
}

static void ask_time(struct fleet_host *host)
{
    uint64_t now = (uint64_t)clock_now();
    conduit_send(&host->conduit, ASK_TIME, 0, &(struct buffer){(uint8_t *)&now, .size = sizeof now});
}

/* The quickest round trip is the one that queues disturbed least, and its two halves are taken as equal. */
static void hear_time(struct fleet_host *host, struct reader answer)
{
    st_time asked = (st_time)get_u64(&answer), there = (st_time)get_u64(&answer);
    st_time rtt = host->conduit.heard_at - asked;
    if (rtt < host->rtt) {
        host->rtt = rtt;
        host->offset = there - (asked + rtt / 2);
    }
}

/* A host that is lost fails only the runs that need it. */
int fleet_align(struct fleet *fleet, struct error *error)
{
    EACH_HOST (host, fleet)
        host->rtt = NEVER;
    for (size_t i = 0; i < CLOCK_QUESTIONS; i++) {
        EACH_HOST (host, fleet)
            ask_time(host);
        EACH_HOST (host, fleet) {
            struct message answer;
            if (fleet_ask(fleet, host, &answer, error) == ST_OK && answer.kind == SAY_TIME)
                hear_time(host, answer.body);
        }
    }
    return fail_if_interrupted(error);
}

void fleet_start(struct fleet *fleet, size_t lane, struct fleet_host *host, const struct task *task,
                 bool in_thread, const struct buffer *orders)
{
    struct buffer body = {0};
    put_text(&body, task->name);
    put_varint(&body, in_thread);
    put_text(&body, host->ip);
    put_buffer(&body, orders);
    conduit_send(&host->conduit, START_TASK, lane, &body);
    buffer_free(&body);
    fleet->lanes[lane] = (struct lane){.host = host};
    fleet->lanes_used = max_size(fleet->lanes_used, lane + 1);
}

void fleet_send(struct fleet *fleet, size_t lane, unsigned kind, const struct buffer *body)
{
    if (fleet->lanes[lane].host)
        conduit_send(&fleet->lanes[lane].host->conduit, kind, lane, body);
}

/* What a task said of its failure counts for more than how its process ended. */
static bool take_from_task(struct fleet *fleet, struct fleet_host *host, struct message *message)
{
    while (take(host, message)) {
        struct lane *lane = &fleet->lanes[message->lane];
        if (lane->host != host)
            continue;
        if ((message->kind == SAY_FAILED || message->kind == SAY_ENDED) && !lane->failure.code)
            get_error(&message->body, &lane->failure);
        lane->host = message->kind == SAY_ENDED ? NULL : host;
        if (message->kind != SAY_FAILED)
            return true;
    }
    return false;
}

static bool take_any(struct fleet *fleet, struct message *message)
{
    EACH_HOST (host, fleet)
        if (take_from_task(fleet, host, message))
            return true;
    for (size_t i = 0; i < fleet->lanes_used; i++) {
        struct lane *lane = &fleet->lanes[i];
        if (lane->host && lane->host->conduit.failure.code) {
            fail_lost(lane->host, &lane->failure);
            lane->host = NULL;
            *message = (struct message){.kind = SAY_ENDED, .lane = i};
            return true;
        }
    }
    return false;
}

int fleet_await(struct fleet *fleet, struct message *message, st_time deadline, struct error *error)
{
    while (!take_any(fleet, message)) {
        if (fail_if_interrupted(error))
            return ST_EINTR;
        if (clock_now() >= deadline)
            return FAIL(error, ST_ETIMEDOUT, "the hosts did not answer in time");
        turn(fleet, deadline);
    }
    return ST_OK;
}

void fleet_stop(struct fleet *fleet)
{
    struct message unused;
    EACH_HOST (host, fleet)
        conduit_send(&host->conduit, STOP_TASKS, 0, NULL);
    for (size_t lane = 0; lane < fleet->lanes_used; lane++)
        while (fleet->lanes[lane].host && !interruption_signal())
            if (!take_any(fleet, &unused))
                turn(fleet, NEVER);
}
