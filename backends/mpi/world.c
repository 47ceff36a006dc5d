#include "backends/mpi/world.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NAP_US = 1000, PATIENCE_S = 120 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct world world;
static MPI_Request copying;
static bool started, joined;
static pid_t process;

int explain(char why[MPI_WHY_TEXT], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, MPI_WHY_TEXT, format, arguments);
    va_end(arguments);
    return -1;
}

int explain_status(char why[MPI_WHY_TEXT], int status)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(status, text, &(int){0});
    return explain(why, "MPI: %s", text);
}

static bool is_finalized(void)
{
    int finalized;
    MPI_Finalized(&finalized);
    return finalized;
}

/* MPI_Finalize waits for every rank. One that has failed leaves without it, so the launcher ends the job. */
static void finalize_at_exit(int status, void *unused)
{
    (void)unused;
    if (status == 0 && getpid() == process && !is_finalized())
        MPI_Finalize();
}

/* MPI_Wait would spin. */
static int nap_until_done(MPI_Request *request, long most_naps, bool *done)
{
    int flag = 0, status;
    while ((status = MPI_Test(request, &flag, MPI_STATUS_IGNORE)) == MPI_SUCCESS && !flag && most_naps-- > 0)
        usleep(NAP_US);
    *done = flag;
    return status;
}

static int start(char why[MPI_WHY_TEXT])
{
    int initialized, status;
    process = getpid();
    MPI_Initialized(&initialized);
    if (!initialized) {
        if (MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &world.thread_level) != MPI_SUCCESS)
            return explain(why, "MPI_Init_thread has failed");
        on_exit(finalize_at_exit, NULL);
    }
    MPI_Query_thread(&world.thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    if ((status = MPI_Comm_idup(MPI_COMM_WORLD, &world.comm, &copying)) != MPI_SUCCESS)
        return explain_status(why, status);
    started = true;
    return 0;
}

static int join(char why[MPI_WHY_TEXT])
{
    if (started && process != getpid())
        return explain(why, "MPI belongs to the process that forked this one");
    if (is_finalized())
        return explain(why, "the program has called MPI_Finalize");
    if (joined)
        return 0;
    if (!started && start(why))
        return -1;
    int status = nap_until_done(&copying, PATIENCE_S * (1000000L / NAP_US), &joined);
    if (status != MPI_SUCCESS)
        return explain_status(why, status);
    if (!joined)
        return explain(why, "the other ranks did not come in %d s; every rank must open the first table",
                       PATIENCE_S);
    MPI_Comm_set_errhandler(world.comm, MPI_ERRORS_RETURN);
    return 0;
}

const struct world *world_join(char why[MPI_WHY_TEXT])
{
    pthread_mutex_lock(&mutex);
    int status = join(why);
    pthread_mutex_unlock(&mutex);
    return status ? NULL : &world;
}

int st_mpi_share(size_t ranks, void *bytes, size_t size, char why[MPI_WHY_TEXT])
{
    if (size > INT_MAX)
        return explain(why, "%zu bytes are too many for one broadcast", size);
    if (!world_join(why))
        return -1;
    if ((size_t)world.size != ranks)
        return explain(why, "the launcher started %zu ranks, but MPI sees %d; is it another MPI's launcher?",
                       ranks, world.size);
    MPI_Request request;
    int status = MPI_Ibcast(bytes, (int)size, MPI_BYTE, 0, world.comm, &request);
    if (status == MPI_SUCCESS)
        status = nap_until_done(&request, LONG_MAX, &(bool){false});
    return status == MPI_SUCCESS ? 0 : explain_status(why, status);
}
