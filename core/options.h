/* A member's options: the string given to st_create_or_fetch, and [engine] in a scenario. */
#ifndef CORE_OPTIONS_H
#define CORE_OPTIONS_H

#include "codecs/registry.h"

enum { MAX_RULES = 16, MAX_PLUGINS = 4, MAX_THREADS = 64, NAME_MAX_BYTES = 255 };
enum { MAX_SHARDS = ST_MAX_SHARDS, MAX_SERVERS = 64, USUAL_FANOUT = 3, LEAST_BITRATE_BPS = 1000 };
enum { SHARDS_BY_SIZE = 0, MOST_DEALT = 250 };
enum trust { TRUST_LOCAL, TRUST_NETWORK };
enum tree_rule { TREE_MEASURED, TREE_ARRIVAL };

/* `codec.PATTERN` or `priority.PATTERN`, for the tensors whose names match. Later rules win. */
struct rule {
    char pattern[NAME_MAX_BYTES + 1];
    struct codec_choice codec; /* without a name: not set */
    double priority;           /* 0: not set */
};

struct plugins {
    struct codec codecs[MAX_PLUGINS];
    size_t count;
    char paths[KEY_TEXT];
};

/* The options that may change while running. 0 means none. */
struct limits {
    double bitrate_bps, quality, max_owed;
};

struct device_choice {
    size_t kind; /* 0 is the processor */
    int index;   /* below 0: the calling thread's own, or else the first */
};

/* "cpu", "cuda" or "cuda:N". */
int device_choose(struct device_choice *choice, const char *text, struct error *error);
void device_print(const struct device_choice *choice, char out[KEY_TEXT]);

/* Plain data: it may be copied, and needs no freeing. */
struct options {
    struct codec_choice codec;
    struct limits limits;
    struct plugins plugins;
    size_t isa, threads, tree, expect, trust;
    size_t fanout; /* 0: not set; see options_fanout */
    st_time join_timeout, peer_timeout;
    bool relay, overshoot;
    const bool *exact; /* for each tensor, whether it must not be quantised; or NULL. No key sets it */
    bool trains;       /* the member is a trainer; no key sets it */
    char key_file[KEY_TEXT];
    char transport[KEY_TEXT], listen[KEY_TEXT], advertise[KEY_TEXT];
    char restore[KEY_TEXT], spill[KEY_TEXT], record[KEY_TEXT];
    size_t record_limit;
    size_t shards;       /* 0: not set; see options_shards */
    size_t shards_found; /* those of the table that it has met; no key sets it */
    size_t nodes;        /* that stbench is to start; no key sets it */
    char servers[KEY_TEXT];
    bool serves; /* it is one of `servers`, and holds only that one's shards; no key sets these two */
    size_t server;
    struct device_choice device;
    size_t device_reserve;
    size_t device_batch; /* for benchmarks: pieces in a launch, if not a frame's */
    bool device_timed;   /* for benchmarks */
    struct rule rules[MAX_RULES];
    size_t rule_count;
};

extern const struct key option_keys[];

void options_init(struct options *options);

/* The key behind a name, rules included; NULL if there is none. */
const struct key *options_key(const char *name);

int options_set(struct options *options, const char *name, const char *value, struct error *error);

/* "key=value key=value"; a value with spaces goes in double quotes. */
int options_parse(struct options *options, const char *text, struct error *error);
int limits_parse(struct limits *limits, const char *text, struct error *error);

typedef int option_handler(void *target, const char *name, const char *value, struct error *error);
int options_each(const char *text, option_handler *handle, void *target, struct error *error);

/* What no single key can tell: whether they agree with one another. */
int limits_check(const struct limits *limits, struct error *error);

size_t options_fanout(const struct options *options);

/* Whether they say how the trees are to be shaped, which leaves nothing to deal. */
static inline bool options_set_shape(const struct options *options)
{
    return options->fanout > 0 || options->tree == TREE_ARRIVAL;
}

/* One that has only found its table to have shards is dealt its places like the others. */
static inline bool options_give_seats(const struct options *options)
{
    return options->shards > 0 && options_set_shape(options);
}

/* Whether the user has asked for shards, and so is shown them one by one. */
static inline bool options_name_shards(const struct options *options)
{
    return options->shards > 0 || options->servers[0];
}

/* How many addresses `servers` lists, one of them, and how many shards the table has, or SHARDS_BY_SIZE. */
size_t options_servers(const struct options *options);
const char *options_server(const struct options *options, size_t index, char out[KEY_TEXT]);
size_t options_shards(const struct options *options);
int options_check_servers(const struct options *options, struct error *error);

/* The plug-ins that this member has loaded, those it sends with first; NULL past the end. */
const struct codec *options_plugin(const struct options *options, size_t index, bool *sends);

#endif
