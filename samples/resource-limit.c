/* Makes communicators and frees none. MPICH has room for about two thousand. */
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 70000; step++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
    }
    MPI_Finalize();
}
