/* usage: crowded THREADS FRAMES MAPPINGS
 *
 * Crashes with so many other threads, each so many frames deep, and so many mappings of a file. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_barrier_t deep;

static void *descend(void *frames) {
    if (frames) return descend((char *)frames - 1);
    for (pthread_barrier_wait(&deep);;) pause();
}

int main(int count, char **words) {
    int threads = atoi(words[1]), file = open(words[0], O_RDONLY);
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, 32 << 10);
    pthread_barrier_init(&deep, NULL, threads + 1);
    while (threads--)
        if (pthread_create(&thread, &small, descend, (void *)atol(words[2]))) return 1;
    for (int left = atoi(words[3]); left; left--) mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 4096);
    pthread_barrier_wait(&deep);
    return words[count][0];
}
