/* Rank 1 computes for five seconds while more is sent to it than its socket holds.
 * Given a command, rank 0 runs that first. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    enum { LONG = 64 << 20 };
    char *bytes = calloc(LONG, 1);
    int rank, done;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        if (argc > 1 && system(argv[1])) return 2;
        MPI_Send(bytes, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        puts("ok");
    } else {
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(bytes, LONG, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        sleep(5);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
