/* Rank 1 recurses until its stack is gone. */
#include <mpi.h>

static int refine(long levels) {
    volatile char patch[1024];
    patch[0] = 1;
    return levels == 0 ? 0 : refine(levels - 1) + patch[0];
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    refine(rank == 1 ? -1 : 3);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
