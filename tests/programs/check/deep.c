/* Keeps 16 MiB on the stack. */
#include <stdio.h>

int main(void) {
    char line[16 << 20];
    return fgets(line, sizeof line, stdin) != NULL;
}
