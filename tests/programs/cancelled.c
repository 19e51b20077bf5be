// Threads that are cancelled, or end, beneath a frame of the library's.
#include <dlfcn.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void *asks_libfabric(void *unused) {
    struct fi_info *offers;
    pthread_cancel(pthread_self());
    fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, NULL, &offers);
    pthread_testcancel();
    return unused;
}

static void leave(int signal) { pthread_exit(PTHREAD_CANCELED); }

static void *ends_in_its_handler(void *nowhere) {
    signal(SIGSEGV, leave);
    return *(void *volatile *)nowhere;
}

// The argument names another unwinder, to be loaded first.
int main(int count, char **arguments) {
    if (count > 1 && !dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL)) return 2;
    void *(*routines[])(void *) = {asks_libfabric, ends_in_its_handler};
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, routines[i], NULL);
        pthread_join(thread, &result);
        dprintf(1, "%d\n", result == PTHREAD_CANCELED);
    }
    _exit(0); // libfabric may have been left locked, and its destructor would wait.
}
