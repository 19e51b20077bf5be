/* As a library, counts the yields that get past fabtrace. As a program, prints that count for messages that are
 * there when they are waited for, and then for its own yields. */
#ifdef LIBRARY
int yields;
int sched_yield(void) { return yields++, 0; }
#else
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>

int main(void) {
    int *yields = dlsym(RTLD_DEFAULT, "yields"), received;
    MPI_Init(NULL, NULL);
    for (int i = -10; i < 1000; i++) {
        if (i == 0) *yields = 0;
        MPI_Sendrecv(&i, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    printf("%d ", *yields);
    sched_yield();
    *yields = 0;
    for (int i = 0; i < 1000; i++) sched_yield();
    printf("%d\n", *yields);
    MPI_Finalize();
}
#endif
