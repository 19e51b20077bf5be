/* Crashes in a process that has little left to work with. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Once armed, any use of the allocator ends the process with this status. */
enum { MALLOC_WAS_CALLED = 97 };
static volatile int armed;
static void check(void) {
    if (armed) __asm__ volatile("syscall" ::"a"(231), "D"(MALLOC_WAS_CALLED));
}
extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
extern void *__libc_memalign(size_t, size_t);
extern void __libc_free(void *);
void *malloc(size_t size) { return check(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return check(), __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return check(), __libc_realloc(block, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
    return check(), !(*block = __libc_memalign(alignment, size));
}
void free(void *block) { check(), __libc_free(block); }

static void reraise(int number) { signal(number, SIG_DFL), raise(number); }

SCENARIO(calls_malloc) { armed = 1, nowhere = malloc(1); }
SCENARIO(without_malloc) {
    dlopen("libstdc++.so.6", RTLD_NOW); /* New thread-local storage makes its next use allocate. */
    signal(SIGSEGV, reraise), armed = 1, *nowhere = 1;
}
SCENARIO(without_malloc_or_folder) { creat("fabtrace-records", 0600), without_malloc(); }

static volatile int holding;
static int hold(struct dl_phdr_info *info, size_t size, void *unused) {
    flockfile(stderr), flockfile(stdout);
    for (holding = 1;;) pause();
}
static void *hold_locks(void *unused) { return dl_iterate_phdr(hold, NULL), unused; }
SCENARIO(with_locks_held) {
    pthread_t thread;
    pthread_create(&thread, NULL, hold_locks, NULL);
    while (!holding) usleep(1000);
    *nowhere = 1;
}

static pthread_barrier_t together;
static void *crash_together(void *unused) { return pthread_barrier_wait(&together), *nowhere = 1, unused; }
SCENARIO(on_many_threads) {
    pthread_t thread;
    pthread_barrier_init(&together, NULL, 33);
    for (int index = 0; index < 32; index++) pthread_create(&thread, NULL, crash_together, NULL);
    crash_together(NULL);
}

static void limit(int resource, rlim_t soft, rlim_t hard) { setrlimit(resource, &(struct rlimit){soft, hard}); }
static void use_all_descriptors(rlim_t hard) {
    for (limit(RLIMIT_NOFILE, 32, hard); dup(0) >= 0;) {}
}
SCENARIO(without_descriptors) { use_all_descriptors(64), *nowhere = 1; }
SCENARIO(without_descriptors_for_good) { use_all_descriptors(32), *nowhere = 1; }
SCENARIO(without_address_space) { limit(RLIMIT_AS, 0, 0), *nowhere = 1; }
SCENARIO(without_stderr) { close(2), *nowhere = 1; }
SCENARIO(with_stderr_unread) {
    int ends[2];
    pipe(ends), dup2(ends[1], 2), close(ends[0]), *nowhere = 1;
}
SCENARIO(with_stderr_full) {
    int ends[2];
    pipe2(ends, O_NONBLOCK), dup2(ends[1], 2);
    while (write(2, "x", 1) == 1) {}
    fcntl(2, F_SETFL, 0), *nowhere = 1;
}
SCENARIO(with_many_mappings) {
    for (int index = 0; index < 40000; index++) mmap(NULL, 4096, index % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *nowhere = 1;
}
SCENARIO(with_a_wrecked_stack) { __asm__ volatile("movq $8, %rsp; movq $8, %rbp; ret"); }
SCENARIO(with_a_wrecked_environment) { environ[0] = (char *)8, *nowhere = 1; }
SCENARIO(in_another_directory) { chdir("/"), *nowhere = 1; }
SCENARIO(after_exec) { execl("/proc/self/exe", "again", "in_another_directory", NULL); }
SCENARIO(inside_a_hook) { sigaction(SIGILL, (struct sigaction *)8, NULL); }
SCENARIO(at_the_file_size_limit) { limit(RLIMIT_FSIZE, 0, 0), *nowhere = 1; }

SCENARIO(in_200_forks) {
    for (int index = 0, status; index < 200; index++) {
        if (fork() == 0) *nowhere = 1;
        if (wait(&status) < 0 || !WIFSIGNALED(status) || WTERMSIG(status) != SIGSEGV) exit(1);
    }
}

/* A child of fork inherits whatever the other threads held, and a timer's handler enters hooks from within hooks. */
static void enter_hooks(int unused) {
    struct sigaction old;
    sigaction(SIGBUS, NULL, &old), sigaction(SIGBUS, &old, NULL);
}
static void *leave(void *unused) { return unused; }
static void *keep_in_hooks(void *unused) {
    for (pthread_t thread;; enter_hooks(0), dlopen("libabsent.so", RTLD_NOW))
        if (pthread_create(&thread, NULL, leave, NULL) == 0) pthread_join(thread, NULL);
}
SCENARIO(in_200_forks_amid_hooks) {
    pthread_t thread;
    signal(SIGPROF, enter_hooks);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    pthread_create(&thread, NULL, keep_in_hooks, NULL);
    in_200_forks();
}
