/* The files behind one path in a scenario: a file, a folder, a pattern, or a plug-in with its parameters. */
#ifndef STBENCH_FLEET_PARCEL_H
#define STBENCH_FLEET_PARCEL_H

#include <sys/stat.h>

#include "base/error.h"

/* How many bytes of the path name the folder that holds them all. Each file's path begins with those. */
size_t parcel_base(const char *path);

struct parcel_file {
    const char *path;
    const char *earlier_path; /* of the same file, if it has been visited under another; or NULL */
    const struct stat *about;
};

/* In order of name. Links are followed, and what is hidden inside a folder is passed over. */
typedef int parcel_visitor(void *context, const struct parcel_file *file, struct error *error);
int parcel_walk(const char *path, parcel_visitor *visit, void *context, struct error *error);

/* A hash of their names, sizes and times of change. */
int parcel_stamp(const char *path, uint64_t *stamp, struct error *error);

#endif
