/* A working libfabric provider named psm2, made of fabtrace's, that starts Debian's libpsm2 as it opens the object
 * named by $OPENS: fabric, domain or endpoint. Link it with -lpsm2, and give the path of fabtrace's as -DBASE.
 * With OPENS=exit it exits instead, as it opens an endpoint in a fork of the rank. */
#define fi_prov_ini start_psm2
#include "../../samples/isa-mismatch-provider.c"
#undef fi_prov_ini
#include <dlfcn.h>
#include <rdma/fi_domain.h>
#include <rdma/providers/fi_prov.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct fi_provider base, provider;
static struct fi_ops_fabric base_fabric, fabric_ops;
static struct fi_ops_domain base_domain, domain_ops;

static void opening(const char *object) {
    if (strcmp(getenv("OPENS"), object) == 0) start_psm2();
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint, void *context) {
    opening("endpoint");
    if (strcmp(getenv("OPENS"), "exit") == 0 && getpid() != atoi(getenv("RANKS_PID"))) exit(1);
    return base_domain.endpoint(domain, info, endpoint, context);
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    opening("domain");
    int result = base_fabric.domain(fabric, info, domain, context);
    if (result) return result;
    domain_ops = base_domain = *(*domain)->ops;
    domain_ops.endpoint = open_endpoint;
    (*domain)->ops = &domain_ops;
    return 0;
}

static int open_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    opening("fabric");
    int result = base.fabric(attributes, fabric, context);
    if (result) return result;
    fabric_ops = base_fabric = *(*fabric)->ops;
    fabric_ops.domain = open_domain;
    (*fabric)->ops = &fabric_ops;
    return 0;
}

FI_EXT_INI {
    struct fi_provider *(*start)(void) = dlsym(dlopen(BASE, RTLD_NOW), "fi_prov_ini");
    provider = base = *start();
    provider.name = "psm2", provider.version = FI_VERSION(999, 0), provider.fabric = open_fabric;
    return &provider;
}
