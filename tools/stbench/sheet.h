/* A table of results, printed for people, as JSON or as CSV. */
#ifndef STBENCH_SHEET_H
#define STBENCH_SHEET_H

#include <stdio.h>

#include "base/bytes.h"

enum sheet_format { SHEET_TEXT, SHEET_JSON, SHEET_CSV };

/* How a column's cells look to people. JSON and CSV have plain numbers. */
enum look {
    LOOK_TEXT,
    LOOK_FIGURE, /* text that lines up as numbers do */
    LOOK_WHOLE,
    LOOK_FIXED,
    LOOK_SHORT,
    LOOK_LOSS, /* fixed, or short where three decimals would say too little or too much */
    LOOK_BYTES,
    LOOK_RATE,
    LOOK_SECONDS,
    LOOK_PERCENT,
    LOOK_YES_NO
};

struct column {
    const char *name;
    const char *heading; /* NULL: for machines only */
    enum look look;
};

/* Add the cells row by row. People are not shown a column that is empty throughout. */
struct sheet {
    const struct column *columns;
    size_t column_count;
    struct buffer cells, texts;
};

void sheet_text(struct sheet *sheet, const char *text); /* "" is empty; what cannot be printed becomes "?" */
void sheet_number(struct sheet *sheet, double number);  /* NaN is empty */

/* Prints the sheet to stdout and frees it. False if memory had run out. */
bool sheet_finish(struct sheet *sheet, enum sheet_format format);

enum { LOOK_TEXT_BYTES = 32 };

/* What LOOK_LOSS comes to for a number. Any other look stays as it is. */
enum look look_for(enum look look, double number);

const char *look_of(enum look look, double number, char out[LOOK_TEXT_BYTES]);
void json_string(const char *text, FILE *out);

#endif
