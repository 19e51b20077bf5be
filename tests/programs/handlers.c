/* A program with signal handlers of its own. It must print and end the same with the library as without. */
#include "scenario.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

static void handle(int signal, void (*handler)(), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(signal, &action, NULL);
}

static void greet(int signal) { say("handler\n"); }

static void show(int signal) {
    struct sigaction action;
    sigaction(signal, NULL, &action);
    const char *name = action.sa_handler == SIG_DFL ? "default" : action.sa_handler == SIG_IGN ? "ignored"
                     : action.sa_handler == greet ? "greet" : "a stranger";
    printf("%d: %s, flags %x, blocks usr1: %d\n", signal, name, action.sa_flags & ~0x4000000,
           sigismember(&action.sa_mask, SIGUSR1));
    fflush(stdout);
}

SCENARIO(dispositions) {
    static const int faults[] = {SIGILL, SIGFPE, SIGSEGV, SIGBUS, SIGABRT};
    for (int index = 0; index < 5; index++) {
        int fault = faults[index];
        show(fault);
        handle(fault, greet, SA_RESETHAND | SA_NODEFER), show(fault);
        raise(fault), show(fault);
        printf("%d\n", signal(fault, greet) == SIG_DFL), show(fault);
        siginterrupt(fault, 1), show(fault);
        siginterrupt(fault, 0), show(fault);
        printf("%d\n", sysv_signal(fault, SIG_IGN) == greet), show(fault);
    }
    printf("%d\n", signal(SIGKILL, greet) == SIG_ERR && errno == EINVAL);
}

SCENARIO(alternate_stacks) {
    stack_t own = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, off = {.ss_flags = SS_DISABLE}, seen;
    sigaltstack(&own, &seen), printf("%d %zu\n", seen.ss_flags, seen.ss_size);
    sigaltstack(&off, &seen), printf("%d %zu\n", seen.ss_flags, seen.ss_size);
    sigaltstack(NULL, &seen), printf("%d %zu\n", seen.ss_flags, seen.ss_size);
}

SCENARIO(ignoring_outlives_exec) {
    signal(SIGBUS, SIG_IGN);
    execlp("sh", "sh", "-c", "kill -BUS $$; echo alive", NULL);
}

SCENARIO(vfork_child_resets_handlers) {
    handle(SIGILL, greet, 0);
    if (vfork() == 0) signal(SIGILL, SIG_DFL), _exit(0);
    wait(NULL), raise(SIGILL);
}

/* Long enough for a forgotten deadline to strike, which would also cut the sleep short. */
static void carry_on(void) { printf("slept: %d\n", usleep(400 * 1000)); }

static sigjmp_buf before_probe;
static void jump_back(int signal) { siglongjmp(before_probe, 1); }
SCENARIO(probe) {
    handle(SIGILL, jump_back, 0);
    if (sigsetjmp(before_probe, 1) == 0) __asm__ volatile("vprotd $7, %xmm0, %xmm0");
    signal(SIGILL, SIG_DFL), carry_on();
}
SCENARIO(probe_then_exit_3) { probe(), exit(3); }

static ucontext_t before_fault;
static void resume(int signal) { setcontext(&before_fault); }
SCENARIO(leaves_by_setcontext) {
    static volatile int tried;
    handle(SIGSEGV, resume, 0), getcontext(&before_fault);
    if (!tried++) *nowhere = 1;
    carry_on();
}

static ucontext_t abandoned;
static void swap_back(int signal) { swapcontext(&abandoned, &before_fault); }
SCENARIO(leaves_by_swapcontext) {
    static volatile int tried;
    handle(SIGILL, swap_back, 0), getcontext(&before_fault);
    if (!tried++) __builtin_trap();
    carry_on();
}

static int nap_deep_down(int depth) {
    if (depth > 0) return nap_deep_down(depth - 1) + 1;
    for (int nap = 0; nap < 60; nap++) usleep(10 * 1000);
    return 0;
}

static void *landing[5];
static void jump_unseen(int signal) { __builtin_longjmp(landing, 1); }
SCENARIO(leaves_unseen) {
    handle(SIGSEGV, jump_unseen, 0);
    if (__builtin_setjmp(landing) == 0) *nowhere = 1;
    nap_deep_down(0), nap_deep_down(400);
    say("went on\n"), exit(3);
}

static void exit_1(int signal) { _exit(1); }
SCENARIO(probe_in_a_fork) {
    int status;
    if (fork() == 0) handle(SIGILL, exit_1, 0), __builtin_trap();
    wait(&status), printf("%x\n", status);
}

static void skip_instruction(int signal, siginfo_t *info, ucontext_t *context) {
    char *here = __builtin_frame_address(0), *interrupted = (char *)context->uc_mcontext.gregs[REG_RSP];
    volatile char more_than_an_alternate_stack[1 << 20];
    more_than_an_alternate_stack[0] = errno;
    printf("%p, errno %d, same stack: %d\n", info->si_addr, errno, interrupted > here && interrupted - here < 1 << 16);
    context->uc_mcontext.gregs[REG_RIP] += 2;
    context->uc_mcontext.fpregs->_xmm[7].element[0] = 42;
}
SCENARIO(edits_its_context) {
    int edited;
    handle(SIGSEGV, skip_instruction, SA_SIGINFO), errno = 77;
    __asm__ volatile("movl (%%rax), %%eax; movd %%xmm7, %0" : "=b"(edited) : "a"(8) : "xmm7", "memory");
    printf("%d, errno %d\n", edited, errno), carry_on();
}

static void unprotect_slowly(int signal, siginfo_t *info) {
    carry_on(), mprotect(info->si_addr, 4096, PROT_READ);
}
SCENARIO(waits_at_a_safepoint) {
    handle(SIGSEGV, unprotect_slowly, SA_SIGINFO);
    printf("%d\n", *(volatile char *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SCENARIO(survives_raised_abort) { handle(SIGABRT, greet, 0), raise(SIGABRT), carry_on(); }

static void *leave(void *unused) { pthread_exit(unused); }
static int mapping_count(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int letter; (letter = getc(maps)) != EOF;) count += letter == '\n';
    return fclose(maps), count;
}
SCENARIO(threads_leak_nothing) {
    int before = mapping_count();
    for (int index = 0; index < 500; index++) {
        pthread_t thread;
        pthread_create(&thread, NULL, leave, NULL), pthread_join(thread, NULL);
    }
    printf("%d\n", mapping_count() - before < 50);
}

/* From here on, each dies of a write through a null pointer, after its handler has run. */

static void reraise(int number) { greet(number), signal(number, SIG_DFL), raise(number); }
static void call_abort(int signal) { greet(signal), abort(); }
static void call_exit(int signal) { greet(signal), exit(5); }
static void fault_again(int signal) { greet(signal), __builtin_trap(); }
static void hang(int signal) {
    for (greet(signal);;) pause();
}

SCENARIO(reraises) { handle(SIGSEGV, reraise, 0), *nowhere = 1; }
SCENARIO(reraises_at_once) { handle(SIGSEGV, reraise, SA_NODEFER), *nowhere = 1; }
SCENARIO(runs_once) { handle(SIGSEGV, greet, SA_RESETHAND), *nowhere = 1; }
SCENARIO(aborts) { handle(SIGSEGV, call_abort, 0), *nowhere = 1; }
SCENARIO(exits) { handle(SIGSEGV, call_exit, 0), *nowhere = 1; }
SCENARIO(exits_at_once) { handle(SIGSEGV, exit_1, 0), *nowhere = 1; }
SCENARIO(exits_quickly) { handle(SIGSEGV, quick_exit, 0), *nowhere = 1; }
SCENARIO(faults_again) { handle(SIGSEGV, fault_again, 0), *nowhere = 1; }
SCENARIO(after_a_probe) { probe(), fflush(stdout), *nowhere = 1; }
SCENARIO(on_a_small_stack) {
    stack_t own = {.ss_sp = malloc(1 << 14), .ss_size = 1 << 14};
    sigaltstack(&own, NULL), handle(SIGSEGV, reraise, SA_ONSTACK), *nowhere = 1;
}

/* As UCX does: it reaches the C library directly, and puts back what it displaced. */
extern int __sigaction(int, const struct sigaction *, struct sigaction *);
static struct sigaction displaced;
static void restore_and_raise(int signal) { greet(signal), __sigaction(signal, &displaced, NULL), raise(signal); }
SCENARIO(bypasses_the_hook) {
    pthread_t thread;
    __sigaction(SIGSEGV, &(struct sigaction){.sa_handler = restore_and_raise}, &displaced);
    pthread_create(&thread, NULL, leave, NULL), *nowhere = 1;
}

SCENARIO(hangs) { handle(SIGSEGV, hang, 0), *nowhere = 1; }
SCENARIO(hangs_over_a_constant) { handle(SIGSEGV, hang, 0), *(volatile char *)"constant" = 1; }
SCENARIO(returns_into_abort) { handle(SIGABRT, greet, 0), abort(); }
SCENARIO(has_no_room) { handle(SIGSEGV, reraise, 0), recurse(0); }

/* The kernel can't push the handler's frame, so it sends a SIGSEGV that no instruction will raise again. */
SCENARIO(no_room_for_another_signal) {
    char *forbidden = mmap(NULL, 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long call = SYS_kill;
    handle(SIGUSR1, greet, 0);
    __asm__ volatile("xchg %1, %%rsp; syscall; xchg %1, %%rsp"
                     : "+a"(call) : "b"(forbidden + 65536), "D"(getpid()), "S"(SIGUSR1) : "rcx", "r11", "memory");
    say("survived\n");
}

static void *kill_the_process(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    usleep(100000);
    kill(getpid(), SIGABRT);
    pause();
}

SCENARIO(kills_itself_on_another_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, kill_the_process, NULL);
    pthread_join(thread, NULL);
}
