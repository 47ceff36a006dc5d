#include "netsim/files/numerals.h"

#include "base/keys.h"

#define DIGITS "0123456789"

/* Whether the mark at `at` stands where one between thousands may. */
static bool may_group(const char *cell, const char *at)
{
    size_t leading = strspn(cell, DIGITS);
    return leading >= 1 && leading <= 3 && cell[0] != '0' && strspn(at + 1, DIGITS) == 3 &&
           text_lower(at[4]) != 'e';
}

/* What the cell alone shows the decimal mark to be; 0 if nothing. */
static char evident_mark(const char *cell)
{
    const char *first = strpbrk(cell, ".,"), *last = first;
    for (const char *next = first; next; next = strpbrk(next + 1, ".,"))
        last = next;
    if (!first || (first == last && may_group(cell, first)))
        return 0;
    if (first != last && *first == *last)
        return *first == '.' ? ',' : '.';
    return *last;
}

void decimal_marks_note(struct decimal_marks *marks, const char *cell)
{
    marks->points |= evident_mark(cell) == '.';
    marks->commas |= evident_mark(cell) == ',';
}

char decimal_marks_choose(struct decimal_marks marks, char separator)
{
    if (marks.points != marks.commas)
        return marks.points ? '.' : ',';
    return !marks.points && separator == ';' ? ';' : '\0';
}

int cell_make_plain(char *cell, char decimal_mark, struct error *error)
{
    char mark = evident_mark(cell);
    if (!mark && !decimal_mark && strchr(cell, ','))
        return FAIL(error, ST_EINVAL, "is the comma in %.100s a decimal one? Write the number without it",
                    cell);
    if (!mark)
        mark = decimal_mark;
    char given[KEY_TEXT], *out = cell;
    text_format(given, sizeof given, "%s", cell);
    for (const char *in = given; *in; in++) {
        bool groups = *in == ' ' || *in == '\'' || (*in == ',' && mark == '.') || (*in == '.' && mark == ',');
        if (!groups || !may_group(given, in))
            *out++ = (char)(*in == ',' && mark != '.' ? '.' : *in);
    }
    *out = '\0';
    return ST_OK;
}
