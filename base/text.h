/* Bounded strings, and "did you mean". Nothing here depends on the locale. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/error.h"

/* Both return false if the text had to be cut short. */
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

bool text_is_space(char c);
char text_lower(char c);
char text_upper(char c);

/* Equal but for the case of ASCII letters. */
bool text_same(const char *a, const char *b);

/* Drops the white space at both ends, in place. */
char *text_trim(char *text);

/* Turns control characters into "?", for text from outside that ends up on terminals and in logs. */
void text_tame(char *text);

/* Cuts the next trimmed field off *rest, which becomes NULL after the last one. */
char *text_field(char **rest, char separator);

/* A list of names: entry `index`, or NULL past the end. */
typedef const char *name_list(const void *context, size_t index);

/* The index of `name` in the list, whatever its case. Otherwise fails with `unknown WHAT "name"WHERE`,
 * followed by the nearest name or, if none is near, by all of them. */
int text_choose(const char *name, name_list *names, const void *context, const char *what, const char *where,
                struct error *error);

#endif
