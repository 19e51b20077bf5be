/* usage: large MEBIBYTES
 *
 * Fills that much memory, then writes through a null pointer. */
#include <stdlib.h>
#include <string.h>

static char *volatile field, *volatile nowhere;

int main(int argc, char **argv) {
    size_t size = (size_t)atoi(argv[argc - 1]) << 20;
    field = memset(malloc(size), 1, size);
    *nowhere = 1;
}
