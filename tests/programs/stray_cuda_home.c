/* Stands in for NVHPC 22.2 given a CUDA that is too new. It fails while CUDA_HOME is set: before MPI_Init, or
 * after it if its argument is "late". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void compile(void) {
    if (!getenv("CUDA_HOME")) return;
    fputs("Intrinsic has incorrect return type!\n"
          "i64 (i32, i64)* @llvm.nvvm.match.any.sync.i64\n"
          "LLVM ERROR: Broken function found, compilation aborted!\n"
          "NVFORTRAN/x86-64 Linux 22.2-0: compilation aborted\n",
          stderr);
    exit(2);
}

int main(int argc, char **argv) {
    char line[16] = "";
    if (strcmp(argv[1], "read") == 0 && !fgets(line, sizeof line, stdin)) return 3;
    if (strcmp(argv[1], "session") == 0) {
        MPI_Session session;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        puts("worked"), fflush(stdout);
    }
    if (strcmp(argv[1], "late") != 0) compile();
    MPI_Init(&argc, &argv);
    printf("worked %s\n", line), fflush(stdout);
    compile();
    MPI_Finalize();
}
