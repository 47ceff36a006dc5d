/* The coordinator of a local run, over TCP on loopback or over unix sockets. */
#include <dirent.h>
#include <math.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/clock.h"
#include "tools/stbench/local.h"
#include "tools/stbench/process.h"

/* From the order to start until time 0, for every node to have heard it. */
#define LEAD_TIME (50 * MILLISECOND)

/* For a node that has yet to get in, once the duration is over. */
#define PATIENCE (60 * SECOND)

enum { CONTACTS = 8 };

static int lay_out(struct local_run *local, const char *address)
{
    const struct model *model = local->recorder->model;
    size_t array = divide_up(model->elements, 2) * sizeof(double); /* of floats; one of doubles is two */
    size_t head = sizeof *local->board + local->recorder->run->network.nodes * sizeof(struct post);
    local->shared_size = head + local->recorder->run->network.nodes * 4 * array;
    local->board = shared_new(local->shared_size);
    local->children = calloc(local->recorder->run->network.nodes, sizeof *local->children);
    if (!local->board || !local->children)
        return FAIL_NO_MEMORY(local->error);
    text_format(local->board->address, KEY_TEXT, "%s", address);
    local->board->nodes = local->recorder->run->network.nodes;
    for (size_t node = 0; node < local->recorder->run->network.nodes; node++) {
        struct post *post = &local->board->posts[node];
        char *arrays = (char *)local->board + head + node * 4 * array;
        post->values = (void *)arrays;
        post->last_step = workload_at(local->recorder->run->type)->loss ? (void *)(arrays + array) : NULL;
        post->added = node < model->workers ? (void *)(arrays + 2 * array) : NULL;
    }
    return ST_OK;
}

static int await_node(struct local_run *local, size_t node)
{
    struct post *post = &local->board->posts[node];
    for (;;) {
        struct timespec soon;
        clock_gettime(CLOCK_REALTIME, &soon);
        soon.tv_sec++;
        if (sem_timedwait(&post->obeyed, &soon) == 0)
            break;
        if (process_ended(local->children[node], local->error)) {
            local->children[node] = 0;
            return FAIL_IN(local->error, "node %zu", node);
        }
    }
    if (post->failure.code == ST_OK)
        return ST_OK;
    *local->error = post->failure;
    return FAIL_IN(local->error, "node %zu", node);
}

bool local_obeys(const struct local_run *local, size_t node)
{
    return local->board->posts[node].presence == PRESENT && local->board->posts[node].wakes_at == 0;
}

static void post_order(struct post *post, enum order order)
{
    post->order = order;
    sem_post(&post->ordered);
}

int local_order(struct local_run *local, size_t node, enum order order)
{
    post_order(&local->board->posts[node], order);
    return await_node(local, node);
}

static int admit_joiners(struct local_run *local)
{
    for (size_t node = 0; node < local->board->nodes; node++) {
        struct post *post = &local->board->posts[node];
        int ready = 0;
        if (post->presence != JOINING || post->wakes_at > 0 || sem_getvalue(&post->obeyed, &ready) != 0 ||
            !ready)
            continue;
        post->presence = PRESENT;
        if (await_node(local, node))
            return error_code(local->error);
    }
    return ST_OK;
}

static int order_all(struct local_run *local, enum order order)
{
    for (size_t node = 0; node < local->board->nodes; node++)
        if (local_obeys(local, node))
            post_order(&local->board->posts[node], order);
    for (size_t node = 0; node < local->board->nodes; node++)
        if (local_obeys(local, node) && await_node(local, node))
            return error_code(local->error);
    return ST_OK;
}

void local_record_news(struct local_run *local)
{
    struct board *board = local->board;
    for (size_t node = 0; node < board->nodes; node++) {
        for (struct post *post = &board->posts[node]; post->news_read < post->news_written;
             post->news_read++) {
            const struct local_news *news = &post->news[post->news_read % NEWS_SLOTS];
            recorder_news(local->recorder, news->t, node, news->kind, board_node_at(board, news->address));
        }
    }
}

/* Once the run is under way the first node may be gone, so a joiner is given those that are there. */
int local_start(struct local_run *local, size_t node)
{
    struct board *board = local->board;
    struct post *post = &board->posts[node];
    char contacts[4 * KEY_TEXT] = "";
    for (size_t other = 0, count = 0; other < board->nodes && count < CONTACTS; other++)
        if (board->posts[other].presence == PRESENT &&
            emulator_introduces(&local->emulator, node, other, board->origin ? 0 : count))
            text_append(contacts, sizeof contacts, "%s%s", count++ ? "," : "", board->posts[other].address);
    sem_init(&post->ordered, 1, 0);
    sem_init(&post->obeyed, 1, 0);
    pid_t child = process_fork(local->error);
    if (child < 0)
        return error_code(local->error);
    if (child == 0)
        local_node_run(board, node, contacts[0] ? contacts : board->address, local->recorder->run,
                       local->recorder->model);
    local->children[node] = child;
    post->presence = JOINING;
    return ST_OK;
}

/* One at a time, as in the simulator, so that both build the same tree. */
static int start_nodes(struct local_run *local)
{
    text_format(local->board->gate, KEY_TEXT, "%s", emulator_gate(&local->emulator));
    for (size_t i = 0; i < local->emulator.arrival_count; i++) {
        size_t node = local->emulator.arrivals[i];
        if (local_start(local, node) || await_node(local, node))
            return error_code(local->error);
        local->board->posts[node].presence = PRESENT;
        local_record_news(local);
    }
    return ST_OK;
}

static int settle(struct local_run *local)
{
    for (uint64_t moves = 0; !emulator_has_settled(&local->emulator, moves);) {
        clock_sleep_until(clock_now() + SETTLING_LOOK);
        if (order_all(local, ORDER_COUNT))
            return error_code(local->error);
        local_record_news(local);
        moves = 0;
        for (size_t node = 0; node < local->board->nodes; node++)
            moves += local->board->posts[node].counters.moves;
    }
    return ST_OK;
}

static bool steps_are_done(const struct local_run *local, st_time t)
{
    const struct model *model = local->recorder->model;
    for (const struct post *post = local->board->posts; post < local->board->posts + model->workers; post++)
        if (post->steps < model->steps &&
            (post->presence == PRESENT ||
             (post->presence != GONE && t < local->recorder->duration + PATIENCE)))
            return false;
    return true;
}

/* A paused node is as it was when it stopped. */
static void record_sample(struct local_run *local, st_time t, bool last)
{
    struct recorder *recorder = local->recorder;
    const struct model *model = recorder->model;
    memset(recorder->moved, 0, model->elements * sizeof *recorder->moved);
    for (size_t node = 0; node < model->workers; node++)
        for (size_t i = 0; i < model->elements; i++)
            recorder->moved[i] += local->board->posts[node].added[i];
    recorder_begin_sample(recorder, t, last);
    for (size_t node = 0; node < local->board->nodes; node++) {
        const struct post *post = &local->board->posts[node];
        if (post->last_step && post->steps == model->steps)
            recorder_last_step(recorder, node, post->last_step);
        if (post->presence == PRESENT)
            recorder_sample(recorder, node, post->values, &post->counters);
        else
            recorder_absent(recorder, post->bytes_sent);
    }
}

/* Time 0 needs no asking: only an impulse has been added by then, and a sample would hold up its delivery. */
static int record_start(struct local_run *local)
{
    struct recorder *recorder = local->recorder;
    struct model *model = recorder->model;
    float *first = model_is_impulse(model) ? local->board->posts[0].values : recorder->initial;
    if (model_is_impulse(model) &&
        workload_at(recorder->run->type)->step(model, 0, 0, NULL, first, local->error))
        return error_code(local->error);
    for (size_t i = 0; i < model->elements; i++)
        recorder->moved[i] = (double)first[i] - recorder->initial[i];
    recorder_begin_sample(recorder, 0, false);
    for (size_t node = 0; node < local->recorder->run->network.nodes; node++)
        if (local->board->posts[node].presence == PRESENT)
            recorder_sample(recorder, node, node == 0 ? first : recorder->initial, &(struct counters){0});
    return ST_OK;
}

/* Samples that the machine is too slow for are skipped, and each bears the time at which it was taken. */
static int play(struct local_run *local, _Atomic float *progress)
{
    const struct run *run = local->recorder->run;
    st_time duration = local->recorder->duration, origin = clock_now() + LEAD_TIME;
    local->board->origin = origin;
    emulator_set_origin(&local->emulator, origin);
    if (order_all(local, ORDER_START))
        return error_code(local->error);
    for (bool last = false; !last;) {
        st_time t = later(0, clock_now() - origin), next = (t / run->sample + 1) * run->sample;
        t = earlier(next, t < duration ? duration : t + 50 * MILLISECOND);
        if (local_play_faults(local, t))
            return error_code(local->error);
        clock_sleep_until(origin + t);
        t = clock_now() - origin;
        if (admit_joiners(local) || order_all(local, ORDER_SAMPLE))
            return error_code(local->error);
        local_record_news(local);
        last = t >= duration && (run->duration > 0 || steps_are_done(local, t));
        if (last || t >= next)
            record_sample(local, t, last);
        *progress = (float)fmin(0.99, (double)t / (double)duration);
    }
    return ST_OK;
}

static void note_target(struct local_run *local)
{
    const struct post *slowest = local->board->posts;
    for (const struct post *post = slowest; post < local->board->posts + local->recorder->run->network.nodes;
         post++)
        slowest = post->reached_at > slowest->reached_at ? post : slowest;
    bool reached = slowest->reached_at != NEVER;
    local->recorder->results.time_to_target = reached ? to_seconds(slowest->reached_at) : NAN;
    local->recorder->results.bytes_to_target = reached ? (double)slowest->reached_bytes : NAN;
}

static int run_at(const char *address, struct recorder *recorder, _Atomic float *progress,
                  struct error *error)
{
    struct local_run local = {.recorder = recorder, .error = error};
    recorder->defer_loss = true;
    bool failed = run_read_faults(recorder->run, &local.schedule, error) || lay_out(&local, address) ||
                  emulator_start(&local.emulator, recorder->run, address, error) || start_nodes(&local) ||
                  settle(&local) || record_start(&local) || play(&local, progress);
    for (size_t node = 0; local.children && node < recorder->run->network.nodes; node++)
        if (local.children[node] > 0)
            process_stop(local.children[node]);
    failed = emulator_stop(&local.emulator, error) || failed || recorder_finish(recorder, error);
    if (!failed && model_is_impulse(recorder->model) && recorder->run->target_error > 0 &&
        recorder->run->fault_count == 0)
        note_target(&local);
    shared_free(local.board, local.shared_size);
    schedule_free(&local.schedule);
    free(local.children);
    return failed ? error_code(error) : ST_OK;
}

/* A socket that is bound and does not listen keeps the port from everyone but the first node. */
static int run_over_tcp(struct recorder *recorder, _Atomic float *progress, struct error *error)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (holder < 0)
        return FAIL(error, ST_ENETWORK, "cannot open a socket: %s", strerror(errno));
    char address[32];
    bool held = setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                bind(holder, (struct sockaddr *)&place, sizeof place) == 0 &&
                getsockname(holder, (struct sockaddr *)&place, &(socklen_t){sizeof place}) == 0;
    text_format(address, sizeof address, "127.0.0.1:%d", ntohs(place.sin_port));
    int status = held ? run_at(address, recorder, progress, error)
                      : FAIL(error, ST_ENETWORK, "cannot find a free port: %s", strerror(errno));
    close(holder);
    return status;
}

static void remove_sockets(const char *path)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_type != DT_DIR)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}

/* Not under $TMPDIR, which may be longer than a socket's path can be. */
static int run_over_unix(struct recorder *recorder, _Atomic float *progress, struct error *error)
{
    char folder[] = "/tmp/stbench-XXXXXX", address[64];
    if (!mkdtemp(folder))
        return FAIL(error, ST_ENETWORK, "cannot make a folder for the sockets: %s", strerror(errno));
    text_format(address, sizeof address, "unix:%s/table", folder);
    int status = run_at(address, recorder, progress, error);
    remove_sockets(folder);
    return status;
}

const struct backend backend_tcp = {"tcp", true, run_over_tcp};
const struct backend backend_unix = {"unix", true, run_over_unix};
