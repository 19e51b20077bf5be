/* A library that dies as it is loaded. */
__attribute__((constructor)) static void start(void) { __asm__ volatile("vprotd $7, %xmm0, %xmm0"); }
