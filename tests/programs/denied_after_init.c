/* Locks itself down once the MPI has chosen its transports, and then passes messages of each kind and checks them.
 * $LOCK says how: by prctl, by the seccomp call, by ceasing to be dumpable, or by a filter that denies something else. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "deny_cma.h"

enum { COUNT = 1 << 18 };
static int sent[COUNT], received[COUNT], rank, other;

static void check(int count) {
    for (int i = 0; i < COUNT; i++)
        if (received[i] != (i < count ? other + i : 0)) MPI_Abort(MPI_COMM_WORLD, 1);
    memset(received, 0, sizeof received);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = !rank;
    const char *lock = getenv("LOCK");
    if (strcmp(lock, "prctl") == 0) deny_cross_memory_attach();
    if (strcmp(lock, "seccomp") == 0) deny(SYS_process_vm_readv, SYS_process_vm_writev, 1);
    if (strcmp(lock, "harmless") == 0) deny(SYS_reboot, SYS_swapon, 0);
    if (strcmp(lock, "dumpable") == 0) prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);

    for (int i = 0; i < COUNT; i++) sent[i] = rank + i;
    for (int count = COUNT; count > 0; count /= 7) {
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;
        int arrived;
        MPI_Sendrecv(sent, count, MPI_INT, other, 0, received, COUNT, MPI_INT, other, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &arrived);
        check(arrived == count ? count : -1);
        MPI_Issend(sent, count, MPI_INT, other, 1, MPI_COMM_WORLD, &request);
        MPI_Mprobe(other, 1, MPI_COMM_WORLD, &message, &status);
        MPI_Mrecv(received, count, MPI_INT, &message, &status);
        MPI_Wait(&request, &status);
        check(count);
    }
    int sum;
    MPI_Allreduce(sent, received, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    sum = received[COUNT - 1] - 2 * (COUNT - 1);
    if (rank == 0) printf("2 ranks, sum %d\n", sum);
    MPI_Finalize();
}
