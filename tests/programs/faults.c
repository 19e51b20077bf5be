/* Every kind of fault, in a program that has no handlers and no MPI. */
#include "scenario.h"

#include <assert.h>
#include <emmintrin.h>
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>

static void run_bytes(const char *bytes, size_t length, int access) {
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, bytes, length);
    mprotect(page, 4096, access);
    ((void (*)(void))page)();
}

static void on_a_thread(void *(*routine)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    pthread_join(thread, NULL);
}

#define VPROTD "\x8f\xe8\x78\xc2\xc0\x07"

SCENARIO(xop) { __asm__ volatile("vprotd $7, %xmm0, %xmm0"); }
SCENARIO(generated_xop) { run_bytes(VPROTD "\xc3", 7, PROT_READ | PROT_EXEC); }
SCENARIO(data_that_looks_like_xop) { run_bytes(VPROTD, 6, PROT_READ | PROT_EXEC); }
SCENARIO(executable_data) { run_bytes("\xff\xff\xff\xff", 4, PROT_READ | PROT_EXEC); }
SCENARIO(plain_data) { run_bytes("\xc3", 1, PROT_READ); }
SCENARIO(null_function) { ((void (*)(void))nowhere)(); }
SCENARIO(avx2) { __asm__ volatile("vinserti128 $1, %xmm1, %ymm0, %ymm0"); }
SCENARIO(apx) { __asm__ volatile(".byte 0xd5, 0x58, 0x01, 0xc8"); }
SCENARIO(ud2) { __builtin_trap(); }
SCENARIO(raised) { raise(SIGILL); }
SCENARIO(sent) {
    if (fork() == 0) _exit(kill(getppid(), SIGILL));
    for (;;) __asm__ volatile("");
}

static volatile int seven = 7, none = 0, least = INT_MIN, minus_one = -1;
SCENARIO(divide_by_zero) { none = seven / none; }
SCENARIO(divide_overflow) { none = least / minus_one; }

static volatile double zero = 0, one = 1, huge = 1e308, tiny = 1e-300, result;
static void trap(void) { feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); }

SCENARIO(sse_invalid) { trap(), result = zero / zero; }
SCENARIO(sse_zero) { trap(), result = one / zero; }
SCENARIO(sse_overflow) { trap(), result = huge * huge; }
SCENARIO(sse_underflow) { feenableexcept(FE_UNDERFLOW), result = tiny * tiny; }
SCENARIO(sse_conversion) { trap(), none = (int)huge; }
SCENARIO(sse_second_lane) { trap(), result = _mm_sqrt_pd(_mm_set_pd(-one, one))[0]; }
SCENARIO(stale_flag) { result = zero / zero, trap(), result = one / zero; }
SCENARIO(in_libm) { trap(), result = log(zero); }
SCENARIO(avx_last_lane) {
    static const float above[8] = {1, 2, 3, 4, 5, 6, 7, 8.5}, below[8] = {1, 1, 1, 1, 1, 1, 1, 0};
    trap();
    __asm__ volatile("vmovups %0, %%ymm3; vdivps %1, %%ymm3, %%ymm0" ::"m"(above), "m"(below));
}
SCENARIO(x87) {
    static volatile long double above = 2.5, below = 0;
    trap(), above = above / below;
}

SCENARIO(null_write) { nowhere[2] = 1; }
SCENARIO(wild_pointer) { none = *(volatile int *)0xdeadbeefdeadbeef; }
SCENARIO(cut_file) { none = *(volatile char *)mmap(NULL, 4096, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0); }
SCENARIO(off_the_top_of_the_stack) {
    for (volatile int *word = (int *)__builtin_frame_address(0);; word++) none = *word;
}

static void *write_null(void *unused) { return *nowhere = 1, unused; }
static void *recurse_for_ever(void *unused) { return recurse(0), unused; }
static void *fill_large_array(void *unused) {
    volatile char array[1 << 30];
    for (size_t index = sizeof array; index > 0; index -= 512) array[index - 1] = 1;
    return unused;
}
SCENARIO(thread_null_write) { on_a_thread(write_null); }
SCENARIO(recursion) { recurse(0); }
SCENARIO(thread_recursion) { on_a_thread(recurse_for_ever); }
SCENARIO(c11_thread_recursion) {
    thrd_t thread;
    thrd_create(&thread, (thrd_start_t)recurse_for_ever, NULL), thrd_join(thread, NULL);
}
SCENARIO(large_array) { fill_large_array(NULL); }
SCENARIO(thread_large_array) { on_a_thread(fill_large_array); }

SCENARIO(assertion) { assert(seven < none); }
static void *nothing(void *unused) { return unused; }
SCENARIO(double_free) {
    on_a_thread(nothing); /* With threads, malloc aborts while it holds its lock. */
    void *volatile block = malloc(4000), *volatile fence = malloc(4000);
    free(block), free(block), free(fence);
}
