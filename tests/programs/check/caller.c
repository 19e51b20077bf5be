/* Calls a library's function: always, or with -DGUARDED only on a CPU with AVX2. */
void work(void);

int main(void) {
#ifdef GUARDED
    if (__builtin_cpu_supports("avx2"))
#endif
        work();
    return 0;
}
