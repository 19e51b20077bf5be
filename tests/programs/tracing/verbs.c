// usage: verbs works | register BYTES [TIMES] | large-queue | no-peer | query
// A plain verbs program. It exits with 1 after the first call that fails.
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef PRODUCER
__asm__(".ident \"" PRODUCER "\"");
#endif

#define NEED(condition) do { if (!(condition)) { fprintf(stderr, "line %d failed\n", __LINE__); exit(1); } } while (0)

static void connect_to(struct ibv_qp *qp, union ibv_gid gid, uint32_t peer) {
    struct ibv_qp_attr a = {.qp_state = IBV_QPS_INIT, .port_num = 1};
    NEED(!ibv_modify_qp(qp, &a, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    a = (struct ibv_qp_attr){.qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.dgid = gid, .sgid_index = 1, .hop_limit = 1}}};
    NEED(!ibv_modify_qp(qp, &a, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    a = (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS, .timeout = 10, .retry_cnt = 1, .rnr_retry = 7};
    NEED(!ibv_modify_qp(qp, &a, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
        IBV_QP_MAX_QP_RD_ATOMIC));
}

static void send_nothing(struct ibv_qp *qp) {
    struct ibv_send_wr send = {.wr_id = 7, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}, *bad;
    NEED(!ibv_post_send(qp, &send, &bad));
}

int main(int argc, char **argv) {
    struct ibv_device **devices = ibv_get_device_list(NULL);
    NEED(devices && devices[0]);
    struct ibv_context *context = ibv_open_device(devices[0]);
    NEED(context);
    struct ibv_device_attr device;
    NEED(!ibv_query_device(context, &device));
    if (!strcmp(argv[1], "query")) return 0;

    struct ibv_device_attr_ex extended;
    struct ibv_port_attr port;
    union ibv_gid gid;
    NEED(!ibv_query_device_ex(context, NULL, &extended) && !ibv_query_port(context, 1, &port));
    NEED(port.state == IBV_PORT_ACTIVE);
    NEED(!ibv_query_gid(context, 1, 1, &gid));
    if (!strcmp(argv[1], "works")) {
        struct ibv_gid_entry table[16];
        NEED(ibv_query_gid_table(context, table, 16, 0) > 0);
        // Soft-RoCE has no such queue.
        NEED(!ibv_create_srq_ex(context, &(struct ibv_srq_init_attr_ex){.attr.max_wr = 9, .srq_type = IBV_SRQT_TM,
            .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_TM}));
    }
    printf("%d %d\n", extended.orig_attr.max_cqe, extended.orig_attr.max_qp_wr);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    NEED(pd);
    if (!strcmp(argv[1], "register")) {
        size_t bytes = atol(argv[2]);
        for (int times = argc > 3 ? atoi(argv[3]) : 1; times > 0; times--)
            NEED(ibv_reg_mr(pd, malloc(bytes), bytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ));
        return 0;
    }

    struct ibv_cq *cq = ibv_create_cq(context, strcmp(argv[1], "large-queue") ? 2 : device.max_cqe + 1, NULL, NULL, 0);
    NEED(cq);
    struct ibv_cq_ex *new_cq = ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){.cqe = 8});
    NEED(new_cq);
    struct ibv_qp_cap room = {.max_send_wr = 16, .max_recv_wr = 16, .max_send_sge = 1, .max_recv_sge = 1};
    struct ibv_qp *one = ibv_create_qp(pd, &(struct ibv_qp_init_attr){.send_cq = cq, .recv_cq = cq, .cap = room, .qp_type = IBV_QPT_RC});
    struct ibv_cq *same = ibv_cq_ex_to_cq(new_cq);
    struct ibv_qp *other = ibv_create_qp_ex(context, &(struct ibv_qp_init_attr_ex){.send_cq = same, .recv_cq = same, .cap = room,
        .qp_type = IBV_QPT_RC, .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .pd = pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND});
    NEED(one && other);
    int works = !strcmp(argv[1], "works");
    connect_to(one, gid, works ? other->qp_num : 999);
    connect_to(other, gid, works ? one->qp_num : 999);
    struct ibv_recv_wr receive = {0}, *bad;
    if (works) NEED(!ibv_post_recv(other, &receive, &bad));
    else send_nothing(other);
    send_nothing(one);
    struct ibv_wc done;
    while (ibv_poll_cq(cq, 1, &done) == 0) {}
    while (ibv_start_poll(new_cq, &(struct ibv_poll_cq_attr){0})) {}
    ibv_end_poll(new_cq);
    if (works) {
        // Draining a send queue brings an event.
        struct ibv_async_event event;
        NEED(!ibv_modify_qp(one, &(struct ibv_qp_attr){.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1}, IBV_QP_STATE));
        NEED(!ibv_get_async_event(context, &event));
        ibv_ack_async_event(&event);
    }
    NEED(done.status == IBV_WC_SUCCESS);
}
