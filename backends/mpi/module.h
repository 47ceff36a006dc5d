/* What the MPI module exports to the library that it was built with. */
#ifndef BACKENDS_MPI_MODULE_EXPORTS_H
#define BACKENDS_MPI_MODULE_EXPORTS_H

#include "sharedtensor.h"

enum { MPI_WHY_TEXT = 256 };

/* A broadcast from rank 0, in a job of `ranks`. Returns 0, or -1 with the reason in `why`. */
typedef int mpi_sharer(size_t ranks, void *bytes, size_t size, char why[MPI_WHY_TEXT]);
ST_API mpi_sharer st_mpi_share;

#endif
