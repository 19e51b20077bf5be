/* Rank 0 starts more short sends than rank 1 keeps, and rank 1 receives them only after a barrier. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 4000, INTS = 512 };

int main(int argc, char **argv) {
    static int messages[COUNT][INTS];
    static MPI_Request requests[COUNT];
    static MPI_Status statuses[COUNT];
    int rank, intact = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; rank == 0 && i < COUNT; i++) {
        messages[i][INTS - 1] = i + 1;
        MPI_Isend(messages[i], INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Waitall(COUNT, requests, statuses);
    } else {
        for (int i = 0; i < COUNT; i++) {
            MPI_Recv(messages[i], INTS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            intact += messages[i][INTS - 1] == i + 1;
        }
        printf("%d intact\n", intact);
    }
    return MPI_Finalize();
}
