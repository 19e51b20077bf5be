/* A healthy job. The ranks pass 1 MiB round a ring, check it, and sum their numbers. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 18 };
static int sent[COUNT], received[COUNT];

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < COUNT; i++) sent[i] = rank + i;
    MPI_Sendrecv(sent, COUNT, MPI_INT, next, 0, received, COUNT, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++)
        if (received[i] != previous + i) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks, sum %d\n", size, sum);
    MPI_Finalize();
}
