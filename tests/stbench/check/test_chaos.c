/* The promises hold under chaos, and chaos notices when the rules behind them are taken out of the engine.
 * The linker sends the engine's calls here. */
#include "core/engine.h"
#include "tests/support/cli.h"
#include "tools/stbench/check/chaos.h"

enum {
    INTACT,
    NO_SENIORITY,
    NONE_AMONG_ORPHANS,
    NO_UNACKED,
    NO_MEMORY_OF_TABLE,
    NO_TURNS,
    NO_FINAL_MODEL,
    CLOSE_QUITS,
    NO_MERGING,
    MUTATIONS
};
static int mutation;

static const struct {
    const char *name, *complaint;
} mutations[] = {
    [NO_SENIORITY] = {"seniority", " counts "},
    [NONE_AMONG_ORPHANS] = {"seniority among orphans", "its own ancestor"},
    [NO_UNACKED] = {"frames in doubt", " counts "},
    [NO_MEMORY_OF_TABLE] = {"a joiner's memory of the table", "founds one of its own"},
    [NO_TURNS] = {"turns", "the halvings"},
    [NO_FINAL_MODEL] = {"a final model", "final models"},
    [CLOSE_QUITS] = {"a close that stays open", " counts "},
    [NO_MERGING] = {"the merging of rivals", "are running"},
};

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_rank_compare(const struct rank *a, const struct rank *b),
    __wrap_rank_compare(const struct rank *a, const struct rank *b);
int __real_rank_compare_trees(const struct rank *a, const struct rank *b),
    __wrap_rank_compare_trees(const struct rank *a, const struct rank *b);
void __real_unacked_keep(struct link *link, uint64_t got),
    __wrap_unacked_keep(struct link *link, uint64_t got);

/* Of two trees, the junior leads. */
int __wrap_rank_compare_trees(const struct rank *a, const struct rank *b)
{
    int order = __real_rank_compare_trees(a, b);
    size_t steps = min_size(a->count, b->count);
    return (mutation == NO_SENIORITY && steps > 0) || (mutation == NONE_AMONG_ORPHANS && steps > 1) ? -order
                                                                                                    : order;
}

int __wrap_rank_compare(const struct rank *a, const struct rank *b)
{
    int trees =
        mutation == NO_SENIORITY || mutation == NONE_AMONG_ORPHANS ? __wrap_rank_compare_trees(a, b) : 0;
    return trees ? trees : __real_rank_compare(a, b);
}

void __wrap_unacked_keep(struct link *link, uint64_t got)
{
    if (mutation != NO_UNACKED)
        __real_unacked_keep(link, got);
}

struct join_status __real_forest_join_status(const struct forest *forest),
    __wrap_forest_join_status(const struct forest *forest);
bool __real_forest_has_turn(const struct forest *forest), __wrap_forest_has_turn(const struct forest *forest);
bool __real_forest_finished(const struct forest *forest), __wrap_forest_finished(const struct forest *forest);
bool __real_rival_yields(const struct node *node, const struct hello *peer),
    __wrap_rival_yields(const struct node *node, const struct hello *peer);
bool __real_forest_quit_if_harmless(struct forest *forest),
    __wrap_forest_quit_if_harmless(struct forest *forest);

struct join_status __wrap_forest_join_status(const struct forest *forest)
{
    struct join_status status = __real_forest_join_status(forest);
    status.has_met = mutation == NO_MEMORY_OF_TABLE ? status.met : status.has_met;
    return status;
}

bool __wrap_forest_has_turn(const struct forest *forest)
{
    return mutation == NO_TURNS || __real_forest_has_turn(forest);
}

bool __wrap_forest_finished(const struct forest *forest)
{
    return mutation == NO_FINAL_MODEL || __real_forest_finished(forest);
}

bool __wrap_rival_yields(const struct node *node, const struct hello *peer)
{
    return !(mutation == NO_MERGING && node->origin.shared) && __real_rival_yields(node, peer);
}

/* A close that is out of time says that all is well. */
bool __wrap_forest_quit_if_harmless(struct forest *forest)
{
    if (mutation != CLOSE_QUITS)
        return __real_forest_quit_if_harmless(forest);
    EACH_SHARD (shard, forest)
        leave_with_all(shard->node);
    return true;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#ifdef __SANITIZE_ADDRESS__
enum { SEEDS = 60 };
#else
enum { SEEDS = 300 };
#endif

START_TEST(random_schedules_break_no_promise)
{
    const char *output = shell(0, "stbench chaos --seeds %d --csv", SEEDS);
    ASSERT_HAS(output, "free of crashes");
    ASSERT_HAS(output, "raw, with crashes");
    ASSERT_HAS(output, "lossy, with crashes");
}
END_TEST

/* Schedules that take thousands of seeds to come by. */
static const struct {
    uint64_t seed;
    const char *story;
} rare[] = {
    {1047, "classic carries an outlier down a slow chain"},
    {1209, "joiners are sent a chunk of zeros"},
    {1268, "a closer leaves one tree, and takes a missing member for gone in the others"},
    {1483, "classic's passes stir a tensor that is being halved"},
    {1688, "two claims to the turn wait on suspended links"},
    {1966, "a closer is cut off from a child with frames in doubt"},
    {3871, "a closer is cut off for good"},
    {4516, "a closer wakes to find its children gone"},
    {5437, "two full parents pass a child to and fro"},
    {5465, "leavers send away the one member that stays"},
    {8101, "a joiner resumes and then moves before it is in all its trees"},
    {10091, "a member comes at the address of one that has left"},
    {13068, "a newcomer is cut off before it has been counted"},
    {15048, "a leaver answers a call after its hand-over"},
    {15060, "all close, and an orphan waits for better parents for ever"},
    {15581, "a closer finds company in only one of its shards"},
    {16070, "a leaver turns away a child that has just given up its old parent"},
    {21180, "a joiner is taken for dead as it is no member yet"},
    {22713, "a rival goes over to a member that has itself just come"},
    {24828, "classic stirs the final model after the gather"},
    {28253, "one shard misses the news that a member has left"},
    {29946, "two leavers pass a trainer to and fro"},
};

START_TEST(a_rare_schedule_breaks_no_promise)
{
    struct verdict verdict;
    mutation = INTACT;
    ck_assert_msg(chaos_run(rare[_i].seed, NULL, &verdict, &error) == ST_OK, "%s: %s", rare[_i].story,
                  error.text);
}
END_TEST

START_TEST(a_seed_replays_the_same_story)
{
    const char *story = shell(0, "stbench chaos --seed 7");
    ASSERT_HAS(story, "adopts");
    ck_assert_str_eq(story, shell(0, "stbench chaos --seed 7"));
    ck_assert_str_ne(story, shell(0, "stbench chaos --seed 8"));
}
END_TEST

/* It has to be in a schedule that the whole engine gets through. */
START_TEST(chaos_catches_an_engine_without_one_of_its_rules)
{
    struct verdict verdict;
    uint64_t seed = 0;
    mutation = _i;
    do
        ck_assert_uint_lt(++seed, 500);
    while (chaos_run(seed, NULL, &verdict, &error) == ST_OK || !strstr(error.text, mutations[_i].complaint));
    printf("without %s, seed %d: %s\n", mutations[_i].name, (int)seed, error.text);
    mutation = INTACT;
    ASSERT_OK(chaos_run(seed, NULL, &verdict, &error));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_schedules_break_no_promise);
    tcase_add_loop_test(tests, a_rare_schedule_breaks_no_promise, 0, COUNT_OF(rare));
    tcase_add_test(tests, a_seed_replays_the_same_story);
    tcase_add_loop_test(tests, chaos_catches_an_engine_without_one_of_its_rules, NO_SENIORITY, MUTATIONS);
}
