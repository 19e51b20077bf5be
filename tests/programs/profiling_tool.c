/* A tool on MPI's profiling interface, to be preloaded beside the library. */
#include <mpi.h>
#include <stdio.h>

int MPI_Init(int *argc, char ***argv) {
    puts("the tool saw MPI_Init");
    return PMPI_Init(argc, argv);
}
