/* An assertion fails on rank 1. */
#include <mpi.h>
#include <assert.h>

static void advance(double step) {
    assert(step > 0);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    advance(1.0 - rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
