#include "tools/stbench/fleet/depot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/stbench/files.h"
#include "tools/stbench/fleet/parcel.h"

int depot_init(struct depot *depot, bool takes_files, struct error *error)
{
    *depot = (struct depot){.scenario = calloc(1, sizeof *depot->scenario)};
    return depot->scenario ? make_temporary_folder(depot->folder, takes_files, error) : FAIL_NO_MEMORY(error);
}

void depot_clear(struct depot *depot)
{
    if (depot->folder[0])
        remove_folder(depot->folder);
}

void depot_free(struct depot *depot)
{
    if (depot->scenario)
        scenario_free(depot->scenario);
    free(depot->scenario);
    buffer_free(&depot->needed);
}

/* Where a name in the latest parcel belongs. Its folder is made. */
static int get_path(struct depot *depot, struct reader *body, char path[PATH_MAX], struct error *error)
{
    char name[PATH_MAX];
    get_text(body, name, sizeof name);
    if (!text_format(path, PATH_MAX, "%s/%zu/%s", depot->folder, depot->needed.size - 1, name) ||
        strstr(path + strlen(depot->folder), "/../"))
        return FAIL(error, ST_EINVAL, "cannot keep a file as %.800s", name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    int status = make_folders(path, error);
    *slash = '/';
    return status;
}

static int append(const char *path, struct reader bytes, struct error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0700);
    ssize_t written = file;
    while (written >= 0 && bytes.left > 0 && (written = write(file, bytes.at, bytes.left)) >= 0)
        get_bytes(&bytes, (size_t)written);
    int reason = errno;
    if (file >= 0)
        close(file);
    return written >= 0 ? ST_OK : FAIL(error, ST_EIO, "cannot write %.800s: %s", path, strerror(reason));
}

static int take_file(struct depot *depot, struct reader body, struct error *error)
{
    char path[PATH_MAX];
    return get_path(depot, &body, path, error) ? error_code(error) : append(path, body, error);
}

static int take_link(struct depot *depot, struct reader body, struct error *error)
{
    char path[PATH_MAX], earlier_path[PATH_MAX];
    if (get_path(depot, &body, path, error) || get_path(depot, &body, earlier_path, error))
        return error_code(error);
    return symlink(earlier_path, path) == 0
               ? ST_OK
               : FAIL(error, ST_EIO, "cannot make %.800s: %s", path, strerror(errno));
}

static int take_key(struct depot *depot, struct reader body, struct error *error)
{
    text_format(depot->key_file, sizeof depot->key_file, "%s/key", depot->folder);
    return append(depot->key_file, body, error);
}

/* On a shared disk the files are here already. */
static void answer_need(struct depot *depot, struct reader body, struct conduit *answers)
{
    char path[KEY_TEXT];
    get_text(&body, path, sizeof path);
    uint64_t stamp = 0;
    struct error unused;
    uint8_t needed = parcel_stamp(path, &stamp, &unused) != ST_OK || stamp != get_u64(&body);
    put_bytes(&depot->needed, &needed, 1);
    conduit_send(answers, SAY_NEED, 0, &(struct buffer){&needed, .size = 1});
}

static char *get_string(struct reader *body)
{
    struct reader text = get_part(body);
    char *copy = strndup(text.left ? (const char *)text.at : "", text.left);
    body->failed |= !copy;
    return copy;
}

/* A value, its parcel from 1 or else 0, and how much of its path the parcel's folder stands for. */
static char *get_value(const struct depot *depot, struct reader *body)
{
    char *value = get_string(body), *moved = NULL;
    size_t parcel = get_varint(body, depot->needed.size), base = get_varint(body, value ? strlen(value) : 0);
    if (!value || parcel == 0 || !depot->needed.data[parcel - 1])
        return value;
    body->failed |= asprintf(&moved, "%s/%zu/%s", depot->folder, parcel - 1, value + base) < 0;
    free(value);
    return body->failed ? NULL : moved;
}

static void get_entry(const struct depot *depot, struct reader *body, struct entry *entry)
{
    entry->section = (enum section)get_varint(body, SECTIONS - 1);
    get_text(body, entry->heading, sizeof entry->heading);
    get_text(body, entry->name, sizeof entry->name);
    entry->where = get_string(body);
    entry->at = (st_time)get_u64(body);
    size_t count = get_varint(body, MAX_COMBINATIONS);
    entry->values = calloc(count + 1, sizeof *entry->values);
    body->failed |= !entry->values;
    for (; entry->values && entry->count < count; entry->count++)
        entry->values[entry->count] = get_value(depot, body);
}

/* A workload's plug-in has to be loaded before anything can name it. */
static int load_workloads(const struct scenario *scenario, struct error *error)
{
    const struct entry *type = scenario_find(scenario, SECTION_WORKLOAD, "type");
    struct run_key key = run_key_named(SECTION_WORKLOAD, workload_at(0), "type");
    char unused[KEY_TEXT];
    for (size_t i = 0; type && i < type->count; i++)
        if (run_key_canonical(key, type->values[i], unused, error))
            return error_code(error);
    return ST_OK;
}

static int take_scenario(struct depot *depot, struct reader body, struct error *error)
{
    struct scenario *scenario = depot->scenario;
    scenario_free(scenario);
    get_text(&body, depot->scenario_path, sizeof depot->scenario_path);
    *scenario = (struct scenario){.path = depot->scenario_path};
    while (body.left > 0 && !body.failed && scenario->entry_count < MAX_ENTRIES)
        get_entry(depot, &body, &scenario->entries[scenario->entry_count++]);
    return reader_done(&body) ? load_workloads(scenario, error)
                              : FAIL(error, ST_EPROTOCOL, "the scenario has not arrived whole");
}

int depot_take(struct depot *depot, const struct message *message, struct conduit *answers,
               struct error *error)
{
    static int (*const takers[FIRST_TASK_KIND])(struct depot *, struct reader,
                                                struct error *) = {[TAKE_FILE] = take_file,
                                                                   [TAKE_LINK] = take_link,
                                                                   [TAKE_SCENARIO] = take_scenario,
                                                                   [TAKE_KEY] = take_key};
    if (message->kind == ASK_NEED)
        answer_need(depot, message->body, answers);
    return message->kind < FIRST_TASK_KIND && takers[message->kind]
               ? takers[message->kind](depot, message->body, error)
               : ST_OK;
}
