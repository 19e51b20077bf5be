// usage: fabric unmet | recovers | killed | too-new | truncates | peeks | flood TIMES
// A plain libfabric program. With -DBOUND='"FABRIC_1.1"' it binds that version of fi_getinfo.
#include <errno.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#ifdef BOUND
__asm__(".symver fi_getinfo, fi_getinfo@" BOUND);
#endif

#define NEED(condition) do { if (!(condition)) { fprintf(stderr, "line %d failed\n", __LINE__); exit(1); } } while (0)

static const int VERSION = FI_VERSION(1, 9);

/* Debian's headers are older than this function. */
int fi_fabric2(struct fi_info *, struct fid_fabric **, uint64_t, void *);

static int use_an_endpoint(struct fi_info *info, int peeks) {
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_cq *cq;
    struct fid_av *av;
    struct fid_ep *ep;
    struct fid_mr *mr;
    char name[64], bytes[32] = "";
    size_t length = sizeof name;
    fi_addr_t self;
#ifdef SECOND_FORM
    struct fi_param *variables;
    NEED(!fi_getparams(&variables, &(int){0}));
    fi_freeparams(variables);
    NEED(!fi_fabric2(info, &fabric, 0, NULL));
#else
    NEED(!fi_fabric(info->fabric_attr, &fabric, NULL));
#endif
    NEED(!fi_domain(fabric, info, &domain, NULL));
    NEED(!fi_cq_open(domain, &(struct fi_cq_attr){.size = 64, .format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    NEED(!fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    NEED(!fi_endpoint(domain, info, &ep, NULL));
    NEED(!fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV) && !fi_ep_bind(ep, &av->fid, 0) && !fi_enable(ep));
    NEED(!fi_mr_reg(domain, bytes, sizeof bytes, FI_SEND | FI_RECV, 0, 1, 0, &mr, NULL));
    NEED(!fi_getname(&ep->fid, name, &length) && fi_av_insert(av, name, 1, &self, 0, NULL) == 1);
    struct fi_cq_err_entry entry = {0};
    if (peeks) {
        NEED(!fi_trecvmsg(ep, &(struct fi_msg_tagged){.addr = FI_ADDR_UNSPEC}, FI_PEEK));
        NEED(fi_cq_read(cq, &entry, 1) == -FI_EAVAIL && fi_cq_readerr(cq, &entry, 0) == 1 && entry.err == FI_ENOMSG);
        NEED(fi_av_insert(av, memset(name, 0, sizeof name), 1, &self, 0, NULL) == 0);
        return puts("peeked"), 1;
    }
    NEED(!fi_recv(ep, bytes, 4, NULL, FI_ADDR_UNSPEC, NULL));
    while (fi_send(ep, bytes + 16, 16, NULL, self, NULL) == -FI_EAGAIN) fi_cq_read(cq, &entry, 0);
    while (fi_cq_read(cq, &entry, 1) != -FI_EAVAIL) {}
    NEED(fi_cq_readerr(cq, &entry, 0) == 1);
    return 1;
}

int main(int argc, char **argv) {
    struct fi_info *hints = fi_allocinfo(), *info;
    hints->ep_attr->type = FI_EP_RDM;
    hints->caps = FI_MSG;
    hints->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
    if (!strcmp(argv[1], "too-new")) return fi_getinfo(FI_VERSION(9, 0), NULL, NULL, 0, hints, &info) != 0;
    if (!strcmp(argv[1], "flood")) {
        for (long times = atol(argv[2]); times > 0; times--) NEED(fi_getinfo(FI_VERSION(9, 0), NULL, NULL, 0, hints, &info));
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld\n", usage.ru_maxrss);
        return 1;
    }
    if (!strcmp(argv[1], "truncates")) {
        NEED(!fi_getinfo(VERSION, "127.0.0.1", NULL, FI_SOURCE, hints, &info));
        return use_an_endpoint(info, 0);
    }
    if (!strcmp(argv[1], "peeks")) {
        hints->caps = FI_TAGGED;
        hints->fabric_attr->prov_name = NULL;
        NEED(!fi_getinfo(VERSION, NULL, NULL, 0, hints, &info));
        return use_an_endpoint(info, 1);
    }
    hints->caps |= FI_MULTICAST;
    NEED(fi_getinfo(VERSION, NULL, NULL, 0, hints, &info) == -FI_ENODATA);
    if (!strcmp(argv[1], "killed")) raise(SIGKILL);
    if (!strcmp(argv[1], "unmet")) return 1;
    hints->caps = FI_MSG;
    NEED(!fi_getinfo(VERSION, NULL, NULL, 0, hints, &info));
    return argc > 2 ? atoi(argv[2]) : 0;
}
