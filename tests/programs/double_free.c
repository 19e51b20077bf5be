/* malloc aborts while it holds its lock, which Open MPI's handler may then wait for. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    void *volatile block = malloc(100000), *volatile fence = malloc(100000);
    free(block), free(block), free(fence);
    MPI_Finalize();
}
