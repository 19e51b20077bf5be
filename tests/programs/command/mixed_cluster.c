/* Every rank runs an AVX2 instruction, then waits for the others. */
#include <mpi.h>

static inline __attribute__((always_inline)) void add_lanes(void) {
    __asm__ volatile("vpaddd %%ymm1, %%ymm0, %%ymm0" ::: "xmm0");
}

static void smooth(void) { add_lanes(); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    smooth();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
