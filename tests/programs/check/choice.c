/* Ways of coming to run AVX2, one for each -D. Some test the CPU first, and some don't. */
#include <cpuid.h>
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline, noclone, unused))

int numbers[64];
double scale = 1.5;

APART __attribute__((target("avx2"))) static void fast(void) {
    __m256i eight = _mm256_loadu_si256((__m256i *)numbers);
    _mm256_storeu_si256((__m256i *)numbers, _mm256_add_epi32(eight, eight));
}

APART static void plain(void) {
    for (int i = 0; i < 8; i++) numbers[i] *= scale;
}

APART static int asks(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX2);
}

#if defined ALWAYS
void work(void) { fast(); }
#elif defined CONSTRUCTOR
__attribute__((constructor)) static void start(void) { fast(); }
void work(void) { plain(); }
#elif defined AFTER_ANOTHER_TEST
void work(void) {
    unsigned a, b, c, d;
    __cpuid(0, a, b, c, d);
    if (b == signature_AMD_ebx) puts("AMD");
    fast();
}
#elif defined BUILTIN
void work(void) { __builtin_cpu_supports("avx2") ? fast() : plain(); }
#elif defined ASKED
void work(void) { asks() ? fast() : plain(); }
#elif defined INLINE
void work(void) {
    if (asks()) __asm__ volatile("vpxor %%ymm0, %%ymm0, %%ymm0" ::: "xmm0");
}
#elif defined FLAG
static int is_new;
__attribute__((constructor)) static void start(void) {
    if (asks()) is_new = 1;
}
void work(void) { is_new ? fast() : plain(); }
#elif defined POINTER
static void (*chosen)(void) = plain;
__attribute__((constructor)) static void start(void) {
    if (asks()) chosen = fast;
}
void work(void) { chosen(); }
#elif defined CLONES
__attribute__((target_clones("avx2", "default"))) void work(void) {
    for (int i = 0; i < 64; i++) numbers[i] *= scale;
}
#elif defined FIELD
struct context { int is_new; };
APART struct context *create(void) {
    struct context *context = malloc(sizeof *context);
    context->is_new = asks();
    return context;
}
APART void use(struct context *context) { context->is_new ? fast() : plain(); }
void work(void) { use(create()); }
#elif defined SETTING
void work(void) { getenv("USE_THE_WIDE_KERNEL") ? fast() : plain(); }
#else
/* Only the compiler's flags decide. */
void work(void) {
    for (int i = 0; i < numbers[63] + 32; i++) numbers[i] += i * scale;
}
#endif

#ifndef LIBRARY
int main(void) {
    work();
    return 0;
}
#endif
