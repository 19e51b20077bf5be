/* Rank 1 divides an integer by zero. */
#include <mpi.h>
#include <stdio.h>

static int cells_per_block(int cells, int blocks) {
    return cells / blocks;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d cells\n", cells_per_block(1000, 1 - rank));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
