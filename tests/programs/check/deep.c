/* Keeps MIB MiB on the stack. */
#include <stdio.h>

#ifndef MIB
#define MIB 16
#endif

int main(void) {
    char line[(size_t)MIB << 20];
    return fgets(line, 80, stdin) != NULL;
}
