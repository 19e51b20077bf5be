/* Rank 0 has more work than any time limit allows, and the others wait for it. */
#include <mpi.h>
#include <unistd.h>

static void work(void) {
    for (;;) usleep(10000);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) work();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
