/* An MPI program with handlers of its own. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void give_up(int signal) { MPI_Abort(MPI_COMM_WORLD, 59); }
static void take_note(int signal) { write(STDOUT_FILENO, "handled\n", 8); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "abort") == 0) signal(SIGSEGV, give_up), *(volatile int *)8 = 1;
    if (strcmp(argv[1], "term") == 0) signal(SIGTERM, take_note), raise(SIGTERM);
    if (strcmp(argv[1], "probe") == 0 && fork() == 0) __asm__ volatile("vprotd $7, %xmm0, %xmm0");
    wait(NULL);
    MPI_Finalize();
}
