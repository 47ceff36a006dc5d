/* Loading a user's plug-in. */
#ifndef BASE_SHARED_OBJECT_H
#define BASE_SHARED_OBJECT_H

#include "base/error.h"

/* Sets *function, a pointer to one. The object stays loaded for good. A path is never searched for. */
int shared_object_find(const char *path, const char *name, void *function, struct error *error);

#endif
