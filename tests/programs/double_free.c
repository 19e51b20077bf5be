/* malloc aborts while it holds its lock, which Open MPI's handler may then wait for. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    /* The handler could get by on the blocks that the thread has cached, so those are used up. */
    for (int size = 16; size <= 1040; size += 16)
        for (int count = 0; count < 8; count++) *(volatile char *)malloc(size) = 0;
    void *volatile block = malloc(100000), *volatile fence = malloc(100000);
    free(block), free(block), free(fence);
    MPI_Finalize();
}
