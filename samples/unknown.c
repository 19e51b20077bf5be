/* Another process sends rank 1 a SIGILL. Nothing in the rank says why. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static void be_killed(void) {
    if (fork() == 0) _exit(kill(getppid(), SIGILL));
    for (;;) pause();
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) be_killed();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
