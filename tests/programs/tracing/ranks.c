// usage: ranks WAY
// The last rank sends rank 0 a large message, or fails in the way named.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../deny_cma.h"

static void abort_job(int signal) {
    MPI_Abort(MPI_COMM_WORLD, 59);
}

int main(int argc, char **argv) {
    const char *way = argv[1];
    int rank, size, length = strstr(way, "small") ? 64 : 4 << 20;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strstr(way, "denied")) deny_cross_memory_attach();
    void *message = calloc(length, 1);
    if (strstr(way, "variables")) dprintf(STDOUT_FILENO, "%d %s %s\n", rank, getenv("MINE"), getenv("LD_PRELOAD"));
    if (rank == size - 1) {
        if (strstr(way, "gpu")) {
            int (*allocate)(void **, size_t) = dlsym(dlopen(argv[2], RTLD_NOW), "cudaMalloc");
            allocate(&message, 4 << 20);
        }
        if (strstr(way, "killed")) raise(SIGKILL);
        while (strstr(way, "grows")) memset(malloc(length), 1, length);
        if (strstr(way, "handler")) signal(SIGSEGV, abort_job);
        if (strstr(way, "crashes")) *(volatile int *)8 = 0;
        if (size > 1) MPI_Send(message, length, MPI_CHAR, strstr(way, "misuses") ? size : 0, 0, MPI_COMM_WORLD);
    } else if (rank == 0) {
        MPI_Recv(message, length, MPI_CHAR, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (strstr(way, "aborts")) MPI_Abort(MPI_COMM_WORLD, 3);
        if (strstr(way, "errs-late")) MPI_Send(message, 1, MPI_CHAR, size, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
