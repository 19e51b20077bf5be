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
#else
double estimate(char kind);

int main(int argc, char **argv) {
    feenableexcept(FE_INVALID | FE_DIVBYZERO);
    for (int round = 0; round < 3; round++) printf("%f ", estimate(argv[1][0]));
}
#endif
