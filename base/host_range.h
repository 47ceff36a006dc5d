/* Slurm's shorthand for many names: n[01-04,7], r[1-2]n[1-2], n[1-2]-ib. */
#ifndef BASE_HOST_RANGE_H
#define BASE_HOST_RANGE_H

#include "base/error.h"

enum { HOST_TEXT = 320 };

typedef int name_taker(void *context, const char *name, struct error *error);

/* Gives `take` each name in turn, until it fails. The last brackets count fastest, and a number is padded to
 * the width that its range starts with. */
int host_range_expand(const char *pattern, name_taker *take, void *context, struct error *error);

#endif
