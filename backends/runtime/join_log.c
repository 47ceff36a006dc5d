#include "backends/runtime/join_log.h"

/* As for a close: the first line is for information, and a wait that goes on is a warning. */
#define FIRST_LINE SECOND
#define LINE_PERIOD (5 * SECOND)

static _Thread_local struct log hook;

void st_on_join(void (*write)(void *context, st_log_level level, const char *line), void *context)
{
    hook = (struct log){.write = write, .context = context};
}

void join_log_tell(struct join_log *log, const st_table *table, const struct join_status *status,
                   size_t members)
{
    st_time now = clock_now(), since = now - later(log->began, log->told_at);
    if (!hook.write || since < (log->told_at ? LINE_PERIOD : FIRST_LINE))
        return;
    char line[KEY_TEXT];
    text_format(line, sizeof line, "joining for %.0f s: ", to_seconds(now - log->began));
    if (members > 0)
        text_append(line, sizeof line, "waiting for more members, with %zu here", members);
    else if (status->met)
        text_append(line, sizeof line, "%.1f MB have come, lately at %.3g Mbit/s; the whole table is %.1f MB",
                    (double)status->progress / 1e6,
                    8e-6 * (double)(status->progress - min_size(log->bytes, status->progress)) /
                        to_seconds(since),
                    1e-6 * sizeof(float) * (double)table->forest.layout.elements);
    else
        text_append(line, sizeof line, "no member has answered yet");
    hook.write(hook.context, log->told_at ? ST_LOG_WARNING : ST_LOG_INFO, line);
    log->told_at = now;
    log->bytes = status->progress;
}
