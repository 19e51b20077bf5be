/* Rank 1 runs an instruction of AMD's XOP, which no current CPU has. */
#include <mpi.h>

static void rotate(void) {
    __asm__ volatile("vprotd $7, %%xmm0, %%xmm0" ::: "xmm0");
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) rotate();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
