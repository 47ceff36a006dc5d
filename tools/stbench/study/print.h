/* A study on stdout. */
#ifndef STBENCH_STUDY_PRINT_H
#define STBENCH_STUDY_PRINT_H

#include "tools/stbench/sheet.h"
#include "tools/stbench/study/study.h"

void print_sources(const struct study *study);

/* The tables, the verdicts, what went wrong, and a model's text. */
int print_comparison(const struct study *study, struct error *error);

/* A row for each place in each contest; for people, the comparison. */
int print_settings(const struct study *study, enum sheet_format format, struct error *error);

/* A row for each run, best setting first. */
int print_runs(const struct study *study, enum sheet_format format, struct error *error);

#endif
