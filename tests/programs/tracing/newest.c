// With -DLIBRARY, a stand-in for the newest libfabric and libibverbs. Without, a program that fails a call to each.
#include <errno.h>
#include <rdma/fabric.h>

struct region_request { size_t length; int access; uint64_t mask, iova; void *address; };
void *ibv_reg_mr_ex(void *domain, struct region_request *request);

#ifdef LIBRARY
void *ibv_reg_mr_ex(void *domain, struct region_request *request) {
    errno = EINVAL;
    return NULL;
}

// It reads a field that has been added to the end of the endpoint's attributes.
int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **info) {
    static struct fi_info offer;
    if (hints && (hints->caps & FI_HMEM || *(void **) (hints->ep_attr + 1))) return -FI_ENODATA;
    *info = &offer;
    return 0;
}
#else
int main(void) {
    struct fi_info *info;
    fi_getinfo(FI_VERSION(2, 7), NULL, NULL, 0, &(struct fi_info){.caps = FI_MSG | FI_HMEM}, &info);
    return !ibv_reg_mr_ex(NULL, &(struct region_request){.length = 4096, .access = 1, .address = (void *) 0x5000});
}
#endif
