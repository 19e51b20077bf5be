/* Has output in a buffer while MPI starts. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("RANKS_PID", pid, 1);
    fputs("once\n", fopen("out.txt", "w"));
    MPI_Init(NULL, NULL);
    MPI_Finalize();
}
