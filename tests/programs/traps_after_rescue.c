/* Lets UCX trip its traps in MPI_Init and in a large message, and then faults in the way that it is told. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW, COUNT = 1 << 18 };
static int sent[COUNT], received[COUNT], rank;
static volatile double zero = 0, result;

static void *exchange(void *unused) {
    sigset_t all;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, NULL);
    sent[COUNT - 1] = 42;
    MPI_Sendrecv(sent, COUNT, MPI_INT, !rank, 0, received, COUNT, MPI_INT, !rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("received %d, traps on: %d, flags up: %d\n", received[COUNT - 1], fegetexcept() == TRAPS,
               fetestexcept(TRAPS));
    fflush(stdout);
    return unused;
}

static void divide(void *in, void *out, int *count, MPI_Datatype *type) { *(double *)out /= *(double *)in; }

int main(int argc, char **argv) {
    int provided;
    double huge = 1e308, nothing = 0, sum;
    MPI_Op division;
    MPI_Request request;
    feenableexcept(TRAPS);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* On a thread that starts with all signals blocked, and blocks them again, as helper threads often do. */
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_create(&thread, NULL, exchange, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL), pthread_join(thread, NULL);
    MPI_Barrier(MPI_COMM_WORLD);

    if (strcmp(argv[1], "own") == 0) result = zero / zero;
    if (strcmp(argv[1], "libm") == 0) result = log(zero);
    if (strcmp(argv[1], "callback") == 0) {
        MPI_Op_create(divide, 1, &division);
        MPI_Allreduce(&nothing, &sum, 1, MPI_DOUBLE, division, MPI_COMM_WORLD);
    }
    if (strcmp(argv[1], "reduction") == 0) MPI_Allreduce(&huge, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (strcmp(argv[1], "long") == 0)
        MPI_Allreduce(MPI_IN_PLACE, &(long double){1e4932L}, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (strcmp(argv[1], "nonblocking") == 0) {
        /* Rank 1 comes late, so that rank 0 adds in MPI_Wait. */
        if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Ireduce(&huge, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD, &request);
        if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
