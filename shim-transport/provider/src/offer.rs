//! What the provider can do, and whether that meets a caller's hints.

use std::ffi::{CStr, c_char, c_int};

use fabtrace_libfabric::*;
use fabtrace_transport_core::{Address, INJECT_LIMIT};
use fabtrace_transport_system::MAX_PIECES;

use crate::NAME;
use crate::allocation::Info;

const KINDS: u64 = FI_MSG | FI_TAGGED | FI_RMA;
const DIRECTIONS: u64 = FI_SEND | FI_RECV;
const ACCESSES: u64 = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
const REACH: u64 = FI_LOCAL_COMM | FI_REMOTE_COMM;
const CAPS: u64 = KINDS | DIRECTIONS | ACCESSES | REACH | FI_DIRECTED_RECV | FI_MULTI_RECV | ON_REQUEST;
/// MPICH and Intel MPI take whatever is advertised, and their own emulation of atomics has no limit on size.
const ON_REQUEST: u64 = FI_ATOMIC | FI_REMOTE_CQ_DATA;
const TX_CAPS: u64 = KINDS | FI_ATOMIC | FI_SEND | FI_READ | FI_WRITE;
const RX_CAPS: u64 =
    KINDS | FI_ATOMIC | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV;
const SEND_FLAGS: u64 = FI_COMPLETION
    | FI_INJECT
    | FI_INJECT_COMPLETE
    | FI_TRANSMIT_COMPLETE
    | FI_DELIVERY_COMPLETE
    | FI_MATCH_COMPLETE;
const RECEIVE_FLAGS: u64 = FI_COMPLETION | FI_MULTI_RECV;
/// Queues grow as needed. These are the sizes that are promised.
const QUEUE_SIZE: usize = 1 << 18;
/// There is no limit on objects either, so a caller who asks for more is promised more.
const OBJECTS: usize = 1 << 10;
const PROTOCOL_VERSION: u32 = 1;
const MAX_MESSAGE: usize = isize::MAX as usize;

/// # Safety
/// `hints` must be null or valid for `abi`, and `out` writable.
pub unsafe fn answer(
    abi: Abi,
    api: u32,
    names_a_host: bool,
    hints: *const fi_info,
    out: *mut *mut fi_info,
) -> c_int {
    // SAFETY: as the caller promises. The offer points only to constants and into the hints.
    unsafe {
        let hints = Info::read(abi, hints);
        let is_ours = |name: *mut c_char| name.is_null() || CStr::from_ptr(name) == NAME;
        // An address holds a secret, so none can be worked out from a host and a port.
        if names_a_host || !is_ours(hints.fabric.name) || !is_ours(hints.domain.name) || !can_meet(&hints) {
            return -FI_ENODATA;
        }
        out.write(offer(&hints, api).allocate());
    }
    0
}

/// Any order of operations can be met, since a link keeps them all in order.
fn can_meet(Info { info, tx, rx, ep, domain, .. }: &Info) -> bool {
    let within = |asked: u64, have: u64| asked & !have == 0;
    within(info.caps | tx.caps | rx.caps, CAPS)
        && within(domain.caps, REACH)
        && within(tx.op_flags, SEND_FLAGS)
        && within(rx.op_flags, RECEIVE_FLAGS)
        && tx.comp_order | rx.comp_order == 0
        && info.addr_format == FI_FORMAT_UNSPEC
        && info.src_addr.is_null()
        && (info.dest_addr.is_null() || info.dest_addrlen == Address::SIZE)
        && matches!(ep.r#type, FI_EP_UNSPEC | FI_EP_RDM)
        && ep.protocol == 0
        && domain.data_progress != FI_PROGRESS_AUTO
        && ep.auth_key_size | domain.auth_key_size == 0
        && [
            (ep.max_msg_size, MAX_MESSAGE),
            (ep.tx_ctx_cnt.max(ep.rx_ctx_cnt), 1),
            (domain.max_ep_tx_ctx.max(domain.max_ep_rx_ctx), 1),
            (domain.max_ep_stx_ctx.max(domain.max_ep_srx_ctx), 0),
            (ep.protocol_version as usize, PROTOCOL_VERSION as usize),
            (domain.cq_data_size.max(domain.mr_key_size), 8),
            (tx.rma_iov_limit, 1),
            (tx.inject_size, INJECT_LIMIT),
            (tx.size.max(rx.size), QUEUE_SIZE),
            (tx.iov_limit.max(rx.iov_limit).max(domain.mr_iov_limit), MAX_PIECES),
        ]
        .iter()
        .all(|(asked, have)| asked <= have)
}

/// Asking for no kind, or no direction, means all of them.
fn granted(asked: u64) -> u64 {
    let or_all = |group: u64| if asked & group == 0 { group } else { 0 };
    let caps = if asked == 0 {
        CAPS & !ON_REQUEST
    } else {
        asked | or_all(KINDS | FI_ATOMIC) & KINDS | or_all(DIRECTIONS) | REACH
    };
    if caps & (FI_RMA | FI_ATOMIC) == 0 { caps } else { caps | or_all(ACCESSES) }
}

fn offer(hints: &Info, api: u32) -> Info {
    let (caps, name) = (granted(hints.info.caps), NAME.as_ptr().cast_mut());
    let or = |asked: u32, default: u32| if asked == 0 { default } else { asked };
    let (tx, rx, domain) = (&hints.tx, &hints.rx, &hints.domain);
    Info {
        info: fi_info {
            caps,
            dest_addr: hints.info.dest_addr,
            dest_addrlen: hints.info.dest_addrlen,
            ..fi_info::ZERO
        },
        tx: fi_tx_attr {
            caps: caps & TX_CAPS,
            op_flags: tx.op_flags,
            msg_order: tx.msg_order | FI_ORDER_SAS,
            inject_size: INJECT_LIMIT,
            size: QUEUE_SIZE,
            iov_limit: MAX_PIECES,
            rma_iov_limit: 1,
            ..fi_tx_attr::ZERO
        },
        rx: fi_rx_attr {
            caps: caps & RX_CAPS,
            op_flags: rx.op_flags,
            msg_order: rx.msg_order | FI_ORDER_SAS,
            size: QUEUE_SIZE,
            iov_limit: MAX_PIECES,
            ..fi_rx_attr::ZERO
        },
        ep: fi_ep_attr {
            r#type: FI_EP_RDM,
            protocol_version: PROTOCOL_VERSION,
            max_msg_size: MAX_MESSAGE,
            max_order_raw_size: MAX_MESSAGE,
            max_order_war_size: MAX_MESSAGE,
            max_order_waw_size: MAX_MESSAGE,
            // Alternating bits say that any of the 64 can be ignored on its own.
            mem_tag_format: 0xaaaa_aaaa_aaaa_aaaa,
            tx_ctx_cnt: 1,
            rx_ctx_cnt: 1,
            ..fi_ep_attr::ZERO
        },
        domain: fi_domain_attr {
            name,
            threading: or(domain.threading, FI_THREAD_SAFE),
            control_progress: or(domain.control_progress, FI_PROGRESS_AUTO),
            data_progress: FI_PROGRESS_MANUAL,
            resource_mgmt: FI_RM_ENABLED,
            av_type: or(domain.av_type, FI_AV_TABLE),
            mr_mode: match domain.mr_mode {
                FI_MR_BASIC | FI_MR_SCALABLE => domain.mr_mode,
                _ if api < version(1, 5) => FI_MR_SCALABLE,
                _ => 0,
            },
            mr_key_size: 8,
            cq_data_size: 8,
            cq_cnt: OBJECTS.max(domain.cq_cnt),
            ep_cnt: OBJECTS.max(domain.ep_cnt),
            tx_ctx_cnt: OBJECTS.max(domain.tx_ctx_cnt),
            rx_ctx_cnt: OBJECTS.max(domain.rx_ctx_cnt),
            cntr_cnt: OBJECTS.max(domain.cntr_cnt),
            mr_cnt: OBJECTS.max(domain.mr_cnt),
            max_ep_tx_ctx: 1,
            max_ep_rx_ctx: 1,
            mr_iov_limit: MAX_PIECES,
            caps: REACH,
            max_cntr_value: u64::MAX,
            max_err_cntr_value: u64::MAX,
            ..fi_domain_attr::ZERO
        },
        // libfabric fills in the provider's name, and takes one that is there for that of a layer below.
        fabric: fi_fabric_attr { name, ..fi_fabric_attr::ZERO },
    }
}
