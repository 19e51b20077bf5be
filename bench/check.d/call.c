/* usage: call LIBRARY [FUNCTION]
 * Loads LIBRARY, and calls FUNCTION with pointers to zeroed memory. Under an emulator, a SIGILL then shows
 * that the code needs an extension; any other crash shows nothing. */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

static char zeros[6][1 << 16];

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_LAZY) : 0;
    if (!library) return 3;
    if (argc > 2) {
        void (*function)(void *, void *, void *, void *, void *, void *) = dlsym(library, argv[2]);
        if (!function) return 4;
        /* A library's own handler may hide the signal. */
        signal(SIGILL, SIG_DFL);
        function(zeros[0], zeros[1], zeros[2], zeros[3], zeros[4], zeros[5]);
    }
    _exit(0);
}
