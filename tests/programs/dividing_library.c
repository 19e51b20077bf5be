/* A stand-in for a transport whose own arithmetic faults, built as libuct_standin.so, and its caller. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#ifdef LIBRARY
static volatile double zero = 0;
static volatile long double long_zero = 0;
static volatile int one = 1, none = 0;

double estimate(char kind) {
    return kind == 'i' ? one / none : kind == 'x' ? long_zero / long_zero : kind == 'm' ? log(zero) + 1 : 1 / zero;
}
#elif defined PROVIDER
double estimate(char kind);

void *fi_prov_ini(void) { return estimate('s'), NULL; }
#else
double estimate(char kind);

/* Exported, and named as a Fortran function `fi` and a module `stress` would be, or like a library's. */
static volatile double zero = 0;
double fi_(void) { return zero / zero; }
double __stress_MOD_ratio(void) { return zero / zero; }
double ucp_like(void) { return zero / zero; }
double MPI_Init(void) { return ucp_like() + 1; }

int main(int argc, char **argv) {
    feenableexcept(FE_INVALID | FE_DIVBYZERO);
    if (argv[1][0] == 'f') fi_();
    if (argv[1][0] == '_') __stress_MOD_ratio();
    if (argv[1][0] == 'u') ucp_like();
    if (argv[1][0] == 'M') MPI_Init();
    if (argv[1][0] == 'b') estimate('s'), ({ __asm__ volatile("int3"); });
    for (int round = 0; round < 3; round++) printf("%f ", estimate(argv[1][0]));
}
#endif
