/* Runs a command with cross-memory attach denied. */
#include "../deny_cma.h"

int main(int argc, char **argv) {
    deny_cross_memory_attach();
    if (argc > 1) execvp(argv[1], argv + 1);
    return 127;
}
