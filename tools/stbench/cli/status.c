/* stbench status: a live table's links, as far as its members can be reached from here. */
#include <math.h>
#include <stdlib.h>

#include "tools/stbench/cli/member_options.h"

enum { MOST_ASKED = 256 };

struct sighting {
    char address[ADDRESS_TEXT];
    uint64_t id; /* 0: not known yet */
    struct report report;
};

struct status_walk {
    struct sighting members[MOST_ASKED];
    size_t count;
};

#define EACH_ANSWER(member, found)                                                                     \
    for (const struct sighting *member = (found)->members; member < (found)->members + (found)->count; \
         member++)                                                                                     \
        if (member->report.id)

static void note_neighbours(struct status_walk *found, const struct report *report)
{
    for (const struct link_figures *link = report->links; link < report->links + report->link_count; link++) {
        bool known = !link->address[0] || found->count == MOST_ASKED;
        for (size_t i = 0; i < found->count; i++)
            known |= found->members[i].id == link->id;
        if (known)
            continue;
        found->members[found->count].id = link->id;
        memcpy(found->members[found->count++].address, link->address, sizeof link->address);
    }
}

/* Only the first has to answer. It goes by the name that its neighbours know, as `address` may be a list. */
static int walk(struct status_walk *found, const char *address, const struct options *options, bool alone,
                struct error *error)
{
    struct sighting *first = &found->members[found->count++];
    if (status_client_report(address, options, &first->report, error))
        return error_code(error);
    text_format(first->address, sizeof first->address, "%s",
                first->report.address[0] ? first->report.address : address);
    first->id = first->report.id;
    for (struct sighting *member = first; !alone && member < found->members + found->count; member++) {
        struct error silent;
        if (member != first && status_client_report(member->address, options, &member->report, &silent))
            fprintf(stderr, "note: %s\n", silent.text);
        note_neighbours(found, &member->report);
    }
    return ST_OK;
}

static const char *name_of(const struct link_figures *link, char out[ADDRESS_TEXT])
{
    text_format(out, ADDRESS_TEXT, link->address[0] ? "%1$s" : "%1$s%2$016llx", link->address,
                (unsigned long long)link->id);
    return out;
}

static const struct column columns[] = {
    {"member", "member", LOOK_TEXT},
    {"role", "to its", LOOK_TEXT},
    {"peer", "peer", LOOK_TEXT},
    {"members", "members there", LOOK_WHOLE},
    {"rtt_s", "round trip", LOOK_SECONDS},
    {"rate_bps", "sending", LOOK_RATE},
    {"received_bps", "receiving", LOOK_RATE},
    {"owed", "owed", LOOK_SHORT},
    {"overshoot", "overshoot", LOOK_SHORT},
    {"bytes_sent", "sent", LOOK_BYTES},
    {"bytes_received", "received", LOOK_BYTES},
    {"shard", "shard", LOOK_WHOLE},
    {"held", "member holds", LOOK_WHOLE},
};

/* People get these as a table of their own. Programs get them at the end of each of the member's rows. */
static const struct column member_columns[] = {
    {"member", "member", LOOK_TEXT}, {"host", "host", LOOK_TEXT},    {"step", "step", LOOK_WHOLE},
    {"loss", "loss", LOOK_LOSS},     {"lag_s", "lag", LOOK_SECONDS},
};

enum { PROGRAM_COLUMNS = COUNT_OF(member_columns) - 1 };

enum { TEXT_COLUMNS = 3, SHARD_COLUMNS = 2, LINK_FIGURES = COUNT_OF(columns) - TEXT_COLUMNS - SHARD_COLUMNS };

static double link_figure(const struct link_figures *link, size_t index)
{
    double figures[LINK_FIGURES] = {(double)link->members,
                                    to_seconds(link->rtt),
                                    link->rate_bps,
                                    link->received_bps,
                                    link->owed,
                                    link->overshoot,
                                    (double)link->bytes_sent,
                                    (double)link->bytes_received};
    return figures[index];
}

static void print_heading(const struct report *report)
{
    double elements = 0;
    for (const struct tensor *tensor = report->tensors; tensor < report->tensors + report->tensor_count;
         tensor++) {
        double count = 1;
        for (size_t d = 0; d < tensor->ndim; d++)
            count *= (double)tensor->shape[d];
        elements += count;
    }
    if (!report->is_member) {
        puts("It is waiting to join a table.");
        return;
    }
    printf("Table %016llx: members %zu, trainers %zu, tensors %zu, elements %.0f",
           (unsigned long long)report->table, report->members, report->trainers, report->tensor_count,
           elements);
    if (report->shards > 1 || report->servers[0])
        printf(", shards %zu", report->shards);
    if (report->is_by_shard)
        printf(", held here %llu", (unsigned long long)report->held);
    puts("\n");
}

static double step_of(const struct report *report)
{
    return report->program.step > 0 ? (double)report->program.step : NAN;
}

static double lag_of(const struct report *report)
{
    return report->lag > 0 ? to_seconds(report->lag) : NAN;
}

static void add_program(struct output_table *table, const struct report *report)
{
    output_table_text(table, report->program.host);
    output_table_number(table, step_of(report));
    output_table_number(table, report->program.loss);
    output_table_number(table, lag_of(report));
}

static bool print_members(const struct status_walk *found)
{
    struct output_table table = {.columns = member_columns, .column_count = COUNT_OF(member_columns)};
    print_heading(&found->members[0].report);
    EACH_ANSWER (member, found) {
        output_table_text(&table, member->address);
        add_program(&table, &member->report);
    }
    return output_table_finish(&table, OUTPUT_TABLE_TEXT) && putchar('\n');
}

static bool print_links(const struct status_walk *found, enum output_table_format format)
{
    bool sharded = found->members[0].report.is_by_shard, for_programs = format != OUTPUT_TABLE_TEXT;
    size_t count = COUNT_OF(columns) - (sharded ? 0 : SHARD_COLUMNS);
    struct column all[COUNT_OF(columns) + PROGRAM_COLUMNS];
    memcpy(all, columns, sizeof columns);
    memcpy(all + count, member_columns + 1, PROGRAM_COLUMNS * sizeof *all);
    struct output_table table = {.columns = all,
                                 .column_count = count + (for_programs ? PROGRAM_COLUMNS : 0)};
    char name[ADDRESS_TEXT];
    EACH_ANSWER (member, found) {
        for (const struct link_figures *link = member->report.links;
             link < member->report.links + member->report.link_count; link++) {
            output_table_text(&table, member->address);
            output_table_text(&table, link->to_parent ? "parent" : "child");
            output_table_text(&table, name_of(link, name));
            for (size_t i = 0; i < LINK_FIGURES; i++)
                output_table_number(&table, link_figure(link, i));
            if (sharded) {
                output_table_number(&table, (double)link->shard);
                output_table_number(&table, (double)member->report.held);
            }
            if (for_programs)
                add_program(&table, &member->report);
        }
    }
    return output_table_finish(&table, format);
}

/* Prometheus's text format */

static const struct metric {
    const char *name, *help;
} member_metrics[] =
    {
        {"members", "Members that it is connected to, itself included."},
        {"trainers", "Those of them that are no relays."},
        {"depth", "Its depth in the tree, or with shards in its deepest."},
        {"moves_total", "How often it has changed parents."},
        {"sent_bytes_total", "What it has sent."},
        {"received_bytes_total", "What it has received."},
        {"step", "The steps that it has taken."},
        {"loss", "The loss that its program has last reported."},
        {"lag_seconds", "How old the others' adds are when they reach it."},
},
  link_metrics[LINK_FIGURES] = {
      {"link_members", "Members on the far side."},
      {"link_rtt_seconds", "The latest round trip."},
      {"link_rate_bits_per_second", "What has been sent on it in the last few seconds."},
      {"link_received_bits_per_second", "What has been received on it in the last few seconds."},
      {"link_owed_ratio", "The norm of what is owed on it, over the table's."},
      {"link_overshoot", "The furthest that a frame has overshot an element; 0 unless measured."},
      {"link_sent_bytes_total", "What has been sent on it."},
      {"link_received_bytes_total", "What has been received on it."},
};

static void print_family(const struct metric *metric)
{
    printf("# HELP sharedtensor_%s %s\n# TYPE sharedtensor_%s %s\n", metric->name, metric->help, metric->name,
           strstr(metric->name, "_total") ? "counter" : "gauge");
}

static void print_label(const char *before, const char *value)
{
    printf("%s=\"", before);
    for (const char *c = value; *c; c++)
        printf("%s%c", strchr("\\\"\n", *c) ? "\\" : "", *c == '\n' ? 'n' : *c);
    putchar('"');
}

static void print_metrics(const struct status_walk *found)
{
    char name[ADDRESS_TEXT];
    for (size_t i = 0; i < COUNT_OF(member_metrics); i++) {
        print_family(&member_metrics[i]);
        EACH_ANSWER (member, found) {
            const struct report *it = &member->report;
            double figures[] = {(double)it->members, (double)it->trainers,   (double)it->depth,
                                (double)it->moves,   (double)it->bytes_sent, (double)it->bytes_received,
                                step_of(it),         it->program.loss,       lag_of(it)};
            if (isnan(figures[i]))
                continue;
            printf("sharedtensor_%s", member_metrics[i].name);
            print_label("{member", member->address);
            printf("} %.15g\n", figures[i]);
        }
    }
    for (size_t i = 0; i < LINK_FIGURES; i++) {
        print_family(&link_metrics[i]);
        EACH_ANSWER (member, found) {
            for (const struct link_figures *link = member->report.links;
                 link < member->report.links + member->report.link_count; link++) {
                printf("sharedtensor_%s", link_metrics[i].name);
                print_label("{member", member->address);
                print_label(",peer", name_of(link, name));
                if (member->report.is_by_shard)
                    printf(",shard=\"%zu\"", link->shard);
                printf(",role=\"%s\"} %.15g\n", link->to_parent ? "parent" : "child", link_figure(link, i));
            }
        }
    }
}

static int status(const struct arguments *arguments, struct error *error)
{
    static struct options options;
    static struct status_walk found;
    if (member_options(&options, "join_timeout=3s", arguments, error))
        return EXIT_BAD_INPUT;
    int code = walk(&found, arguments->file, &options, arguments->alone, error);
    if (code == ST_OK && arguments->prometheus)
        print_metrics(&found);
    else if (code == ST_OK && !((arguments->format != OUTPUT_TABLE_TEXT || print_members(&found)) &&
                                print_links(&found, arguments->format)))
        code = FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < found.count; i++)
        report_free(&found.members[i].report);
    return exit_status_of(code);
}

const struct command command_status = {"status",
                                       "show the members and links of a live table",
                                       "127.0.0.1:9925 key_file=table.key",
                                       "ADDRESS [OPTIONS]",
                                       {"alone", "prometheus", "json", "csv"},
                                       status};
