//! The parts of `infiniband/verbs.h` that the hooks look at. Each struct is the start of the real one.

use std::ffi::{c_char, c_int, c_void};

pub type Opaque = *mut c_void;

#[repr(C)]
pub struct Device {
    _operations: [usize; 2],
    _kinds: [c_int; 2],
    pub name: [c_char; 64],
}

#[repr(C)]
pub struct Context {
    pub device: *mut Device,
    pub operations: [Opaque; 32],
    _descriptors: [c_int; 3],
    _mutex: libc::pthread_mutex_t,
    /// All ones if a `verbs_context` lies before this struct.
    pub abi_compat: usize,
}

/// An index into [`Context::operations`].
pub const POLL_CQ: usize = 11;

/// The members of `verbs_context`, by how many words before the context they lie.
pub mod extension {
    pub const SIZE: usize = 1;
    /// Zero, except in the libraries from before rdma-core, whose other members lie elsewhere.
    pub const OLD_MASK: usize = 2;
    pub const CREATE_SRQ_EX: usize = 5;
    pub const CREATE_QP_EX: usize = 7;
    pub const QUERY_DEVICE_EX: usize = 13;
    pub const CREATE_CQ_EX: usize = 15;
    pub const QUERY_PORT: usize = 40;
}

/// A protection domain, and whatever else starts with its context.
#[repr(C)]
pub struct Object {
    pub context: *mut Context,
}

#[repr(C)]
pub struct DeviceAttributes {
    pub fw_ver: [c_char; 64],
    _guids: [u64; 2],
    pub max_mr_size: u64,
    _page_sizes: u64,
    _identity: [u32; 3],
    pub max_qp: c_int,
    pub max_qp_wr: c_int,
    _scatter: [c_int; 3],
    pub max_cq: c_int,
    pub max_cqe: c_int,
}

#[repr(C)]
pub struct PortAttributes {
    pub state: u32,
    _sizes: [u32; 7],
    _pkey_table_length: u16,
    pub lid: u16,
    _link: [u8; 10],
    pub link_layer: u8,
}

#[repr(C)]
pub struct RegionRequest {
    pub length: usize,
    pub access: u32,
    _mask_and_iova: [u64; 2],
    pub addr: Opaque,
}

#[repr(C)]
pub struct QpRequest {
    _context_and_queues: [usize; 4],
    pub max_send_wr: u32,
    pub max_recv_wr: u32,
    pub max_send_sge: u32,
    _max_recv_sge: u32,
    pub max_inline_data: u32,
    pub qp_type: u32,
}

#[repr(C)]
pub struct SrqRequest {
    _context: usize,
    pub max_wr: u32,
}

#[repr(C)]
pub struct Qp {
    _owners_and_queues: [usize; 6],
    _handle: u32,
    pub qp_num: u32,
    pub state: u32,
}

#[repr(C)]
pub struct ExtendedCq {
    pub context: *mut Context,
    _owners: [usize; 2],
    _handle_and_size: [u32; 2],
    _mutex: libc::pthread_mutex_t,
    _condition: libc::pthread_cond_t,
    _counts: [u32; 3],
    pub status: u32,
    pub wr_id: u64,
    pub start_poll: Opaque,
    pub next_poll: Opaque,
}

/// This one is whole.
#[repr(C)]
pub struct Completion {
    pub wr_id: u64,
    pub status: u32,
    _opcode: u32,
    pub vendor_err: u32,
    _length_and_data: [u32; 2],
    pub qp_num: u32,
    _source: [u32; 4],
}

#[repr(C)]
pub struct Event {
    /// For an event of a port, its low half is the port's number.
    pub element: u64,
    pub event_type: u32,
}

/// A table of names, for constants that count up from `$first`.
macro_rules! counted {
    ($table:ident = $prefix:literal from $first:literal: $($name:ident)*) => {
        pub const $table: &[(&str, u32)] = &{
            let mut table = [$((concat!($prefix, stringify!($name)), $first)),*];
            let mut index = 0;
            while index < table.len() {
                table[index].1 += index as u32;
                index += 1;
            }
            table
        };
    };
}

counted!(PORT_STATES = "IBV_PORT_" from 0: NOP DOWN INIT ARMED ACTIVE ACTIVE_DEFER);
counted!(LINK_LAYERS = "IBV_LINK_LAYER_" from 0: UNSPECIFIED INFINIBAND ETHERNET);
counted!(QP_STATES = "IBV_QPS_" from 0: RESET INIT RTR RTS SQD SQE ERR);
counted!(STATUSES = "IBV_WC_" from 0:
    SUCCESS LOC_LEN_ERR LOC_QP_OP_ERR LOC_EEC_OP_ERR LOC_PROT_ERR WR_FLUSH_ERR MW_BIND_ERR BAD_RESP_ERR
    LOC_ACCESS_ERR REM_INV_REQ_ERR REM_ACCESS_ERR REM_OP_ERR RETRY_EXC_ERR RNR_RETRY_EXC_ERR LOC_RDD_VIOL_ERR
    REM_INV_RD_REQ_ERR REM_ABORT_ERR INV_EECN_ERR INV_EEC_STATE_ERR FATAL_ERR RESP_TIMEOUT_ERR GENERAL_ERR
    TM_ERR TM_RNDV_INCOMPLETE);
counted!(EVENTS = "IBV_EVENT_" from 0:
    CQ_ERR QP_FATAL QP_REQ_ERR QP_ACCESS_ERR COMM_EST SQ_DRAINED PATH_MIG PATH_MIG_ERR DEVICE_FATAL PORT_ACTIVE
    PORT_ERR LID_CHANGE PKEY_CHANGE SM_CHANGE SRQ_ERR SRQ_LIMIT_REACHED QP_LAST_WQE_REACHED CLIENT_REREGISTER
    GID_CHANGE WQ_FATAL DEVICE_SPEED_CHANGE);

pub const QP_TYPES: &[(&str, u32)] = &[
    ("IBV_QPT_RC", 2),
    ("IBV_QPT_UC", 3),
    ("IBV_QPT_UD", 4),
    ("IBV_QPT_RAW_PACKET", 8),
    ("IBV_QPT_XRC_SEND", 9),
    ("IBV_QPT_XRC_RECV", 10),
    ("IBV_QPT_DRIVER", 0xff),
];

pub const WC_WR_FLUSH_ERR: u32 = 5;
/// In the mask of `ibv_modify_qp`.
pub const QP_STATE: c_int = 1;

pub const ACCESS_FLAGS: &[(&str, u64)] = &[
    ("IBV_ACCESS_LOCAL_WRITE", 1),
    ("IBV_ACCESS_REMOTE_WRITE", 1 << 1),
    ("IBV_ACCESS_REMOTE_READ", 1 << 2),
    ("IBV_ACCESS_REMOTE_ATOMIC", 1 << 3),
    ("IBV_ACCESS_MW_BIND", 1 << 4),
    ("IBV_ACCESS_ZERO_BASED", 1 << 5),
    ("IBV_ACCESS_ON_DEMAND", 1 << 6),
    ("IBV_ACCESS_HUGETLB", 1 << 7),
    ("IBV_ACCESS_RELAXED_ORDERING", 1 << 20),
];
