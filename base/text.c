#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 63 };

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(out, size, format, args);
    va_end(args);
    return length >= 0 && (size_t)length < size;
}

bool text_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list args;
    va_start(args, format);
    int length = vsnprintf(out + used, size - used, format, args);
    va_end(args);
    return length >= 0 && (size_t)length < size - used;
}

bool text_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

char text_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

char text_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

bool text_same(const char *a, const char *b)
{
    for (; *a && text_lower(*a) == text_lower(*b); a++)
        b++;
    return *a == *b;
}

char *text_trim(char *text)
{
    while (text_is_space(*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && text_is_space(text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

void text_tame(char *text)
{
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
}

char *text_field(char **rest, char separator)
{
    char *field = *rest;
    char *end = strchr(field, separator);
    if (end)
        *end = '\0';
    *rest = end ? end + 1 : NULL;
    return text_trim(field);
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t columns = min_size(strlen(b), LONGEST_NAME);
    size_t row[LONGEST_NAME + 1] = {0};
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = diagonal + (text_lower(a[i]) != text_lower(b[j - 1]));
            diagonal = row[j];
            row[j] = min_size(replaced, min_size(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

int text_choose(const char *name, name_list *names, const void *context, const char *what, const char *where,
                struct error *error)
{
    const char *nearest = NULL;
    size_t least = max_size(2, strlen(name) / 3) + 1;
    char all[512] = "";
    for (size_t i = 0; names(context, i); i++) {
        const char *candidate = names(context, i);
        if (text_same(name, candidate))
            return (int)i;
        size_t distance = edit_distance(name, candidate);
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
        text_append(all, sizeof all, "%s%s", i ? ", " : "", candidate);
    }
    if (nearest)
        return FAIL(error, ST_EINVAL, "unknown %s \"%.200s\"%s; did you mean \"%s\"?", what, name, where,
                    nearest);
    return FAIL(error, ST_EINVAL, "unknown %s \"%.200s\"%s; %s%s", what, name, where,
                all[0] ? "choose from " : "there are none", all);
}
