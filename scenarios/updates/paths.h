/* The files that a path, a folder or a pattern stands for. */
#ifndef SCENARIOS_UPDATES_PATHS_H
#define SCENARIOS_UPDATES_PATHS_H

#include <glob.h>

#include "base/error.h"

enum { MOST_PATHS = 100000 };

struct paths {
    char **names; /* in natural order: step-9 before step-10 */
    size_t count;
};

/* Of a folder's files, at any depth, it takes those that are `wanted` and not hidden. Finding none is a
 * failure. Free the paths whatever the result. */
int paths_find(struct paths *paths, const char *given, bool (*wanted)(const char *path), struct error *error);
void paths_free(struct paths *paths);

/* The length of the folders at a pattern's start that exist. They are meant as they stand, whatever is in
 * their names. */
size_t paths_existing_part(const char *given);

/* What a pattern matches, to be freed with globfree; false if nothing. */
bool paths_match(const char *given, glob_t *matches);

#endif
