// usage: many-hosts COUNT SIZE
// Starts COUNT ranks of a job of SIZE, each on a host of its own, as a launcher would that gives the job no name.
// They all crash.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_ONCE = 16 };

int main(int argc, char **argv) {
    if (argc == 1) return *(volatile int *) 8;
    for (int rank = 0; rank < atoi(argv[1]); rank++) {
        if (rank >= AT_ONCE) wait(NULL);
        if (fork()) continue;
        char host[32];
        sprintf(host, "node%d", rank);
        if (unshare(CLONE_NEWUTS) || sethostname(host, strlen(host))) return perror("a host's name"), 1;
        setenv("PMI_RANK", host + strlen("node"), 1);
        setenv("PMI_SIZE", argv[2], 1);
        return execl(argv[0], argv[0], NULL);
    }
    while (wait(NULL) > 0) {}
}
