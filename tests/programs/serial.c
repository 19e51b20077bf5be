/* A program that uses MPI only if it is there. With -DLIBRARY, the same as a plug-in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

__attribute__((weak)) int MPI_Init(int *, char ***), PMPI_Init(int *, char ***), MPI_Finalize(void), MPI_Initialized(int *),
    fi_getinfo(void);
static int (*volatile stored)(int *, char ***) = PMPI_Init;

void work(void) {
    int is_up = 0;
    dlerror();
    void *by_name = dlsym(RTLD_DEFAULT, "MPI_Init");
    const char *error = dlerror();
    printf("weak %d %d %d, dlsym %d %d, error %d, ", !!MPI_Init, !!stored, !!fi_getinfo && !MPI_Initialized, !!by_name,
           !!dlsym(dlopen(NULL, RTLD_LAZY), "PMPI_Init_thread"), error && strstr(error, "undefined symbol: MPI_Init"));
    /* A later success leaves no error behind. */
    (void)dlsym(RTLD_DEFAULT, "MPI_Init");
    if (!dlsym(dlopen("libm.so.6", RTLD_NOW), "cos") || dlerror()) printf("stale error, ");
    if (MPI_Init) ((int (*)(int *, char ***))by_name)(NULL, NULL), MPI_Initialized(&is_up), MPI_Finalize();
    printf("up %d\n", is_up);
}

#ifndef LIBRARY
int main(int argc, char **argv) {
    work();
    if (argc > 1) ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "work"))();
}
#endif
