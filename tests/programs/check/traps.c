/* Turns traps on before MPI_Init or, by -D, in a CONSTRUCTOR, AFTER it, or only BRIEFLY. */
#define _GNU_SOURCE
#include <fenv.h>
#include <mpi.h>

#ifndef TRAPS
#define TRAPS (FE_INVALID | FE_DIVBYZERO)
#endif

#ifdef CONSTRUCTOR
__attribute__((constructor))
#endif
static void trap(void) { feenableexcept(TRAPS); }

int main(int argc, char **argv) {
#if !defined CONSTRUCTOR && !defined AFTER
    trap();
#endif
#ifdef BRIEFLY
    fedisableexcept(TRAPS);
#endif
    MPI_Init(&argc, &argv);
#ifdef AFTER
    trap();
#endif
    return MPI_Finalize();
}
