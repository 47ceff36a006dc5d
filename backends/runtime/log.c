/* Turns what happens to a member's links into lines for the operator's log. */
#include "backends/runtime/handle.h"

static const struct {
    st_log_level level;
    const char *words;
} lines[] = {
    [NEWS_PARENT] = {ST_LOG_INFO, "adopted the parent"},
    [NEWS_RESUMED] = {ST_LOG_INFO, "resumed the link to the parent"},
    [NEWS_LOST_PARENT] = {ST_LOG_INFO, "lost the parent"},
    [NEWS_HEIR] = {ST_LOG_INFO, "took over as the root from"},
    [NEWS_CHILD] = {ST_LOG_INFO, "gained the child"},
    [NEWS_LOST_CHILD] = {ST_LOG_INFO, "lost the child"},
    [NEWS_REFUSED] = {ST_LOG_WARNING, "ended a connection with"},
    [NEWS_DIED] = {ST_LOG_WARNING, "lost the member"},
    [NEWS_MERGED] = {ST_LOG_INFO, "merged with another table of this job, by way of"},
    [NEWS_REPLACED] = {ST_LOG_WARNING,
                       "dropped this table's values for those of one with more steps, by way of"},
    [NEWS_ALONE] = {ST_LOG_WARNING, "this trainer is alone now, and goes on by itself"},
};

/* Whatever is retried would fill a log, so a line that repeats the last is left out. */
void log_line(st_table *table, st_log_level level, const char *line)
{
    uint64_t hash = hash_bytes(line, strlen(line));
    if (table->log.write && hash != table->log.last)
        table->log.write(table->log.context, level, line);
    table->log.last = hash;
}

/* A program can give its log only once it has joined, so this line waits for one. */
void log_unused_restore(st_table *table)
{
    char line[2 * KEY_TEXT];
    if (table->restore != RESTORE_PASSED_OVER || !table->log.write)
        return;
    text_format(line, sizeof line,
                "restore: %s was not used, because the table is alive and its values stand",
                table->options.restore);
    log_line(table, ST_LOG_WARNING, line);
    table->restore = RESTORE_NONE;
}

/* Where shards are hidden, the first tree speaks for all but for failures, of which each tree has the same.
 */
static bool is_left_out(st_table *table, const struct news *news, bool failed)
{
    if (!forest_hides_shards(&table->forest) || news->kind > NEWS_REFUSED)
        return false;
    if (!failed) {
        table->log.last_failure = news->shard == 0 ? 0 : table->log.last_failure;
        return news->shard > 0;
    }
    uint64_t last = table->log.last_failure;
    table->log.last_failure = news->peer + hash_bytes(news->cause->text, strlen(news->cause->text));
    return last == table->log.last_failure;
}

void log_news(void *context, const struct news *news)
{
    st_table *table = context;
    bool failed = news->cause && news->cause->code != ST_OK;
    if (failed && forest_is_member(&table->forest))
        table->link_failure = *news->cause;
    if (table->observer.news)
        table->observer.news(table->observer.context, news);

    if (table->restore == RESTORE_LOADED && news->kind == NEWS_PARENT && !forest_is_founder(&table->forest))
        table->restore = RESTORE_PASSED_OVER;
    log_unused_restore(table);
    if (news->kind == NEWS_ALONE) {
        log_line(table, lines[news->kind].level, lines[news->kind].words);
        return;
    }
    if (is_left_out(table, news, failed))
        return;
    char line[2 * KEY_TEXT] = "";
    if (table->forest.layout.shards > 1 && !forest_hides_shards(&table->forest) && news->kind < NEWS_REFUSED)
        text_format(line, sizeof line, "shard %zu: ", news->shard);
    text_append(line, sizeof line, "%s ", lines[news->kind].words);
    if (news->address[0] || !news->peer)
        text_append(line, sizeof line, "%s", news->address[0] ? news->address : "a stranger");
    else
        text_append(line, sizeof line, "%016llx", (unsigned long long)news->peer);
    if (news->cause && news->cause->text[0])
        text_append(line, sizeof line, ": %s", news->cause->text);
    log_line(table, failed ? ST_LOG_WARNING : lines[news->kind].level, line);
}

void log_stranger(st_table *table, const struct error *cause)
{
    log_news(table, &(struct news){NEWS_REFUSED, .address = "", .cause = cause});
}

static bool step_warn(st_table *table, void *line)
{
    log_line(table, ST_LOG_WARNING, *(const char **)line);
    return true;
}

void log_warning(st_table *table, const char *line)
{
    loop_await(table, step_warn, &line, NEVER);
}
