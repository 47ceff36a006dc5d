/* Numbers as spreadsheets format them: 1,080.25, 1.080,25, 1 080,25 or 1'080.25. */
#ifndef NETSIM_FILES_NUMERALS_H
#define NETSIM_FILES_NUMERALS_H

#include "netsim/files/grid.h"

/* Those that a file's cells have shown so far. */
struct decimal_marks {
    bool points, commas;
};

void decimal_marks_note(struct decimal_marks *marks, const char *cell);

/* '.' or ',', if the cells that leave no doubt agree. Where there are none, ';' if semicolons part the cells,
 * and then either mark is decimal. Otherwise 0. */
char decimal_marks_choose(struct decimal_marks marks, char separator);

/* Drops the marks between thousands, and makes the decimal one a point. Fails if 1,080 could be either. */
int cell_make_plain(char *cell, char decimal_mark, struct error *error);

#endif
