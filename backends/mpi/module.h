/* The MPI module is a transport plug-in, which also exports this to the library that it was built with. */
#ifndef BACKENDS_MPI_MODULE_EXPORTS_H
#define BACKENDS_MPI_MODULE_EXPORTS_H

#include "sharedtensor.h"
#include "sharedtensor/transport.h"

/* A broadcast from rank 0, in a job of `ranks`. Returns ST_TRANSPORT_OK or ST_TRANSPORT_FAILED. */
typedef int mpi_sharer(size_t ranks, void *bytes, size_t size, char why[ST_TRANSPORT_WHY]);
ST_API mpi_sharer st_mpi_share;

#endif
