/* An enum constant that needs 64 bits, as verbs.h and libfabric's headers have. */
#include <stdint.h>
#include <stdio.h>

__extension__
enum mask { MASK_FIRST = (uint64_t)1 << 0, MASK_EXTENDED = (uint64_t)1 << 62 };

int main(void) {
    volatile int shift = 62;
    uint64_t constant = MASK_EXTENDED;
    if (constant == (uint64_t)1 << shift) return 0;
    printf("the enum constant (uint64_t)1 << 62 has the value 0x%lx\n", (unsigned long)constant);
    return 1;
}
