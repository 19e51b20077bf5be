/* A stand-in for a transport that computes in long double, built with -DLIBRARY as libuct_standin.so, and its caller.
 *
 * "compare" runs each operation on each pair of awkward numbers in each rounding mode, first with the traps off and
 * then with them on, and prints what differs. Any other argument names one function to call with the traps on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef long double real;

#ifdef LIBRARY
/* Compiled code. Its trap comes after it has returned, in the application. */
real sum(real a, real b) { return a + b; }
real difference(real a, real b) { return a - b; }
real product(real a, real b) { return a * b; }
real quotient(real a, real b) { return a / b; }
real root(real a, real b) { return __builtin_sqrtl(a); }
real less(real a, real b) { return a < b; }
real whole(real a, real b) { volatile int n = a; return n; }
real logarithm(real a, real b) { return logl(a) + 1; }

/* These must keep their shape, whatever the compiler. */
#define X87(name, code) \
    real name(real a, real b) { \
        double near = b, *pointer = &near; \
        __asm__ volatile(code : "+t"(a), "+r"(pointer) : "u"(b) : "memory", "cc", "rax"); \
        return a; \
    }
X87(narrowed, "fstpl (%1); fldl (%1)")
X87(scaled, "fscale")
X87(second, "fld %%st(1); fmul %%st, %%st(1); fstp %%st(0)")
X87(moved_on, "fdivl (%1); add $8, %1; jz 1f; nop; 1: fnop")
X87(overwritten, "fdivl (%1); movq $1, (%1); fnop")
X87(read_back, "fstl (%1); mov (%1), %%rax; fnop")
X87(branched, "fcomi; jp 1f; nop; 1: fnop")
X87(status_read, "fprem; fnstsw %%ax; fnop")
X87(overfull, ".rept 8; fld1; .endr; fnop")

#else
enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW };
typedef real (*operation)(real, real);

static int compare(const char *name) {
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    static const real numbers[] = {0, -0.75L, 3.3L, 1e5L, -1e5L, LDBL_MAX, -1e4000L, LDBL_MIN * 1.7L, -1e-4000L, INFINITY, NAN};
    operation function = dlsym(RTLD_DEFAULT, name);
    int trapped = 0, count = sizeof numbers / sizeof *numbers;
    for (int round = 0; round < 4 * count * count; round++) {
        real a = numbers[round % count], b = numbers[round / count % count];
        fesetround(modes[round / count / count]);
        volatile real expected = function(a, b);
        trapped += fetestexcept(TRAPS) != 0;
        feclearexcept(FE_ALL_EXCEPT), feenableexcept(TRAPS);
        volatile real found = function(a, b);
        int flags = fetestexcept(TRAPS), traps = fedisableexcept(TRAPS);
        if (memcmp((void *)&expected, (void *)&found, 10) || flags || traps != TRAPS)
            printf("%s(%La, %La) in round %d: %La for %La, flags %x, traps %x\n", name, a, b, round, found, expected, flags, traps);
        feclearexcept(FE_ALL_EXCEPT);
    }
    return trapped;
}

static volatile real zero = 0, huge = LDBL_MAX, result;

int main(int argc, char **argv) {
    if (strcmp(argv[1], "compare") == 0) {
        for (int index = 2; index < argc; index++)
            if (!compare(argv[index])) printf("%s never trapped\n", argv[index]);
        return 0;
    }
    operation function = dlsym(RTLD_DEFAULT, argv[1]);
    real a = strcmp(argv[2], "huge") == 0 ? huge : strcmp(argv[2], "nan") == 0 ? NAN : zero;
    feenableexcept(TRAPS);
    result = function(a, zero);
    printf("%Lf\n", result), fflush(stdout);
    if (argc > 3) result = zero / zero;
}
#endif
