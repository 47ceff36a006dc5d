/* stbench probe: measures the network between hosts, and writes it as netsim/files/paths.c reads it. */
#include <math.h>
#include <stdlib.h>

#include "backends/replacement.h"
#include "tools/stbench/files.h"
#include "tools/stbench/fleet/muster.h"
#include "tools/stbench/probe/chart.h"

#define FIRST_LINE "# Measured by stbench probe"

struct report {
    struct sheet sheet;
    FILE *file;
};

/* A latency or a rate of 0 is left out, and a negative latency means that there is no path. */
static void add_row(struct report *report, const char *from, const char *to, double seconds, double bps)
{
    fprintf(report->file, "%s,%s,", from, to);
    if (seconds != 0)
        fprintf(report->file, seconds > 0 ? "%.4f" : "x", 1e3 * seconds);
    fprintf(report->file, bps > 0 ? ",%.4f\n" : ",\n", fmax(bps, 1e3) / 1e6);
    sheet_text(&report->sheet, from);
    sheet_text(&report->sheet, to);
    sheet_number(&report->sheet, seconds > 0 ? 1e3 * seconds : NAN);
    sheet_number(&report->sheet, bps > 0 ? bps / 1e6 : NAN);
}

static void add_rows(struct report *report, const struct chart *chart)
{
    fputs(FIRST_LINE " " ST_VERSION "\nfrom,to,latency_ms,mbit_per_s\n", report->file);
    for (size_t from = 0; from < chart->count; from++) {
        for (size_t to = 0; to < chart->count; to++) {
            const struct chart_path *path = chart_path(chart, from, to);
            if (from != to)
                add_row(report, chart->sites[from].name, chart->sites[to].name,
                        path->round_trip ? to_seconds(path->round_trip) / 2 : -1, path->bps);
        }
    }
    for (const struct chart_site *site = chart->sites; site < chart->sites + chart->count; site++) {
        if (site->up_bps > 0)
            add_row(report, site->name, "*", 0, site->up_bps);
        if (site->down_bps > 0)
            add_row(report, "*", site->name, 0, site->down_bps);
    }
}

/* The table is printed even if the file cannot be written, so that the measurement is not lost. */
static int publish(const struct chart *chart, struct replacement *replacement, enum sheet_format format,
                   struct error *error)
{
    static const struct column columns[] = {{"from", "from", LOOK_TEXT},
                                            {"to", "to", LOOK_TEXT},
                                            {"latency_ms", "one way, ms", LOOK_FIXED},
                                            {"mbit_per_s", "Mbit/s", LOOK_FIXED}};
    char *text = NULL;
    size_t size = 0;
    struct report report = {{.columns = columns, .column_count = COUNT_OF(columns)},
                            open_memstream(&text, &size)};
    if (!report.file)
        return FAIL_NO_MEMORY(error);
    add_rows(&report, chart);
    bool whole = fclose(report.file) == 0;
    whole &= sheet_finish(&report.sheet, format);
    bool failed = whole ? replacement_write(replacement, text, size, 0, error) ||
                              replacement_commit(replacement, size, error)
                        : FAIL_NO_MEMORY(error);
    free(text);
    return failed ? FAIL_IN(error, "cannot write %.500s", replacement->target) : ST_OK;
}

/* Only an earlier measurement is replaced. */
static int check_replaceable(const char *path, struct error *error)
{
    char start[sizeof FIRST_LINE] = "";
    FILE *file = fopen(path, "re");
    bool foreign = file && (!fgets(start, sizeof start, file) || strcmp(start, FIRST_LINE) != 0);
    if (file)
        fclose(file);
    return foreign ? FAIL(error, ST_EINVAL, "%.500s is there, and probe did not write it; give another name",
                          path)
                   : ST_OK;
}

static int check_joined(const struct chart *chart, struct error *error)
{
    for (size_t site = 0; site < chart->count; site++) {
        bool joined = false;
        for (size_t other = 0; other < chart->count; other++)
            joined |= chart_path(chart, site, other)->round_trip > 0;
        if (!joined)
            return FAIL(error, ST_ENETWORK,
                        "%s and the other hosts cannot reach each other; they need TCP on any port",
                        chart->sites[site].name);
    }
    return ST_OK;
}

static int measure(struct muster *muster, const struct arguments *arguments, struct replacement *replacement,
                   struct error *error)
{
    struct chart chart = {0};
    int status = EXIT_RUN_FAILED;
    if (!muster_is_job(muster) && muster_open(muster, arguments, NULL, error))
        return EXIT_RUN_FAILED;
    if (chart_init(&chart, &muster->fleet, arguments->duration, arguments->pairs, error))
        status = EXIT_BAD_INPUT;
    else if (!chart_measure(&chart, error) && !publish(&chart, replacement, arguments->format, error) &&
             !check_joined(&chart, error))
        status = EXIT_DONE;
    chart_free(&chart);
    return status;
}

/* The file is opened before the measuring, so that a bad name costs no time. */
static int probe_into_file(struct muster *muster, const struct arguments *arguments, struct error *error)
{
    char path[PATH_MAX];
    struct replacement replacement;
    text_format(path, sizeof path, arguments->file ? "%s" : "%s/network.csv",
                arguments->file ? arguments->file : arguments->out);
    if ((!arguments->file && make_folders(arguments->out, error)) || check_replaceable(path, error))
        return EXIT_BAD_INPUT;
    int status = EXIT_BAD_INPUT;
    if (replacement_open(&replacement, path, error))
        error_prefix(error, "cannot write %.500s", path);
    else
        status = measure(muster, arguments, &replacement, error);
    replacement_close(&replacement);
    if (status == EXIT_DONE)
        fprintf(stderr,
                "To simulate this network: stbench run FILE.ini --set network.file=%s --set "
                "network.slow_start=yes\n",
                path);
    return status;
}

static int probe(const struct arguments *arguments, struct error *error)
{
    struct muster muster;
    int status = EXIT_BAD_INPUT;
    if (muster_find(&muster, arguments, true, error))
        return muster_end(&muster, status, error);
    if ((muster_is_job(&muster) ? muster.slots : muster.list.count) < 2)
        error_set(error, ST_EINVAL,
                  "probe needs two hosts or more: give --hosts or --hostfile, or use a launcher");
    else if (muster_is_job(&muster) && muster_open(&muster, arguments, NULL, error))
        status = EXIT_RUN_FAILED;
    else
        status = probe_into_file(&muster, arguments, error);
    return muster_end(&muster, status, error);
}

const struct command command_probe = {"probe",
                                      "measure the network between hosts, as a file for the simulator",
                                      "lab.csv --hosts a,b,c",
                                      "[FILE.csv]",
                                      {"hosts", "hostfile", "ssh", "duration", "pairs", "out", "json", "csv"},
                                      probe};
