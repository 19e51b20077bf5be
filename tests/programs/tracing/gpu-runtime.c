// Stands in for a GPU's runtime: device memory is address space that the CPU may not touch.
#include <sys/mman.h>

int cudaMalloc(void **pointer, unsigned long size) {
    *pointer = mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *pointer == MAP_FAILED;
}
