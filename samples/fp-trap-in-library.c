/* A correct program, whose traps UCX trips. Run it on MPICH over UCX 1.13 with UCX_PROTO_ENABLE=y.
 * It dies in MPI_Init or, given the argument "late", in its first large message. */
#define _GNU_SOURCE
#include <fenv.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#ifndef TRAPS
#define TRAPS (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW)
#endif

enum { COUNT = 1 << 18 };
static int message[COUNT];

int main(int argc, char **argv) {
    int rank, late = argc > 1 && strcmp(argv[1], "late") == 0;
    if (!late) feenableexcept(TRAPS);
    MPI_Init(&argc, &argv);
    feenableexcept(TRAPS);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        message[COUNT - 1] = 42;
        MPI_Send(message, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Recv(message, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("received %d\n", message[COUNT - 1]);
    }
    MPI_Finalize();
}
