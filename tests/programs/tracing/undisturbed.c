/* Healthy uses of libfabric that hooks could disturb. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

static volatile sig_atomic_t ticks;

/* As a sampling profiler's unwinder does. */
static void read_own_memory(int signal) {
    char from = 0, to;
    process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1, 0);
    ticks++;
}

static int find(const char *provider) {
    struct fi_info *hints = fi_allocinfo(), *found;
    hints->fabric_attr->prov_name = strdup(provider);
    return fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &found);
}

int main(int argc, char **argv) {
    if (argc > 1) return find("tcp") == 0 && find("verbs") != 0; /* It fails for a reason of its own. */

    dlopen("libabsent.so", RTLD_NOW);
    const char *message = dlerror();
    fi_freeinfo(fi_allocinfo());
    printf("%.12s\n", message);

    int failures = 0;
    signal(SIGALRM, read_own_memory);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (ticks < 3000) {
        struct fi_info *info = fi_allocinfo();
        failures += !info || !info->fabric_attr;
        fi_freeinfo(info);
    }
    printf("%d failures\n", failures);
}
