// Opens each argument, in a process that has a flight recorder.
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdio.h>

int main(int argc, char **argv) {
    struct fi_info *info;
    fi_getinfo(FI_VERSION(9, 0), NULL, NULL, 0, NULL, &info);
    while (*++argv) puts(dlopen(*argv, RTLD_NOW) ? "opened" : dlerror());
}
