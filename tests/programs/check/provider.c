/* A libfabric provider that crashes as it starts, or with -DLATE when it is asked what it offers. */
#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
                    const struct fi_info *hints, struct fi_info **info) {
    return *(volatile int *)8;
}

static int open_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) { return -1; }

static struct fi_provider provider = {
    .version = 1, .fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), .name = "brittle",
    .getinfo = get_info, .fabric = open_fabric};

FI_EXT_INI {
#ifndef LATE
    *(volatile int *)8 = 1;
#endif
    return &provider;
}
