#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "start"))();
    dlclose(plugin);
    puts("closed");
}
