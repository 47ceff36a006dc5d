/* Workload plug-ins: the example, and faulty ones that are compiled here. */
#include "tests/support/cli.h"

#define SPIRALS "--set workload.type=" BUILD_FOLDER "/examples/libspirals.so"

START_TEST(the_example_learns_and_its_parameters_sweep)
{
    shell(0, "stbench run \"$top/examples/spirals.ini\" --no-plot " SPIRALS
             " --set run.seed=1 --set run.evaluations=2 --set engine.codec=sign"
             " --set workload.method=async,allreduce --set workload.learning_rate=0.0,0.005");
    ck_assert(query("SELECT count(*) FROM runs WHERE status = 'done' AND elements = 1024") == 4);
    ASSERT_NEAR(query("SELECT min(final_loss) FROM summary WHERE run_id IN (1, 3)"), log(2), 1e-9);
    ASSERT_AT_MOST(query("SELECT max(final_loss) FROM summary WHERE run_id IN (2, 4)"), 0.3);
    ck_assert(query("SELECT generated_text LIKE '%#.%' FROM runs WHERE run_id = 2") == 1);
}
END_TEST

START_TEST(its_keys_are_checked_and_printed_as_any_others)
{
    write_text("x.ini", "[workload]\nHidden = 1..2\n");
    ASSERT_HAS(
        shell(0, "stbench check x.ini " SPIRALS " | tee once.ini; stbench check once.ini | cmp - once.ini"),
        "steps = 600\nstep_time = 100ms\nhidden = 1, 2\nbatch = 4\nlearning_rate = 0.005\n");
    ASSERT_HAS(shell(2, "stbench check x.ini --set workload.bacth=2 " SPIRALS), "did you mean \"batch\"?");
    ASSERT_HAS(shell(2, "stbench check x.ini --set workload.batch=0 " SPIRALS), "outside the range 1 to");
    ASSERT_HAS(shell(2, "stbench check x.ini --set workload.type=none.so"), "none.so: cannot open");
    ASSERT_HAS(shell(2, "stbench check x.ini --set workload.type=" EXAMPLE_PLUGIN),
               "does not define st_workload_plugin");
}
END_TEST

/* Each step adds 1 to its one element, which is also the loss. */
static const char source[] =
    "#include <sharedtensor/workload.h>\n"
    "static st_tensor tensor = {\"w\"};\n"
    "static const char *begin(const st_workload_setup *s, st_workload_model *m)\n"
    "{ m->tensors = &tensor; m->tensor_count = 1; return s->data; }\n"
    "static size_t fails_at = 99;\n"
    "static const char *step(void *s, size_t w, size_t n, const float *x, float *g)\n"
    "{ *g = 1; return n == fails_at ? \"no more batches\" : 0; }\n"
    "static double loss(void *s, const float *x) { return *x; }\n"
    "static st_workload w = {ST_WORKLOAD_ABI, .steps = 5, .open = begin, .gradient = step, .loss = loss};\n"
    "const st_workload *st_workload_plugin(void) { FAULT; return &w; }\n";

static const struct {
    const char *fault, *flags, *complaint;
    int status;
} faults[] = {
    {"", "", "", 0},
    {"", "--set run.backend=unix", "", 0},
    {"", "--set workload.data=/my/data", "/p.so: /my/data", 2},
    {"w.abi = 2", "", "built for workload interface 2, and this is 1", 2},
    {"w.loss = 0", "", "it lacks open, gradient or loss", 2},
    {"w.params[0].name = \"momentum\"", "", "has a key \"momentum\" already", 2},
    {"w.params[0].name = \"Rate\"", "", "is not of a-z", 2},
    {"w.params[0] = (st_workload_param){\"rate\", 2, 0, 1}", "", "a default: rate: 2 is outside", 2},
    {"tensor.ndim = 1", "", "tensor 0 has no shape", 2},
    {"tensor.name = 0", "", "tensor 0 has no name", 2},
    {"fails_at = 2", "", "/p.so: no more batches", 1},
};

START_TEST(a_least_plugin_runs_and_a_faulty_one_is_refused)
{
    write_text("p.c", source);
    write_text("x.ini", "[workload]\ntype = p.so\n[network]\nnodes = 1\n");
    shell(0, "cc -shared -fPIC -I\"$top/include\" '-DFAULT=%s' p.c -o p.so", faults[_i].fault);
    ASSERT_HAS(shell(faults[_i].status, "stbench run x.ini --no-plot %s", faults[_i].flags),
               faults[_i].complaint);
    if (faults[_i].status == 0)
        ck_assert(query("SELECT final_loss FROM summary") == 5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_example_learns_and_its_parameters_sweep);
    tcase_add_test(tests, its_keys_are_checked_and_printed_as_any_others);
    tcase_add_loop_test(tests, a_least_plugin_runs_and_a_faulty_one_is_refused, 0, COUNT_OF(faults));
}
