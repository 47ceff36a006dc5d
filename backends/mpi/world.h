/* Starting and ending MPI, whether or not the program uses it too. */
#ifndef BACKENDS_MPI_WORLD_H
#define BACKENDS_MPI_WORLD_H

#include <mpi.h>
#include <stdbool.h>

#include "backends/mpi/module.h"

struct world {
    MPI_Comm comm; /* a copy of MPI_COMM_WORLD, so that the program's messages and these never meet */
    int rank, size;
    int thread_level;
};

/* NULL, with the reason in `why`, if MPI cannot be used. A process's first call waits for that of all others.
 */
const struct world *world_join(char why[MPI_WHY_TEXT]);

/* Writes the reason, and is -1. */
int explain(char why[MPI_WHY_TEXT], const char *format, ...) __attribute__((format(printf, 2, 3)));
int explain_status(char why[MPI_WHY_TEXT], int status);

#endif
