// Built with -fnon-call-exceptions, it recovers from a fault by throwing from the handler.
#include <csignal>
#include <cstdio>
#include <unistd.h>

int main() {
    std::signal(SIGSEGV, [](int) { throw 7; });
    try {
        volatile int *volatile nowhere = nullptr;
        *nowhere = 1;
    } catch (int caught) {
        std::printf("caught %d, slept: %d\n", caught, usleep(400 * 1000));
    }
}
