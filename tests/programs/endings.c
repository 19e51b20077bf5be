/* Rare ways in which a signal comes, or in which a process goes on after one. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static volatile int is_ready;

static void *fault_when_ready(void *unused) {
    while (!is_ready) {}
    *nowhere = 1;
}
SCENARIO(cancelled_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, fault_when_ready, NULL), pthread_cancel(thread);
    is_ready = 1, pthread_join(thread, NULL);
}

SCENARIO(unblocked_only_while_waiting) {
    sigset_t all, none;
    sigfillset(&all), sigemptyset(&none), sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGABRT), sigsuspend(&none), say("survived\n");
}

static void *unprotect_once_recorded(void *page) {
    while (access("fabtrace-records", F_OK) != 0) usleep(1000);
    mprotect(page, 4096, PROT_READ);
}
SCENARIO(page_appears_too_late) {
    pthread_t thread;
    void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_create(&thread, NULL, unprotect_once_recorded, page);
    is_ready = *(volatile int *)page, say("survived\n");
}

SCENARIO(raises) { raise(SIGSEGV), say("survived\n"); }
SCENARIO(aborts) { abort(); }

SCENARIO(watchdog) {
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
    while (!is_ready) {}
}

/* A thread may send itself any of the kernel's signals. */
static void send_as_the_kernel(int signal, int code) {
    siginfo_t info = {.si_signo = signal, .si_code = code};
    info.si_addr = code == SI_KERNEL ? NULL : (void *)&is_ready;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal, &info);
}

SCENARIO(damaged_memory) { send_as_the_kernel(SIGBUS, BUS_MCEERR_AO); }

static void hang(int signal) {
    for (is_ready = 2;;) pause();
}
SCENARIO(quit_key_while_a_handler_hangs) {
    pthread_t thread;
    signal(SIGSEGV, hang), signal(SIGQUIT, SIG_DFL), is_ready = 1;
    pthread_create(&thread, NULL, fault_when_ready, NULL);
    while (is_ready != 2) usleep(1000);
    send_as_the_kernel(SIGQUIT, SI_KERNEL);
}

SCENARIO(overwritten_library) {
    system("echo 'void work(void) {}' | cc -shared -fPIC -o libwork.so -xc -");
    void (*work)(void) = dlsym(dlopen("./libwork.so", RTLD_NOW), "work");
    truncate("libwork.so", 0), work();
}

SCENARIO(dumps_no_memory) { write(open("/proc/self/coredump_filter", O_WRONLY), "0x10", 4), *nowhere = 1; }
