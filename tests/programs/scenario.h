/* A test program is a set of named scenarios. Its first argument picks one. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scenario {
    const char *name;
    void (*run)(void);
};
extern struct scenario __start_scenarios[], __stop_scenarios[];

#define SCENARIO(name)                                                                        \
    static void name(void);                                                                   \
    static struct scenario name##_entry __attribute__((used, section("scenarios"))) = {#name, name}; \
    static void name(void)

static volatile int *volatile nowhere;

__attribute__((unused)) static void say(const char *text) {
    if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(98);
}

__attribute__((unused)) static int recurse(volatile int depth) {
    return depth < 0 ? 0 : recurse(depth + 1) + depth;
}

int main(int argc, char **argv) {
    for (struct scenario *scenario = __start_scenarios; scenario < __stop_scenarios; scenario++)
        if (argc > 1 && strcmp(argv[1], scenario->name) == 0) return scenario->run(), 0;
    return 99;
}
