/* The structs that a library hands out must have the layout of the x86-64 ABI. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum state { STATE_DOWN, STATE_ACTIVE };
struct port { enum state state; uint8_t lane; uint64_t key; };
struct event { uint32_t kind; uint64_t address __attribute__((aligned(16))); };
struct header { uint8_t opcode; uint32_t length; } __attribute__((packed));

static int differs(const char *what, size_t found, size_t right) {
    if (found != right) printf("%s is %d, not %d\n", what, (int)found, (int)right);
    return found != right;
}

int main(void) {
    return differs("the size of an enum", sizeof(enum state), 4) ||
           differs("the offset of a 64-bit member", offsetof(struct port, key), 8) ||
           differs("the offset of an aligned member", offsetof(struct event, address), 16) ||
           differs("the size of a packed struct", sizeof(struct header), 5);
}
