#include "core/options.h"

#include "codecs/plugin.h"

static int parse_plugins(const struct key *key, const char *text, void *field, struct error *error)
{
    struct plugins *plugins = field;
    char copy[KEY_TEXT];
    if (key_text.parse(key, text, copy, error))
        return error_code(error);
    memcpy(plugins->paths, copy, sizeof copy);
    plugins->count = 0;
    for (char *rest = copy; rest; plugins->count++) {
        if (plugins->count == MAX_PLUGINS)
            return FAIL(error, ST_EINVAL, "there are more than %d", MAX_PLUGINS);
        if (plugin_load(&plugins->codecs[plugins->count], text_field(&rest, ','), error))
            return error_code(error);
    }
    return ST_OK;
}

static void print_plugins(const struct key *key, const void *field, char out[KEY_TEXT])
{
    key_text.print(key, ((const struct plugins *)field)->paths, out);
}

static const struct key_type key_plugins = {
    .parse = parse_plugins, .print = print_plugins, .free_text = true};

static int parse_device(const struct key *key, const char *text, void *field, struct error *error)
{
    (void)key;
    return device_choose(field, text, error);
}

static void print_device(const struct key *key, const void *field, char out[KEY_TEXT])
{
    (void)key;
    device_print(field, out);
}

static const struct key_type key_device = {.parse = parse_device, .print = print_device};

/* Choice 0 is "best", and choice i is kernels_at(i - 1). */
static const char *isa_names(const void *context, size_t index)
{
    return index == 0 ? "best" : kernel_names(context, index - 1);
}

static const char *const trust_names[] = {"local", "network", NULL};
static const char *const tree_names[] = {"measured", "arrival", NULL};

#define AT(member) offsetof(struct options, member)

const struct key option_keys[] = {
    {"codec", &key_codec, AT(codec), "auto", .help = "how this member compresses what it sends"},
    {"bitrate", &key_rate, AT(limits.bitrate_bps), "0", "the most that this member sends; 0 for no limit",
     .max = 1e13},
    {"quality", &key_number, AT(limits.quality), "0",
     "stay silent while under this share of a tensor's RMS is owed", .max = 1e6},
    {"max_owed", &key_number, AT(limits.max_owed), "0",
     "an add waits while more than this share is owed; 0 never waits", .max = 1e6},
    {"fanout", &key_count, AT(fanout), NULL,
     "children at most, unless one has nowhere else to go; unset, 3 where members are not dealt their places",
     .min = 1, .max = 4096},
    {"tree", &key_choice, AT(tree), "measured",
     "whether this member moves to better parents, or stays where it arrived", .choices = names_in_array,
     .choice_context = tree_names},
    {"shards", &key_count, AT(shards), NULL,
     "trees over which the table's blocks are dealt; unset, as the table has, or one for each server, or up "
     "to "
     "32 by its size",
     .min = 1, .max = MAX_SHARDS},
    {"servers", &key_text, AT(servers), NULL,
     .help = "the members that hold a share of the shards each; in a scenario, how many of the first nodes"},
    {"relay", &key_switch, AT(relay), "no", .help = "this member does not count as a trainer"},
    {"threads", &key_count, AT(threads), "1", "threads that encode and decode", .min = 1, .max = MAX_THREADS},
    {"isa", &key_choice, AT(isa), "best", "the instruction set of the kernels", .choices = isa_names},
    {"device", &key_device, AT(device), "cpu", .help = "where the arrays live: cpu, cuda or cuda:N"},
    {"device_reserve", &key_bytes, AT(device_reserve), "512M", "bytes of a GPU's memory to leave free",
     .max = 0x1p50},
    {"plugins", &key_plugins, AT(plugins), NULL, .help = "plug-ins to load for decoding what others send"},
    {"transport", &key_path, AT(transport), NULL, .help = "a plug-in that carries addresses of its own kind"},
    {"restore", &key_path, AT(restore), NULL, .help = "a checkpoint to take the initial values from"},
    {"spill", &key_path, AT(spill), NULL, .help = "a folder in which to keep the arrays, as mapped files"},
    {"record", &key_path, AT(record), NULL,
     .help = "a file in which to save this member's adds, for stbench to replay"},
    {"record_limit", &key_bytes, AT(record_limit), "1G", "the size at which recording stops", .min = 1,
     .max = 0x1p50},
    {"listen", &key_text, AT(listen), NULL, .help = "where to accept members, or none"},
    {"advertise", &key_text, AT(advertise), NULL,
     .help = "the address that others dial to reach this member"},
    {"expect", &key_count, AT(expect), "1", "return only once this many members are present", .min = 1,
     .max = 1e9},
    {"join_timeout", &key_time, AT(join_timeout), "30s", "how long to try to join", .min = 1e-3, .max = 1e7},
    {"measure_overshoot", &key_switch, AT(overshoot), "no",
     .help = "for the links' figures, which slows the encoder"},
    {"peer_timeout", &key_time, AT(peer_timeout), "3s",
     "how long a neighbour may be silent before the tree heals round it", .min = 2, .max = 1e6},
    {"key_file", &key_path, AT(key_file), NULL,
     .help = "the shared secret, with which links are encrypted and authenticated"},
    {"trust", &key_choice, AT(trust), "local",
     "without a key, local admits only this user on this machine, and network anyone",
     .choices = names_in_array, .choice_context = trust_names},
    {0},
};

static const struct key rule_keys[] = {
    {"codec", &key_codec, offsetof(struct rule, codec), NULL, .help = "the codec of the tensors that match"},
    {"priority", &key_number, offsetof(struct rule, priority), NULL, "the weight of their relative error",
     .min = 1e-6, .max = 1e6},
    {0},
};

void options_init(struct options *options)
{
    struct error unused;
    memset(options, 0, sizeof *options);
    keys_set_defaults(option_keys, options, &unused);
}

const struct key *options_key(const char *name)
{
    char family[32];
    size_t length = strcspn(name, ".");
    if (!name[length])
        return keys_find(option_keys, name);
    text_format(family, sizeof family, "%.*s", (int)min_size(length, sizeof family), name);
    return keys_find(rule_keys, family);
}

static int add_rule(struct options *options, const struct key *key, const char *pattern, const char *value,
                    struct error *error)
{
    if (options->rule_count == MAX_RULES)
        return FAIL(error, ST_EINVAL, "there are more than %d rules for single tensors", MAX_RULES);
    struct rule *rule = &options->rules[options->rule_count];
    *rule = (struct rule){0};
    if (!text_format(rule->pattern, sizeof rule->pattern, "%s", pattern))
        return FAIL(error, ST_EINVAL, "a tensor's name has at most %d bytes", NAME_MAX_BYTES);
    if (key_parse(key, value, rule, error))
        return error_code(error);
    options->rule_count++;
    return ST_OK;
}

int options_set(struct options *options, const char *name, const char *value, struct error *error)
{
    const struct key *key = options_key(name);
    if (!key && text_same(name, "priority"))
        return FAIL(error, ST_EINVAL, "priority needs a tensor's name, as in priority.bias=10");
    if (!key)
        return text_choose(name, names_of_keys, option_keys, "option", "", error);
    const char *dot = strchr(name, '.');
    return dot ? add_rule(options, key, dot + 1, value, error) : key_parse(key, value, options, error);
}

/* Moves the next word out of *text. Double quotes keep spaces in it, and are dropped. */
static int take_word(const char **text, char *word, size_t size, struct error *error)
{
    bool quoted = false;
    size_t length = 0;
    for (; **text && (quoted || !text_is_space(**text)); ++*text) {
        if (length + 1 == size)
            return FAIL(error, ST_EINVAL, "an option is longer than %zu bytes", size - 1);
        if (**text == '"')
            quoted = !quoted;
        else
            word[length++] = **text;
    }
    word[length] = '\0';
    return quoted ? FAIL(error, ST_EINVAL, "the quote in \"%.200s\" is never closed", word) : ST_OK;
}

int options_each(const char *text, option_handler *handle, void *target, struct error *error)
{
    while (text && *text) {
        char word[2 * KEY_TEXT], *value = word;
        if (text_is_space(*text)) {
            text++;
            continue;
        }
        if (take_word(&text, word, sizeof word, error))
            return error_code(error);
        const char *name = text_field(&value, '=');
        if (!value)
            return FAIL(error, ST_EINVAL, "\"%.200s\" is not key=value; spaces go only between options",
                        name);
        if (handle(target, name, value, error))
            return error_code(error);
    }
    return ST_OK;
}

static int set_option(void *options, const char *name, const char *value, struct error *error)
{
    return options_set(options, name, value, error);
}

int options_parse(struct options *options, const char *text, struct error *error)
{
    return options_each(text, set_option, options, error);
}

static int set_limit(void *limits, const char *name, const char *value, struct error *error)
{
    const struct key *key = options_key(name);
    if (!key)
        return text_choose(name, names_of_keys, option_keys, "option", "", error);
    if (strchr(name, '.') || key->offset < AT(limits) || key->offset >= AT(limits) + sizeof(struct limits))
        return FAIL(error, ST_EINVAL, "%s cannot change while running; bitrate, quality and max_owed can",
                    name);
    struct key limit = *key;
    limit.offset -= AT(limits);
    return key_parse(&limit, value, limits, error);
}

int limits_parse(struct limits *limits, const char *text, struct error *error)
{
    return options_each(text, set_limit, limits, error) ? error_code(error) : limits_check(limits, error);
}

int limits_check(const struct limits *limits, struct error *error)
{
    if (limits->max_owed > 0 && limits->max_owed < limits->quality)
        return FAIL(error, ST_EINVAL, "max_owed is under quality, so an add could wait for ever");
    if (limits->bitrate_bps > 0 && limits->bitrate_bps < LEAST_BITRATE_BPS)
        return FAIL(error, ST_EINVAL, "a bitrate under 1kbit/s leaves no room beside the heartbeats");
    return ST_OK;
}

size_t options_servers(const struct options *options)
{
    size_t count = options->servers[0] != 0;
    for (const char *c = options->servers; *c; c++)
        count += *c == ',';
    return count;
}

const char *options_server(const struct options *options, size_t index, char out[KEY_TEXT])
{
    char *rest = memcpy(out, options->servers, KEY_TEXT);
    while (index-- > 0)
        text_field(&rest, ',');
    return text_field(&rest, ',');
}

size_t options_fanout(const struct options *options)
{
    return options->fanout ? options->fanout : USUAL_FANOUT;
}

/* Cutting a tensor would change what a codec does that takes in many chunks at once. */
static bool wants_one_tree(const struct options *options)
{
    for (size_t i = 0; i <= options->rule_count; i++) {
        const struct codec *codec = i == 0 ? &options->codec.codec : &options->rules[i - 1].codec.codec;
        if (codec->whole_table || codec_span(codec) > 1)
            return true;
    }
    return options_set_shape(options) || max_size(options->expect, options->nodes) > MOST_DEALT;
}

size_t options_shards(const struct options *options)
{
    size_t shards =
        options->shards ? options->shards : max_size(options->shards_found, options_servers(options));
    return shards ? shards : wants_one_tree(options) ? 1 : SHARDS_BY_SIZE;
}

int options_check_servers(const struct options *options, struct error *error)
{
    size_t servers = options_servers(options);
    if (servers > MAX_SERVERS)
        return FAIL(error, ST_EINVAL, "there are more than %d servers", MAX_SERVERS);
    if (options->shards > 0 && options->shards < servers)
        return FAIL(error, ST_EINVAL, "shards=%zu leaves some of the %zu servers with nothing to hold",
                    options->shards, servers);
    for (size_t i = 0; i < servers; i++) {
        char rooms[2][KEY_TEXT];
        const char *address = options_server(options, i, rooms[0]);
        if (!address[0])
            return FAIL(error, ST_EINVAL, "servers: one of the addresses is empty");
        for (size_t other = 0; other < i; other++)
            if (strcmp(address, options_server(options, other, rooms[1])) == 0)
                return FAIL(error, ST_EINVAL, "servers: %.200s is listed twice", address);
    }
    return ST_OK;
}

const struct codec *options_plugin(const struct options *options, size_t index, bool *sends)
{
    *sends = true;
    for (size_t i = 0; i <= options->rule_count; i++) {
        const struct codec *codec = i == 0 ? &options->codec.codec : &options->rules[i - 1].codec.codec;
        if (codec_is_plugin(codec) && index-- == 0)
            return codec;
    }
    *sends = false;
    return index < options->plugins.count ? &options->plugins.codecs[index] : NULL;
}
