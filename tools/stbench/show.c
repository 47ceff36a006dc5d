/* What `run` ends with. */
#include "tools/stbench/commands.h"
#include "tools/stbench/store.h"

/* The results are safe by now, so plots that cannot be drawn get a message and do not fail the run. */
int show_batch(const struct arguments *arguments, int64_t batch, struct error *error)
{
    sqlite3 *db;
    if (store_open(&db, arguments->out, false, error))
        return error_code(error);
    int status = compare_batch(db, batch, arguments->format, error);
    FILE *report = arguments->format == SHEET_TEXT ? stdout : stderr;
    struct error undrawn;
    if (status == ST_OK && !arguments->no_plot && plot_batch(db, batch, arguments->out, report, &undrawn))
        fprintf(stderr, "The results are recorded, but not plotted: %s\n", undrawn.text);
    sqlite3_close(db);
    return status;
}
