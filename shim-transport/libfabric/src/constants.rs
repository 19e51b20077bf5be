//! Each group also has a table of names, such as [`CAPS`], for printing.

use core::ffi::c_int;

constants! {
    CAPS: u64 {
        FI_MSG = 1 << 1, FI_RMA = 1 << 2, FI_TAGGED = 1 << 3, FI_ATOMIC = 1 << 4, FI_MULTICAST = 1 << 5,
        FI_COLLECTIVE = 1 << 6, FI_READ = 1 << 8, FI_WRITE = 1 << 9, FI_RECV = 1 << 10, FI_SEND = 1 << 11,
        FI_REMOTE_READ = 1 << 12, FI_REMOTE_WRITE = 1 << 13, FI_MULTI_RECV = 1 << 16,
        FI_REMOTE_CQ_DATA = 1 << 17, FI_TRIGGER = 1 << 20, FI_FENCE = 1 << 21, FI_AV_USER_ID = 1 << 41,
        FI_PEER = 1 << 43, FI_TAGGED_DIRECTED_RECV = 1 << 45, FI_TAGGED_MULTI_RECV = 1 << 46, FI_HMEM = 1 << 47,
        FI_RMA_PMEM = 1 << 49, FI_SOURCE_ERR = 1 << 50, FI_LOCAL_COMM = 1 << 51, FI_REMOTE_COMM = 1 << 52,
        FI_SHARED_AV = 1 << 53, FI_RMA_EVENT = 1 << 56, FI_SOURCE = 1 << 57, FI_NAMED_RX_CTX = 1 << 58,
        FI_DIRECTED_RECV = 1 << 59,
    }
    /// Flags of data transfers, besides those that are capabilities too.
    OP_FLAGS: u64 {
        FI_MORE = 1 << 18, FI_PEEK = 1 << 19, FI_COMPLETION = 1 << 24, FI_INJECT = 1 << 25,
        FI_INJECT_COMPLETE = 1 << 26, FI_TRANSMIT_COMPLETE = 1 << 27, FI_DELIVERY_COMPLETE = 1 << 28,
        FI_COMMIT_COMPLETE = 1 << 30, FI_MATCH_COMPLETE = 1 << 31, FI_DISCARD = 1 << 58, FI_CLAIM = 1 << 59,
    }
    /// Flags of `fi_getinfo`, besides `FI_SOURCE`.
    GETINFO_FLAGS: u64 { FI_RESCAN = 1 << 35, FI_PROV_ATTR_ONLY = 1 << 54, FI_NUMERICHOST = 1 << 55 }
    /// Flags of `fi_ep_bind`, `fi_av_insert` and `fi_mr_regattr`.
    CONTROL_FLAGS: u64 {
        FI_SELECTIVE_COMPLETION = 1 << 59, FI_SYNC_ERR = 1 << 58, FI_MR_DMABUF = 1 << 40, FI_MR_SINGLE_USE = 1 << 41,
    }
    /// Flags of `fi_query_atomic`.
    ATOMIC_CLASSES: u64 { FI_FETCH_ATOMIC = 1 << 58, FI_COMPARE_ATOMIC = 1 << 59 }
    DATATYPES: u32 {
        FI_INT8 = 0, FI_UINT8 = 1, FI_INT16 = 2, FI_UINT16 = 3, FI_INT32 = 4, FI_UINT32 = 5, FI_INT64 = 6,
        FI_UINT64 = 7, FI_FLOAT = 8, FI_DOUBLE = 9, FI_FLOAT_COMPLEX = 10,
    }
    ATOMIC_OPS: u32 {
        FI_MIN = 0, FI_MAX = 1, FI_SUM = 2, FI_PROD = 3, FI_LOR = 4, FI_LAND = 5, FI_BOR = 6, FI_BAND = 7,
        FI_LXOR = 8, FI_BXOR = 9, FI_ATOMIC_READ = 10, FI_ATOMIC_WRITE = 11, FI_CSWAP = 12, FI_CSWAP_NE = 13,
        FI_CSWAP_LE = 14, FI_CSWAP_LT = 15, FI_CSWAP_GE = 16, FI_CSWAP_GT = 17, FI_MSWAP = 18,
    }
    MODES: u64 {
        FI_CONTEXT2 = 1 << 52, FI_RX_CQ_DATA = 1 << 56, FI_ASYNC_IOV = 1 << 57, FI_MSG_PREFIX = 1 << 58,
        FI_CONTEXT = 1 << 59,
    }
    ORDERS: u64 {
        FI_ORDER_RAR = 1, FI_ORDER_RAW = 1 << 1, FI_ORDER_RAS = 1 << 2, FI_ORDER_WAR = 1 << 3,
        FI_ORDER_WAW = 1 << 4, FI_ORDER_WAS = 1 << 5, FI_ORDER_SAR = 1 << 6, FI_ORDER_SAW = 1 << 7,
        FI_ORDER_SAS = 1 << 8, FI_ORDER_DATA = 1 << 16, FI_ORDER_RMA_RAR = 1 << 32, FI_ORDER_RMA_RAW = 1 << 33,
        FI_ORDER_RMA_WAR = 1 << 34, FI_ORDER_RMA_WAW = 1 << 35, FI_ORDER_ATOMIC_RAR = 1 << 36,
        FI_ORDER_ATOMIC_RAW = 1 << 37, FI_ORDER_ATOMIC_WAR = 1 << 38, FI_ORDER_ATOMIC_WAW = 1 << 39,
    }
    SPECIAL_ADDRESSES: u64 { FI_ADDR_UNSPEC = u64::MAX, FI_ADDR_NOTAVAIL = u64::MAX }
    ADDRESS_FORMATS: u32 {
        FI_FORMAT_UNSPEC = 0, FI_SOCKADDR = 1, FI_SOCKADDR_IN = 2, FI_SOCKADDR_IN6 = 3, FI_SOCKADDR_IB = 4,
        FI_ADDR_STR = 9,
    }
    EP_TYPES: u32 { FI_EP_UNSPEC = 0, FI_EP_MSG = 1, FI_EP_DGRAM = 2, FI_EP_RDM = 3 }
    AV_TYPES: u32 { FI_AV_UNSPEC = 0, FI_AV_MAP = 1, FI_AV_TABLE = 2 }
    MR_MODES: c_int {
        FI_MR_BASIC = 1, FI_MR_SCALABLE = 1 << 1, FI_MR_LOCAL = 1 << 2, FI_MR_RAW = 1 << 3,
        FI_MR_VIRT_ADDR = 1 << 4, FI_MR_ALLOCATED = 1 << 5, FI_MR_PROV_KEY = 1 << 6, FI_MR_MMU_NOTIFY = 1 << 7,
        FI_MR_RMA_EVENT = 1 << 8, FI_MR_ENDPOINT = 1 << 9, FI_MR_HMEM = 1 << 10, FI_MR_COLLECTIVE = 1 << 11,
    }
    PROGRESS_MODELS: u32 { FI_PROGRESS_UNSPEC = 0, FI_PROGRESS_AUTO = 1, FI_PROGRESS_MANUAL = 2 }
    THREADING_MODELS: u32 {
        FI_THREAD_UNSPEC = 0, FI_THREAD_SAFE = 1, FI_THREAD_FID = 2, FI_THREAD_DOMAIN = 3,
        FI_THREAD_COMPLETION = 4, FI_THREAD_ENDPOINT = 5,
    }
    RESOURCE_MODELS: u32 { FI_RM_UNSPEC = 0, FI_RM_DISABLED = 1, FI_RM_ENABLED = 2 }
    CLASSES: usize {
        FI_CLASS_FABRIC = 1, FI_CLASS_DOMAIN = 2, FI_CLASS_EP = 3, FI_CLASS_SEP = 4, FI_CLASS_RX_CTX = 5,
        FI_CLASS_SRX_CTX = 6, FI_CLASS_TX_CTX = 7, FI_CLASS_STX_CTX = 8, FI_CLASS_PEP = 9, FI_CLASS_AV = 11,
        FI_CLASS_MR = 12, FI_CLASS_EQ = 13, FI_CLASS_CQ = 14, FI_CLASS_CNTR = 15,
    }
    /// Commands of `fi_control`.
    COMMANDS: c_int { FI_GETOPSFLAG = 2, FI_SETOPSFLAG = 3, FI_ALIAS = 4, FI_GETWAIT = 5, FI_ENABLE = 6 }
    OPTION_LEVELS: c_int { FI_OPT_ENDPOINT = 0 }
    OPTIONS: c_int { FI_OPT_MIN_MULTI_RECV = 0 }
    WAIT_OBJECTS: u32 { FI_WAIT_NONE = 0, FI_WAIT_UNSPEC = 1, FI_WAIT_SET = 2, FI_WAIT_FD = 3, FI_WAIT_YIELD = 5 }
    CQ_FORMATS: u32 {
        FI_CQ_FORMAT_UNSPEC = 0, FI_CQ_FORMAT_CONTEXT = 1, FI_CQ_FORMAT_MSG = 2, FI_CQ_FORMAT_DATA = 3,
        FI_CQ_FORMAT_TAGGED = 4,
    }
    COUNTER_EVENTS: u32 { FI_CNTR_EVENTS_COMP = 0 }
    /// Error numbers that are the system's own. Calls return them negated.
    SYSTEM_ERRORS: c_int {
        FI_ENOENT = libc::ENOENT, FI_EIO = libc::EIO, FI_EAGAIN = libc::EAGAIN, FI_ENOMEM = libc::ENOMEM,
        FI_EACCES = libc::EACCES, FI_EBUSY = libc::EBUSY, FI_ENODEV = libc::ENODEV, FI_EINVAL = libc::EINVAL, FI_ENOSYS = libc::ENOSYS,
        FI_ENOMSG = libc::ENOMSG, FI_ENODATA = libc::ENODATA, FI_EMSGSIZE = libc::EMSGSIZE,
        FI_ENOPROTOOPT = libc::ENOPROTOOPT, FI_EOPNOTSUPP = libc::EOPNOTSUPP, FI_ECONNRESET = libc::ECONNRESET,
        FI_ETIMEDOUT = libc::ETIMEDOUT, FI_EHOSTUNREACH = libc::EHOSTUNREACH, FI_ECANCELED = libc::ECANCELED,
        FI_EADDRNOTAVAIL = libc::EADDRNOTAVAIL,
    }
    /// Error numbers that libfabric adds.
    FABRIC_ERRORS: c_int {
        FI_EOTHER = 256, FI_ETOOSMALL = 257, FI_EOPBADSTATE = 258, FI_EAVAIL = 259, FI_EBADFLAGS = 260,
        FI_ENOEQ = 261, FI_EDOMAIN = 262, FI_ENOCQ = 263, FI_ECRC = 264, FI_ETRUNC = 265, FI_ENOKEY = 266,
        FI_ENOAV = 267, FI_EOVERRUN = 268, FI_ENORX = 269, FI_ENOMR = 270, FI_EFIREWALLADDR = 271,
    }
}
