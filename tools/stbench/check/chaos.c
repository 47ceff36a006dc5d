#include <stdarg.h>
#include <stdlib.h>

#include "tools/stbench/check/chaos_state.h"

enum { MOST_EVENTS = 3000000 };

/* Members do not go ahead without those that are missing until these have been silent for longer. */
#define BRIEF_OUTAGE (8 * SECOND)

void chaos_say(const struct chaos *chaos, const char *format, ...)
{
    if (!chaos->diary)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(chaos->diary, "%9.3f  ", chaos->sim ? to_seconds(sim_now(chaos->sim)) : 0);
    vfprintf(chaos->diary, format, arguments);
    fputc('\n', chaos->diary);
    va_end(arguments);
}

/* The ledger's tensor is small and comes first, so it lies in the first shard, whose tree the news are of. */
static const float *counts_of(const struct chaos *chaos, size_t node)
{
    return chaos_forest(chaos, node)->shards[0].table.value;
}

static bool is_member(const struct chaos *chaos, size_t node)
{
    return chaos_is_running(chaos, node) && chaos->ledger.counts[chaos->node[node].life];
}

static bool is_in_rival(const struct chaos *chaos, size_t node)
{
    EACH_SHARD (shard, chaos_forest(chaos, node))
        if (node_is_member(shard->node) && node_table_id(shard->node) != chaos->table)
            return true;
    return false;
}

bool chaos_has_rivals(const struct chaos *chaos)
{
    for (size_t node = 0; node < chaos->nodes; node++)
        if (chaos_is_running(chaos, node) && is_in_rival(chaos, node))
            return true;
    return false;
}

bool chaos_is_whole(const struct chaos *chaos)
{
    size_t members = 0;
    for (size_t node = 0; node < chaos->nodes; node++)
        members += is_member(chaos, node);
    for (size_t node = 0; node < chaos->nodes; node++)
        if (is_member(chaos, node) && forest_counters(chaos_forest(chaos, node)).members != members)
            return false;
    return true;
}

static size_t top_of(const struct ledger *ledger, size_t life)
{
    for (size_t hops = 0;
         hops < LEDGER_LIVES && ledger->parents[life] != NO_LIFE && ledger->counts[ledger->parents[life]];
         hops++)
        life = ledger->parents[life];
    return life;
}

static void note_who_has_met(struct chaos *chaos)
{
    uint32_t trees[LEDGER_LIVES] = {0};
    for (size_t life = 0; life < chaos->lives; life++)
        trees[top_of(&chaos->ledger, life)] |= chaos->ledger.counts[life] ? 1U << life : 0;
    for (size_t life = 0; life < chaos->lives; life++)
        chaos->companions[life] |= chaos->ledger.counts[life] ? trees[top_of(&chaos->ledger, life)] : 0;
}

/* No member can wait for a table that lives on only in those that it has never been in a tree with. */
static bool is_survived_by_strangers(const struct chaos *chaos, size_t life)
{
    uint32_t staying = 0;
    for (size_t node = 0; node < chaos->nodes; node++)
        if (is_member(chaos, node) && chaos->node[node].life != life && !chaos->sim->members[node].closing)
            staying |= 1U << chaos->node[node].life;
    return staying && !(staying & chaos->companions[life]);
}

static bool has_gone(const struct chaos *chaos, size_t node)
{
    const struct sim_member *member = &chaos->sim->members[node];
    return chaos->node[node].life != NO_LIFE && (!member->node || member->departure > LEAVING);
}

/* Takes note of members that have gone. One whose close has failed is as good as crashed. One that has gone
 * without a hand-over, and says that nothing is lost, is held to that unless there are crashes anyway. */
static void take_stock(struct chaos *chaos)
{
    note_who_has_met(chaos);
    bool was_member[MOST_NODES] = {0};
    for (size_t node = 0; node < chaos->nodes; node++) {
        if (has_gone(chaos, node)) { /* its replica may be freed, so the ledger must not read it below */
            was_member[node] = is_member(chaos, node);
            chaos->ledger.counts[chaos->node[node].life] = NULL;
        }
    }
    for (size_t node = 0; node < chaos->nodes; node++) {
        if (!has_gone(chaos, node))
            continue;
        const struct sim_member *member = &chaos->sim->members[node];
        size_t life = chaos->node[node].life;
        chaos->node[node].life = NO_LIFE;
        chaos_say(chaos, "    %zu has left%s", node,
                  member->departure == LEFT         ? ""
                  : member->departure == LEFT_ALONE ? " without a hand-over"
                                                    : ", and its close has failed");
        chaos->has_unsure_dead |= member->departure != LEFT;
        if (member->departure == LEFT_OWING || (was_member[node] && member->departure == LEFT_ALONE &&
                                                (chaos->may_crash || is_survived_by_strangers(chaos, life))))
            ledger_crash(&chaos->ledger, life);
    }
}

static void on_news(void *context, size_t node, enum news_kind kind, size_t peer)
{
    static const char *const words[] = {[NEWS_PARENT] = "adopts",
                                        [NEWS_RESUMED] = "resumes with",
                                        [NEWS_LOST_PARENT] = "loses its parent",
                                        [NEWS_HEIR] = "succeeds"};
    struct chaos *chaos = context;
    take_stock(chaos);
    size_t life = chaos->node[node].life;
    const struct error *failure = &chaos->sim->members[node].failure;
    if (failure->code == ST_EPROTOCOL && !chaos->broken) {
        chaos->broken = true;
        error_set(chaos->error, ST_ERANGE, "node %zu: %.900s", node, failure->text);
    }
    if (kind >= COUNT_OF(words) || life == NO_LIFE)
        return;
    chaos_say(chaos, "    %zu %s %zu", node, words[kind], peer);
    chaos->ledger.counts[life] = counts_of(chaos, node);
    chaos->node[node].was_rival |= is_in_rival(chaos, node);
    chaos->verdict->attachments += kind != NEWS_LOST_PARENT;
    if (kind == NEWS_HEIR)
        ledger_succeed(&chaos->ledger, life, chaos->node[peer].last_life);
    else
        ledger_attach(&chaos->ledger, life, kind == NEWS_LOST_PARENT ? NO_LIFE : chaos->node[peer].last_life);
    if (ledger_is_in_cycle(&chaos->ledger, life))
        chaos->broken = FAIL(chaos->error, ST_ERANGE, "node %zu has become its own ancestor", node);
}

/* What the programs do when the engine lets them */

int chaos_found(struct chaos *chaos, size_t node)
{
    chaos_say(chaos, "    %zu founds a table", node);
    if (chaos->node[node].has_met)
        return FAIL(chaos->error, ST_ERANGE, "node %zu has seen the table, and yet founds one of its own",
                    node);
    if (forest_found(chaos_forest(chaos, node), 1 + sim_now(chaos->sim), chaos->error))
        return error_code(chaos->error);
    chaos->node[node].may_found = false;
    chaos->node[node].was_rival = true;
    chaos->ledger.counts[chaos->node[node].life] = counts_of(chaos, node);
    chaos->verdict->rivals++;
    sim_poll(chaos->sim, node);
    return ST_OK;
}

static int found_if_due(struct chaos *chaos, size_t node)
{
    struct join_status status = forest_join_status(chaos_forest(chaos, node));
    chaos->node[node].has_met |= status.met;
    chaos->node[node].may_found = !forest_is_member(chaos_forest(chaos, node));
    return chaos->node[node].may_found && join_may_found(&status) ? chaos_found(chaos, node) : ST_OK;
}

static void halve_in_turn(struct chaos *chaos, size_t node)
{
    struct forest *forest = chaos_forest(chaos, node);
    if (!forest_has_turn(forest))
        return;
    chaos_say(chaos, "    %zu halves", node);
    forest_change(forest, forest_whole(forest, PRODUCT),
                  &(struct change){CHANGE_APPLY, ST_MULTIPLY, .scalar = 0.5F});
    forest_collect(forest, PRODUCT);
    forest_end_turn(forest);
    chaos->node[node].wants_turn = false;
    chaos->product /= 2;
    chaos->product_is_excused |=
        chaos_has_rivals(chaos) ||
        (!chaos_is_whole(chaos) && sim_now(chaos->sim) > chaos->whole_at + BRIEF_OUTAGE);
    sim_poll(chaos->sim, node);
}

static int run_programs(struct chaos *chaos)
{
    for (size_t node = 0; node < chaos->nodes; node++) {
        const struct sim_member *member = &chaos->sim->members[node];
        if (!member->node || member->paused || member->closing)
            continue;
        if (chaos->node[node].wants_turn)
            halve_in_turn(chaos, node);
        if (chaos->node[node].may_found && found_if_due(chaos, node))
            return error_code(chaos->error);
    }
    return ST_OK;
}

int chaos_run_for(struct chaos *chaos, double seconds)
{
    st_time until = sim_now(chaos->sim) + from_seconds(seconds);
    if (chaos_is_whole(chaos))
        chaos->whole_at = sim_now(chaos->sim);
    while (!chaos->broken && network_step(&chaos->sim->network, until)) {
        if (++chaos->events > MOST_EVENTS)
            return FAIL(chaos->error, ST_ERANGE, "the members are caught in a storm of messages");
        if (run_programs(chaos))
            return error_code(chaos->error);
    }
    int status = chaos->broken ? ST_ERANGE : sim_run_until(chaos->sim, until, chaos->error);
    take_stock(chaos);
    return status || chaos->broken ? error_code(chaos->error) : ST_OK;
}

/* Setting up */

/* Each node can dial some earlier one. Other pairs can connect one way, both ways or not at all. */
static int draw_network(struct chaos *chaos, uint64_t seed)
{
    double density = (double[]){1, 1, 0.5, 0.15}[chaos_draw(chaos, 4)];
    double latency_s = chaos_draw_between(chaos, 2e-4, 0.08);
    bool is_slow = chaos->sizes[NOISE] == MOST_NOISE; /* so that a catch-up or a flush takes seconds */
    struct network_settings settings = {.nodes = chaos->nodes,
                                        .bandwidth_bps = chaos_draw_between(chaos, 2e5, is_slow ? 1e6 : 2e7)};
    if (sim_create(&chaos->sim, &settings, seed, (struct sim_observer){chaos, .news = on_news}, chaos->error))
        return error_code(chaos->error);
    chaos_say(chaos, "%zu nodes at %.3g Mbit/s; about %.3g ms apart; %.0f%% of pairs can connect",
              chaos->nodes, settings.bandwidth_bps / 1e6, latency_s * 1e3, density * 100);
    for (size_t a = 1; a < chaos->nodes; a++) {
        size_t sure = chaos_draw(chaos, a);
        for (size_t b = 0; b < a; b++) {
            struct pair *ways[] = {network_pair(&chaos->sim->network, a, b),
                                   network_pair(&chaos->sim->network, b, a)};
            st_time latency = from_seconds(latency_s * chaos_draw_between(chaos, 0.3, 3));
            for (size_t way = 0; way < 2; way++) {
                if (!ways[way])
                    return FAIL_NO_MEMORY(chaos->error);
                bool open = random_uniform(&chaos->random) < density || (b == sure && way == 0);
                ways[way]->dial = open ? DIAL_ALLOWED : DIAL_REFUSED;
                ways[way]->conditions.latency = latency;
            }
        }
    }
    return ST_OK;
}

/* A founder that has always been alone may yield to a younger table, whose initial values then stand. So only
 * once it has had company do those that may found one differ from it. */
int chaos_start(struct chaos *chaos, size_t node, bool may_found)
{
    bool is_alike = chaos->lives == 0 || (may_found && chaos->verdict->attachments == 0);
    chaos->tensors[NOISE].initial = is_alike ? chaos->initial : NULL;
    if (sim_start(chaos->sim, node, chaos->tensors, TENSORS, &chaos->options, chaos->error))
        return error_code(chaos->error);
    chaos->node[node] = (struct chaos_node){chaos->lives, chaos->lives, .may_found = may_found};
    chaos->lives++;
    for (size_t other = 0; other < chaos->nodes; other++)
        if (other != node && network_connects(&chaos->sim->network, node, other))
            sim_dial(chaos->sim, node, other);
    return ST_OK;
}

static int draw_options(struct chaos *chaos)
{
    size_t codecs = 0;
    while (codec_at(codecs))
        codecs++;
    const struct codec *codec = chaos_draw(chaos, 5) < 2 ? &codec_raw : codec_at(chaos_draw(chaos, codecs));
    char text[128];
    size_t fanout = 1 + chaos_draw(chaos, 3);
    bool measures = chaos_draw(chaos, 4) > 0;
    size_t shards = chaos_draw(chaos, 6) ? 1 : 2 + chaos_draw(chaos, 2);
    if (chaos->nodes % 2 == 0 ||
        (fanout == 3 && measures && shards > 1)) /* the members are dealt their places */
        text_format(text, sizeof text, "codec=%s shards=%zu", codec->about.name,
                    shards > 1 ? shards : (size_t)1 << fanout);
    else
        text_format(text, sizeof text, "codec=%s fanout=%zu tree=%s shards=%zu", codec->about.name, fanout,
                    measures ? "measured" : "arrival", shards);
    options_init(&chaos->options);
    chaos->options.trains = chaos_draw(chaos, 3) == 0;
    chaos->verdict->lossless = codec->lossless;
    chaos_say(chaos, "%s; %lld elements of noise", text, (long long)chaos->sizes[NOISE]);
    return options_parse(&chaos->options, text, chaos->error);
}

static void draw_tensors(struct chaos *chaos)
{
    size_t dice = chaos_draw(chaos, 16);
    chaos->sizes[COUNTS] = LEDGER_ADDS;
    chaos->sizes[NOISE] = dice == 0 ? MOST_NOISE : dice < 4 ? CHUNK + 400 : 200;
    chaos->sizes[PRODUCT] = FACTORS;
    chaos->tensors[COUNTS] = (st_tensor){"counts", 1, &chaos->sizes[COUNTS], NULL};
    chaos->tensors[NOISE] = (st_tensor){"noise", 1, &chaos->sizes[NOISE], NULL};
    chaos->tensors[PRODUCT] = (st_tensor){"product", 1, &chaos->sizes[PRODUCT], chaos->ones};
    for (size_t i = 0; i < (size_t)chaos->sizes[NOISE]; i++)
        chaos->truth[i] = chaos->initial[i] = (float)random_gaussian(&chaos->random);
    for (size_t i = 0; i < FACTORS; i++)
        chaos->ones[i] = 1;
    chaos->product = 1;
}

/* One run in eight starts behind a partition, on each side of which a table may be founded. */
static int set_up(struct chaos *chaos, uint64_t seed)
{
    draw_tensors(chaos);
    chaos->may_crash = chaos_draw(chaos, 2);
    chaos->nodes = 3 + chaos_draw(chaos, chaos->sizes[NOISE] == MOST_NOISE ? 4 : MOST_NODES - 2);
    for (size_t node = 0; node < MOST_NODES; node++)
        chaos->node[node].life = NO_LIFE;
    ledger_init(&chaos->ledger);
    if (draw_options(chaos) || draw_network(chaos, seed))
        return error_code(chaos->error);

    bool is_split = chaos_draw(chaos, 8) == 0;
    for (size_t first = 2 + chaos_draw(chaos, chaos->nodes - 1); chaos->started < first; chaos->started++) {
        size_t node = chaos->started, side = is_split && node > 1 ? chaos_draw(chaos, 2) : 0;
        sim_set_side(chaos->sim, node, side);
        if (side)
            chaos_say(chaos, "%zu starts behind a partition", node);
        if (chaos_start(chaos, node, side))
            return error_code(chaos->error);
    }
    chaos->table = node_table_id(chaos->sim->members[0].node);
    chaos->ledger.counts[0] = counts_of(chaos, 0);
    return chaos_run_for(chaos, chaos_draw_between(chaos, is_split ? 4 : 0.5, 8));
}

static void tell_ending(const struct chaos *chaos)
{
    for (size_t node = 0; chaos->sim && node < chaos->nodes; node++) {
        const struct sim_member *member = &chaos->sim->members[node];
        char dials[3 * MOST_NODES + 1] = "";
        for (size_t other = 0; other < chaos->nodes; other++)
            if (other != node && chaos_is_running(chaos, other) &&
                network_connects(&chaos->sim->network, node, other))
                text_append(dials, sizeof dials, " %zu", other);
        if (member->node)
            chaos_say(chaos, "%zu ends under %zd in a tree of %zu, and can dial%s", node,
                      (ssize_t)member->parent, forest_counters(&member->forest).members,
                      dials[0] ? dials : " nobody");
    }
}

static bool breaks_a_promise(struct chaos *chaos, uint64_t seed)
{
    if (set_up(chaos, seed) || chaos_play(chaos) || chaos_await_one_table(chaos))
        return true;
    if (chaos->options.trains && (chaos_play_finish(chaos) || chaos_await_one_model(chaos)))
        return true;
    chaos->verdict->crashed = chaos->ledger.dead;
    /* They would rightly wait for the dead that they cannot dial, or tell from the cut off. */
    return !chaos->ledger.dead && !chaos->has_unsure_dead &&
           (chaos_close_all(chaos) || chaos_await_all_gone(chaos));
}

int chaos_run(uint64_t seed, FILE *diary, struct verdict *verdict, struct error *error)
{
    struct chaos *chaos = calloc(1, sizeof *chaos);
    if (!chaos)
        return FAIL_NO_MEMORY(error);
    *verdict = (struct verdict){0};
    chaos->random = random_stream(seed, 0);
    chaos->diary = diary;
    chaos->verdict = verdict;
    chaos->error = error;
    bool failed = breaks_a_promise(chaos, seed);
    tell_ending(chaos);
    verdict->crashed |= failed && chaos->ledger.dead;
    verdict->adds = chaos->ledger.adds;
    sim_destroy(chaos->sim);
    free(chaos);
    return failed ? error_code(error) : ST_OK;
}
