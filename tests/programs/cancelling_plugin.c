// A plug-in whose destructor, which runs under the loader's lock, cancels a thread beneath a frame of the library's.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

static pthread_t thread;
static sem_t is_waiting;

static void wait_for_ever(int signal) {
    sem_post(&is_waiting);
    for (;;) pause();
}

static void *faults(void *nowhere) {
    signal(SIGSEGV, wait_for_ever);
    return *(void *volatile *)nowhere;
}

void start(void) {
    sem_init(&is_waiting, 0, 0);
    pthread_create(&thread, NULL, faults, NULL);
    sem_wait(&is_waiting);
}

__attribute__((destructor)) static void stop(void) {
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}
