/* The system calls that transports rest on, each made to fail. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <rdma/fabric.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

int main(void) {
    struct fi_info *offers;
    fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, NULL, &offers);

    char byte = 0, *sealed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pid_t peer = fork();
    if (peer == 0) return pause();
    process_vm_writev(peer, &(struct iovec){&byte, 1}, 1, &(struct iovec){sealed, 1}, 1, 0);
    shm_open("/no/such/folder", O_CREAT | O_RDWR, 0600);
    posix_fallocate(shm_open("/segment", O_CREAT | O_RDWR, 0600), 0, INT64_C(1) << 50);
}
