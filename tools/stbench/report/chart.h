/* A chart in SVG. Its places are percentages, so it fills any width while its text keeps its size. */
#ifndef STBENCH_REPORT_CHART_H
#define STBENCH_REPORT_CHART_H

#include "tools/stbench/report/axis.h"
#include "tools/stbench/report/page.h"

/* How a stroke's points are drawn. They can be combined. */
enum { JOINED = 1, DOTTED = 2, LABELLED = 4, THIN = 8 };

struct chart {
    char title[KEY_TEXT], caption[2 * KEY_TEXT];
    struct axis x, y;
    struct buffer strokes, points, rules;
};

/* Starts a stroke. Those in a row that have one title have one entry in the legend. */
void chart_stroke(struct chart *chart, const struct pen *pen, const char *title, int manner);

/* Adds to the stroke, if the axes can show it. */
void chart_point(struct chart *chart, double x, struct estimate y);

/* A labelled line across the chart. One of the two is NaN. */
void chart_rule(struct chart *chart, double x, double y, const char *label);

/* Writes it, unless it has no point, and frees it. */
void chart_finish(struct chart *chart, struct page *page);

#endif
