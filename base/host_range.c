#include "base/host_range.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MAX_BRACKETS = 8, MAX_DIGITS = 9 };

/* One pair of brackets, as a wheel of an odometer. */
struct wheel {
    const char *open, *close;
    const char *item_end; /* the comma or bracket after the range that it is in */
    long number, last;
    int width;
};

static bool read_number(const char **at, long *number, int *digits)
{
    *at += strspn(*at, " \t");
    *digits = (int)strspn(*at, "0123456789");
    *number = strtol(*at, NULL, 10);
    *at += *digits;
    *at += strspn(*at, " \t");
    return *digits > 0 && *digits <= MAX_DIGITS;
}

/* Enters the range that follows a comma or the opening bracket. */
static int enter_range(struct wheel *wheel, const char *before, struct error *error)
{
    const char *at = before + 1;
    int length = (int)strcspn(at, ",]"), digits;
    bool good = read_number(&at, &wheel->number, &wheel->width);
    wheel->last = wheel->number;
    if (good && *at == '-') {
        at++;
        good = read_number(&at, &wheel->last, &digits);
    }
    if (!good || at != before + 1 + length)
        return FAIL(error, ST_EINVAL, "\"%.*s\" is no number or range, such as 7 or 01-04", length,
                    before + 1);
    if (wheel->last < wheel->number)
        return FAIL(error, ST_EINVAL, "the range %.*s runs backwards", length, before + 1);
    wheel->item_end = at;
    return ST_OK;
}

/* Returns their count. */
static int find_wheels(const char *pattern, struct wheel wheels[MAX_BRACKETS], struct error *error)
{
    int count = 0;
    for (const char *at = strpbrk(pattern, "[]"); at; at = strpbrk(wheels[count++].close + 1, "[]")) {
        if (count == MAX_BRACKETS)
            return FAIL(error, ST_EINVAL, "there are more than %d pairs of brackets", MAX_BRACKETS);
        wheels[count] = (struct wheel){.open = at, .close = strchr(at, ']')};
        if (*at == ']' || !wheels[count].close)
            return FAIL(error, ST_EINVAL, "a bracket has no partner");
        if (enter_range(&wheels[count], at, error))
            return error_code(error);
    }
    return count;
}

/* Returns 1, or 0 if every wheel has come round. */
static int advance(struct wheel *wheels, int count, struct error *error)
{
    for (int i = count - 1; i >= 0; i--) {
        struct wheel *wheel = &wheels[i];
        if (wheel->number++ < wheel->last)
            return 1;
        bool comes_round = wheel->item_end == wheel->close;
        if (enter_range(wheel, comes_round ? wheel->open : wheel->item_end, error))
            return error_code(error);
        if (!comes_round)
            return 1;
    }
    return 0;
}

static bool spell(const char *pattern, const struct wheel *wheels, int count, char name[HOST_TEXT])
{
    bool fits = true;
    name[0] = '\0';
    for (const struct wheel *wheel = wheels; wheel < wheels + count; pattern = wheel++->close + 1)
        fits &= text_append(name, HOST_TEXT, "%.*s%0*ld", (int)(wheel->open - pattern), pattern, wheel->width,
                            wheel->number);
    return fits && text_append(name, HOST_TEXT, "%s", pattern);
}

int host_range_expand(const char *pattern, name_taker *take, void *context, struct error *error)
{
    struct wheel wheels[MAX_BRACKETS];
    int count = find_wheels(pattern, wheels, error), more = count < 0 ? count : 1;
    for (; more > 0; more = advance(wheels, count, error)) {
        char name[HOST_TEXT];
        if (!spell(pattern, wheels, count, name))
            return FAIL(error, ST_EINVAL, "a name has at most %d bytes", HOST_TEXT - 1);
        if (take(context, name, error))
            return error_code(error);
    }
    return more;
}
