/* usage: dies FAULT [HANDLER]
 *
 * Dies of one fault, under one of the kinds of crash handler that MPI programs have. */
#define _GNU_SOURCE
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *wanted;
static volatile int zero;
static volatile double nothing;
static volatile long double long_nothing;
static int *volatile nowhere = (int *)0x18;
static void (*volatile no_function)(void) = (void (*)(void))0x40;
static sigjmp_buf probe;
static volatile sig_atomic_t handling;

static int is(const char *name) { return strcmp(wanted, name) == 0; }

static int descend(int depth) {
    volatile char frame[512];
    frame[0] = (char)depth;
    return zero ? 0 : descend(depth + 1) + frame[0];
}

__attribute__((noinline)) static void *fail(void *unused) {
    if (is("write")) *nowhere = 1;
    if (is("read")) zero = *nowhere;
    if (is("wild")) zero = *(volatile int *)0xdeadbeefdeadbeef;
    if (is("jump")) no_function();
    if (is("divide")) zero = (zero + 7) / zero;
    if (is("trap")) __builtin_trap();
    if (is("xop")) __asm__ volatile("vprotd $1, %xmm0, %xmm0");
    if (is("avx2")) __asm__ volatile("vinserti128 $1, %xmm1, %ymm0, %ymm0");
    if (is("overflow")) descend(0);
    if (is("assert")) assert(zero == 1);
    if (is("sse") || is("x87")) feenableexcept(FE_INVALID | FE_DIVBYZERO);
    if (is("sse")) nothing = nothing / nothing;
    if (is("x87")) long_nothing = 1 / long_nothing;
    if (is("bus")) zero = *(int *)mmap(NULL, 4096, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0);
    if (is("free")) {
        void *volatile block = malloc(32);
        free(block);
        free(block);
    }
    if (is("raise")) raise(SIGSEGV);
    if (is("sent") || is("quit")) {
        pid_t self = getpid();
        volatile int *spinning = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (fork() == 0) {
            while (!*spinning) usleep(1000);
            _exit(kill(self, is("sent") ? SIGSEGV : SIGQUIT));
        }
        while (!zero) *spinning = 1;
    }
    return unused;
}

static void raise_again(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void give_up(int number) {
    (void)number;
    signal(SIGABRT, SIG_DFL);
    abort();
}

static void crash_too(int number) {
    signal(number, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    *(volatile int *)(0x1000L + zero) = 1;
}

static void hang(int number) {
    handling = number;
    for (;;) pause();
}

static void go_on(int number) { siglongjmp(probe, number); }

static void fail_in_handler(int number) {
    (void)number;
    fail(NULL);
}

static void handle(void (*handler)(int), int flags) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    int fatal[] = {SIGILL, SIGFPE, SIGSEGV, SIGBUS, SIGABRT};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        sigaction(fatal[i], &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

int main(int argc, char **argv) {
    wanted = argc > 2 ? argv[2] : "none";
    pthread_t thread;
    if (is("reraise")) handle(raise_again, 0);
    if (is("reraise-info")) handle(raise_again, SA_SIGINFO);
    if (is("reraise-altstack")) handle(raise_again, SA_SIGINFO | SA_ONSTACK);
    if (is("reraise-at-once")) handle(raise_again, SA_NODEFER | SA_ONSTACK);
    if (is("abort")) handle(give_up, SA_ONSTACK);
    if (is("abort-info")) handle(give_up, SA_SIGINFO | SA_ONSTACK);
    if (is("crash")) handle(crash_too, SA_SIGINFO | SA_ONSTACK);
    if (is("hang")) handle(hang, SA_SIGINFO);
    int threaded = is("thread") || is("hang"), timer = is("timer");
    if (timer) {
        /* A CPU probe that the program survives, then a handler that is part of its work. */
        signal(SIGILL, go_on);
        if (!sigsetjmp(probe, 1)) __builtin_trap();
        signal(SIGILL, SIG_DFL);
        signal(SIGALRM, fail_in_handler);
    }
    wanted = argv[1];
    if (timer) {
        ualarm(1000, 0);
        while (!zero) {}
    } else if (threaded) {
        pthread_create(&thread, NULL, fail, NULL);
        while (!handling) usleep(1000);
        give_up(0);
    }
    fail(NULL);
    return 0;
}
