/* A user's program for test_command.c. It hard-codes an address and options that would never work, changes
 * the table in each way that there is, and reports losses that fall to $LR. Usage: trainee [HABIT] */
#include <math.h>
#include <sharedtensor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"

enum { ROWS = 100, COLUMNS = 80, ELEMENTS = ROWS * COLUMNS, STEPS = 10 };

static const char *habit = "";

static bool has_habit(const char *name)
{
    return strcmp(habit, name) == 0;
}

static double number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtod(text, NULL) : 0;
}

static void check(int status)
{
    if (status == ST_OK)
        return;
    fprintf(stderr, "trainee: %s\n", st_last_error());
    exit(1);
}

static st_table *join(void)
{
    static float ones[ELEMENTS];
    for (size_t i = 0; i < ELEMENTS; i++)
        ones[i] = 1;
    st_tensor tensors[] = {{"b", 1, (int64_t[]){has_habit("differ") ? 3 + (int)number_in("RANK") : 3}, NULL},
                           {"w", 2, (int64_t[]){ROWS, COLUMNS}, ones}};
    st_table *table;
    check(st_create_or_fetch(&table, "127.0.0.1:0", tensors, 2,
                             "codec=topk expect=99 servers=127.0.0.1:0 bitrate=1kbit/s"));
    return table;
}

static void take_step(st_table *table, struct random *random)
{
    static float delta[ELEMENTS];
    for (size_t i = 0; i < ELEMENTS; i++)
        delta[i] = has_habit("overflow") ? INFINITY : (float)random_gaussian(random);
    check(st_add_rows(table, 1, (int64_t[]){7, 99, 7}, 3, delta, (size_t)3 * COLUMNS));
    check(st_apply_scalar(table, 0, ST_SUBTRACT, 1));
    check(st_exchange(table, 1, delta, delta, ELEMENTS));
}

/* A member takes 100 from "b" once its other adds have arrived, so "b" shows when all of them have. */
static void come_to_rest(st_table *table)
{
    float b[3] = {0};
    check(st_flush(table, 0, 60000));
    check(st_apply_scalar(table, 0, ST_SUBTRACT, 100));
    for (int looks = 0; b[0] > 0.5 - (100 + STEPS) * number_in("WORLD_SIZE") && looks < 6000; looks++) {
        usleep(10000);
        check(st_copy(table, 0, b, 3));
    }
    check(st_flush(table, 0, 60000));
}

int main(int argc, char **argv)
{
    habit = argc > 1 ? argv[1] : "";
    struct random random =
        random_stream((uint64_t)number_in("STBENCH_RUN_SEED"), (uint64_t)number_in("RANK"));
    st_table *table = join();
    if (has_habit("twice"))
        join();
    printf("joined as %g of %g\n", number_in("RANK"), number_in("WORLD_SIZE"));
    fflush(stdout);
    for (int step = 0; step < STEPS; step++) {
        take_step(table, &random);
        check(st_report("step", step));
        if (!has_habit("silent"))
            check(st_report("loss", has_habit("nan") ? NAN : (float)(STEPS - step)));
        usleep(20000);
    }
    if (has_habit("hang"))
        sleep(100);
    if (has_habit("unclosed"))
        return 0;
    if (has_habit("crash"))
        _exit(3);
    if (has_habit("rest"))
        come_to_rest(table);
    check(st_close(table, has_habit("rest") ? 60000 : 0));
    if (!has_habit("silent"))
        check(st_report("loss", number_in("LR") + number_in("RANK")));
    return 0;
}
