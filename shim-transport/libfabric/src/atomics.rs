//! Atomic operations. Arguments come in the order of the manual page `fi_atomic`.

use core::ffi::{c_int, c_void};

use crate::{Opaque, fi_addr_t, fid_ep};

structs! {
    /// Unlike an `iovec`, it counts numbers and not bytes.
    fi_ioc { addr: Opaque, count: usize }
    fi_rma_ioc { addr: u64, count: usize, key: u64 }
    fi_atomic_attr { count: usize, size: usize }
    fi_msg_atomic {
        msg_iov: *const fi_ioc,
        desc: *mut Opaque,
        iov_count: usize,
        addr: fi_addr_t,
        rma_iov: *const fi_rma_ioc,
        rma_iov_count: usize,
        datatype: u32,
        op: u32,
        context: Opaque,
        data: u64,
    }
    fi_ops_atomic {
        size: usize,
        write: op!((*mut fid_ep, *const c_void, usize, Opaque, fi_addr_t, u64, u64, u32, u32, Opaque) -> isize),
        writev: op!((*mut fid_ep, *const fi_ioc, *mut Opaque, usize, fi_addr_t, u64, u64, u32, u32, Opaque) -> isize),
        writemsg: op!((*mut fid_ep, *const fi_msg_atomic, u64) -> isize),
        inject: op!((*mut fid_ep, *const c_void, usize, fi_addr_t, u64, u64, u32, u32) -> isize),
        readwrite: op!((
            *mut fid_ep, *const c_void, usize, Opaque, Opaque, Opaque, fi_addr_t, u64, u64, u32, u32, Opaque
        ) -> isize),
        readwritev: op!((
            *mut fid_ep, *const fi_ioc, *mut Opaque, usize, *mut fi_ioc, *mut Opaque, usize,
            fi_addr_t, u64, u64, u32, u32, Opaque
        ) -> isize),
        readwritemsg: op!((*mut fid_ep, *const fi_msg_atomic, *mut fi_ioc, *mut Opaque, usize, u64) -> isize),
        compwrite: op!((
            *mut fid_ep, *const c_void, usize, Opaque, *const c_void, Opaque, Opaque, Opaque,
            fi_addr_t, u64, u64, u32, u32, Opaque
        ) -> isize),
        compwritev: op!((
            *mut fid_ep, *const fi_ioc, *mut Opaque, usize, *const fi_ioc, *mut Opaque, usize,
            *mut fi_ioc, *mut Opaque, usize, fi_addr_t, u64, u64, u32, u32, Opaque
        ) -> isize),
        compwritemsg: op!((
            *mut fid_ep, *const fi_msg_atomic, *const fi_ioc, *mut Opaque, usize, *mut fi_ioc, *mut Opaque, usize, u64
        ) -> isize),
        writevalid: op!((*mut fid_ep, u32, u32, *mut usize) -> c_int),
        readwritevalid: op!((*mut fid_ep, u32, u32, *mut usize) -> c_int),
        compwritevalid: op!((*mut fid_ep, u32, u32, *mut usize) -> c_int),
    }
}
