/* Rank 1 writes through a null pointer. */
#include <mpi.h>
#include <stddef.h>

static void fill(double *field) {
    field[2] = 1.0;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double field[4];
    fill(rank == 1 ? NULL : field);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
