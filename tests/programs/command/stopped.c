/* Ranks that are told to stop, in the way that the argument names. */
#include <mpi.h>
#include <signal.h>
#include <string.h>

static void checkpoint(int number) { (void)number; }

int main(int argc, char **argv) {
    int rank;
    signal(SIGTERM, strcmp(argv[1], "handled") ? SIG_DFL : checkpoint);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(argv[1], "handled")) raise(SIGTERM);
    if (!strcmp(argv[1], "killed") && rank == 1) raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
