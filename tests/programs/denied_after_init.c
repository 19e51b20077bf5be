/* The healthy sample, with cross-memory attach denied once the MPI has chosen its transports. */
#include "../../samples/no-failure.c"
#include "deny_cma.h"

int MPI_Init(int *argc, char ***argv) {
    int result = PMPI_Init(argc, argv);
    PMPI_Barrier(MPI_COMM_WORLD);
    deny_cross_memory_attach();
    return result;
}
