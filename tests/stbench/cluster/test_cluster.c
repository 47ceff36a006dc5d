/* Runs across hosts, with this machine for each of them. ssh.sh has a real sshd and separate networks. */
#include "tests/support/cli.h"

#define ON_HOSTS "TMPDIR=$PWD/tmp stbench run --no-plot --ssh ./ssh "
#define NOTHING_IS_LEFT \
    "test -z \"$(ls tmp)\" && for p in $(cat pids); do ! kill -0 $p 2>/dev/null || exit 9; done"
#define AWAIT_RUNNING                                                                                       \
    "for i in $(seq 600); do test -n \"$(pgrep -P \"$(pgrep -d, -P \"$(paste -sd, pids)\")\")\" && break; " \
    "sleep 0.05; done 2>/dev/null; "

static const char walk[] = "[run]\nbackend = tcp\nduration = 1s\nsample = 100ms\n"
                           "[workload]\ntype = walk\nelements = 20000\nsteps = 10\nstep_time = 20ms\n";

/* A login whose shell prints first, and which runs the command here. */
static void prepare(const char *scenario)
{
    write_text("x.ini", scenario);
    write_text("ssh", "#!/bin/sh\nshift 5; echo Welcome; echo $$ >>pids; echo $$ >\"pid.$1\"\n"
                      "export SSH_CONNECTION=\"127.0.0.1 1 $1 22\"; exec sh -c \"exec $2\"\n");
    shell(0, "chmod +x ssh; mkdir tmp");
}

/* As torchrun would. Each rank's own environment may follow `$r`. */
static const char *launch(int status, int ranks, const char *command)
{
    return shell(status,
                 "export WORLD_SIZE=%d MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + $$ %% 10000)) HOME=$PWD "
                 "XDG_STATE_HOME=; "
                 "for r in $(seq 1 %d); do RANK=$r LOCAL_RANK=$r %s & done; r=0; RANK=0 LOCAL_RANK=0 %s; "
                 "s=$?; wait; exit $s",
                 ranks, ranks - 1, command, command);
}

START_TEST(hosts_run_a_node_in_each_slot_and_leave_nothing)
{
    prepare(walk);
    shell(0, ON_HOSTS "x.ini --hosts 127.0.0.1:2,127.0.0.2 --set engine.codec=raw,sign --set run.duration=2s "
                      "&& " NOTHING_IS_LEFT);
    ck_assert(query("SELECT count(*) FROM runs WHERE status = 'done' AND nodes = 3 AND elements = 20000") ==
              2);
    ck_assert(query("SELECT identical FROM summary WHERE codec = 'raw'") == 1);
    ASSERT_AT_MOST(query("SELECT final_error FROM summary WHERE codec = 'raw'"), 1e-6);
    ASSERT_AT_LEAST(query("SELECT bytes_sent FROM summary WHERE codec = 'raw'"), 4 * 20000 * 4);
    ck_assert(query("SELECT peak_overshoot FROM summary WHERE codec = 'raw'") == 0);
    ASSERT_AT_LEAST(query("SELECT peak_overshoot FROM summary WHERE codec = 'sign'"), 0.01);
    ck_assert(query("SELECT count(DISTINCT run_id || ' ' || node) FROM events WHERE kind = 'join'") == 4);
    ck_assert(query("SELECT machine LIKE '%3 slots on 127.0.0.1, 127.0.0.2' FROM batches") == 1);
    ck_assert(query("SELECT json_extract(settings, '$.run.on_hosts') = 'yes' FROM runs") == 1);
}
END_TEST

/* Cut off from each other, two nodes each lack the other's adds, whatever the timing. */
START_TEST(sketches_give_the_error_that_the_oracle_does)
{
    prepare("[run]\nbackend = tcp\nduration = 1.2s\n[workload]\ntype = walk\nelements = 100000\nsteps = 1\n"
            "step_time = 600ms\n[network]\nnodes = 2\n[faults]\n0s = cut 0 1\n");
    shell(0, "stbench run --no-plot x.ini && " ON_HOSTS "x.ini --hosts 127.0.0.1,127.0.0.2");
    double exact = query("SELECT final_error FROM summary WHERE batch = 1");
    ASSERT_BETWEEN(exact, 0.69, 0.73);
    ASSERT_NEAR(query("SELECT final_error FROM summary WHERE batch = 2"), exact, 0.08);
    ck_assert(query("SELECT identical FROM summary WHERE batch = 2") == 0);
}
END_TEST

START_TEST(ranks_time_an_impulse_to_the_frame)
{
    prepare(
        "[run]\nbackend = tcp\nduration = 2s\nsample = 2s\ntarget_error = 0.001\n[workload]\ntype = impulse\n"
        "elements = 10000\n[network]\nnodes = 7\n[engine]\ncodec = raw\nbitrate = 2Mbit/s\n");
    const char *output = launch(0, 2, "stbench run --no-plot x.ini");
    ASSERT_HAS(output, "a node for each of the 2 ranks");
    ck_assert(query("SELECT count(*) FROM runs WHERE nodes = 2") == 1);
    ck_assert(query("SELECT error FROM samples WHERE t = 0 AND node = 1") == 1);
    ASSERT_BETWEEN(query("SELECT time_to_target FROM summary"), 0.05, 1.99);
    ASSERT_BETWEEN(query("SELECT bytes_to_target FROM summary"), 40000, 42000);
}
END_TEST

START_TEST(ranks_share_out_a_sweep_and_get_the_same_rows)
{
    prepare(walk);
    const char *command = "stbench run --no-plot x.ini --set run.backend=sim --set run.seed=1..5";
    shell(0, "%s", command);
    ASSERT_HAS(launch(0, 3, command), "3 at a time");
    ck_assert(query("SELECT count(*) FROM runs WHERE status = 'done'") == 10);
    ck_assert(query("SELECT count(*) FROM (SELECT DISTINCT run_id % 5, t, node, error, overshoot, bytes_sent "
                    "FROM samples)") == query("SELECT count(*) / 2 FROM samples"));
    ck_assert(query("SELECT count(*) FROM (SELECT DISTINCT run_id % 5, t, node, kind, peer FROM events)") ==
              query("SELECT count(*) / 2 FROM events"));
}
END_TEST

START_TEST(baselines_that_need_the_simulator_are_left_out)
{
    prepare(walk);
    ASSERT_HAS(shell(0, ON_HOSTS "x.ini --hosts 127.0.0.1:2 --set run.duration=100ms --set "
                                 "run.backend=sim,tcp --set workload.method=async,allreduce"),
               "1 of the runs is left out");
    ck_assert(query("SELECT group_concat(backend || codec) = 'simauto,simallreduce,tcpauto' FROM runs") == 1);
}
END_TEST

START_TEST(simulated_runs_share_the_slots_beside_real_ones)
{
    prepare(walk);
    ASSERT_HAS(shell(0,
                     ON_HOSTS "x.ini --hosts 127.0.0.1:2 --set run.duration=100ms --set run.backend=sim,tcp "
                              "--set run.seed=1,2"),
               "2 at a time");
    ck_assert(query("SELECT count(*) FROM runs WHERE status = 'done'") == 4);
}
END_TEST

START_TEST(a_job_of_one_rank_is_just_this_machine)
{
    prepare(walk);
    launch(0, 1, "stbench run --no-plot x.ini --set run.duration=100ms");
    ck_assert(query("SELECT nodes FROM runs") == 4);
}
END_TEST

START_TEST(a_pbs_script_takes_the_slots_of_its_node_file)
{
    prepare(walk);
    write_text("nodes", "localhost\nlocalhost\nlocalhost\n");
    shell(0,
          "PBS_JOBID=1.pbs PBS_NODEFILE=nodes " ON_HOSTS "x.ini --set run.duration=100ms && test ! -e pids");
    ck_assert(query("SELECT nodes FROM runs WHERE status = 'done'") == 3);
}
END_TEST

START_TEST(a_bad_scenario_is_reported_once_and_ends_all_ranks)
{
    prepare("[run]\nbackend = tcp\nduraton = 1s\n");
    const char *output = launch(2, 3, "stbench run x.ini"), *first = strstr(output, "did you mean");
    ck_assert(first && !strstr(first + 1, "did you mean"));
}
END_TEST

START_TEST(training_across_hosts_has_losses_and_text)
{
    prepare("[run]\nbackend = tcp\nsample = 100ms\nevaluations = 3\n[workload]\ncorpus = it's $(x) "
            "`y`.txt\nhidden = 8\nlayers = 1\n"
            "batch = 2\nsequence = 10\nsteps = 30\nstep_time = 10ms\n");
    shell(0, "head -c 20000 $top/docs/reference/stbench.md >'it'\\''s $(x) `y`.txt'; " ON_HOSTS
             "x.ini --hosts 127.0.0.1,127.0.0.2");
    double first = query("SELECT avg(loss) FROM samples WHERE t = 0");
    ASSERT_BETWEEN(first, 3, 5);
    ASSERT_BETWEEN(query("SELECT final_loss FROM summary"), 1, first - 0.05);
    ASSERT_AT_LEAST(query("SELECT length(generated_text) FROM runs"), 20);
}
END_TEST

START_TEST(the_files_of_a_pattern_travel_to_the_hosts)
{
    prepare("[run]\nbackend = tcp\nduration = 200ms\n[workload]\ntype = trace\nseries = updates\n"
            "file = run [1]/{9,10}/*.npy\n");
    shell(0, "for step in 9 10 11; do mkdir -p \"run [1]/$step\"; cp \"$top\"/tests/scenarios/samples/a.npy "
             "\"run [1]/$step\"; done");
    shell(0, ON_HOSTS "x.ini --hosts 127.0.0.1,127.0.0.2");
    ck_assert(query("SELECT elements FROM runs WHERE status = 'done' AND corpus LIKE '%: 2 updates'") == 6);
}
END_TEST

START_TEST(faults_play_out_across_hosts)
{
    prepare("[run]\nbackend = tcp\nduration = 3s\n[workload]\ntype = walk\nelements = 2000\nsteps = "
            "5\nstep_time = 20ms\n"
            "[network]\nnodes = 4\n[engine]\ncodec = raw\n[faults]\n500ms = crash 1 and join 3\n700ms = "
            "leave 2\n");
    shell(0, ON_HOSTS "x.ini --hosts 127.0.0.1,127.0.0.2");
    ck_assert(query("SELECT group_concat(node, '') FROM samples WHERE t >= 3") == 3); /* "03" */
    ck_assert(
        query("SELECT count(*) FROM events WHERE kind || node IN ('crash1', 'leave2', 'start3', 'join3')") ==
        4);
    ck_assert(query("SELECT identical FROM summary") == 1);
    ASSERT_AT_MOST(query("SELECT final_error FROM summary"), 1e-6);
}
END_TEST

/* A paused node shows that the run is under way. */
START_TEST(a_host_that_dies_leaves_a_partial_run)
{
    prepare(walk);
    const char *output = shell(
        1, ON_HOSTS "x.ini --hosts 127.0.0.1,127.0.0.2 --set run.duration=60s --set run.seed=1,2 "
                    "--set 'faults.1s=pause 1 50s' & for i in $(seq 600); do sleep 0.05; "
                    "pgrep -r T -P \"$(pgrep -P \"$(cat pid.127.0.0.2)\")\" && break; done >/dev/null 2>&1; "
                    "kill -9 $(cat pid.127.0.0.2); wait $!");
    ASSERT_HAS(output, "run 1 is partial: node 1: 127.0.0.2 is lost");
    ck_assert(query("SELECT group_concat(status) = 'partial,interrupted' FROM runs") == 1);
    ASSERT_AT_LEAST(query("SELECT count(*) FROM samples WHERE node = 1 AND error IS NOT NULL"), 1);
    ASSERT_AT_MOST(query("SELECT max(t) FROM samples"), 30);
}
END_TEST

START_TEST(a_signal_leaves_nothing_on_the_hosts)
{
    static const char *const signals[] = {"INT", "KILL"};
    prepare(walk);
    shell(0,
          "touch pids; " ON_HOSTS "x.ini --hosts 127.0.0.1:2 --set run.duration=60s & " AWAIT_RUNNING
          "workers=$(pgrep -P $(cat pids)); echo $workers $(pgrep -P $(echo $workers | tr ' ' ,)) >below; "
          "kill -%s $!; wait; "
          "for i in $(seq 200); do ps -o stat= -p \"$(cat pids below | xargs)\" | grep -qv Z || exec rmdir "
          "tmp; "
          "sleep 0.05; done; exit 9",
          signals[_i]);
    ck_assert(query("SELECT status = 'interrupted' FROM runs") == 1);
}
END_TEST

static const struct {
    int status;
    const char *flags, *message;
} refusals[] = {
    {2, "--set run.backend=mpi", "needs a launcher"},
    {2, "--hosts 127.0.0.1 --set run.backend=unix", "stays on one machine"},
    {2, "--hosts 127.0.0.1 --set network.emulate=yes", "is for one machine"},
    {2, "--hosts 127.0.0.1 --hostfile x.ini", "choose one"},
    {2, "--hosts '127.0.0.1;reboot'", "--hosts"},
    {2, "--hosts 127.0.0.1:2 --set run.sample=1ms --set run.duration=1000s", "raise `sample`"},
    {1, "--hosts 127.0.0.1 --ssh 'env TMPDIR=$PWD/no ./ssh'", "127.0.0.1 is lost: cannot make a folder in"},
    {1, "--hosts 127.0.0.1 --ssh false", "cannot start stbench on 127.0.0.1: ssh ended with status 1"},
    {1, "--hosts 127.0.0.1 --ssh ./absent", "ssh is missing here, or stbench there"},
};

START_TEST(what_the_hosts_cannot_do_is_refused)
{
    prepare(walk);
    ASSERT_HAS(shell(refusals[_i].status, ON_HOSTS "x.ini %s", refusals[_i].flags), refusals[_i].message);
    shell(0, "test ! -e results");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, hosts_run_a_node_in_each_slot_and_leave_nothing);
    tcase_add_test(tests, sketches_give_the_error_that_the_oracle_does);
    tcase_add_test(tests, ranks_time_an_impulse_to_the_frame);
    tcase_add_test(tests, ranks_share_out_a_sweep_and_get_the_same_rows);
    tcase_add_test(tests, baselines_that_need_the_simulator_are_left_out);
    tcase_add_test(tests, simulated_runs_share_the_slots_beside_real_ones);
    tcase_add_test(tests, a_job_of_one_rank_is_just_this_machine);
    tcase_add_test(tests, a_pbs_script_takes_the_slots_of_its_node_file);
    tcase_add_test(tests, a_bad_scenario_is_reported_once_and_ends_all_ranks);
    tcase_add_test(tests, training_across_hosts_has_losses_and_text);
    tcase_add_test(tests, the_files_of_a_pattern_travel_to_the_hosts);
    tcase_add_test(tests, faults_play_out_across_hosts);
    tcase_add_test(tests, a_host_that_dies_leaves_a_partial_run);
    tcase_add_loop_test(tests, a_signal_leaves_nothing_on_the_hosts, 0, 2);
    tcase_add_loop_test(tests, what_the_hosts_cannot_do_is_refused, 0, COUNT_OF(refusals));
}
