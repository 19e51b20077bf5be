//! Data transfers. Arguments come in the order of the manual pages `fi_msg`, `fi_tagged` and `fi_rma`.

use core::ffi::c_void;

use libc::iovec;

use crate::{Opaque, fi_addr_t, fid_ep};

structs! {
    fi_msg { msg_iov: *const iovec, desc: *mut Opaque, iov_count: usize, addr: fi_addr_t, context: Opaque, data: u64 }
    fi_ops_msg {
        size: usize,
        recv: op!((*mut fid_ep, Opaque, usize, Opaque, fi_addr_t, Opaque) -> isize),
        recvv: op!((*mut fid_ep, *const iovec, *mut Opaque, usize, fi_addr_t, Opaque) -> isize),
        recvmsg: op!((*mut fid_ep, *const fi_msg, u64) -> isize),
        send: op!((*mut fid_ep, *const c_void, usize, Opaque, fi_addr_t, Opaque) -> isize),
        sendv: op!((*mut fid_ep, *const iovec, *mut Opaque, usize, fi_addr_t, Opaque) -> isize),
        sendmsg: op!((*mut fid_ep, *const fi_msg, u64) -> isize),
        inject: op!((*mut fid_ep, *const c_void, usize, fi_addr_t) -> isize),
        senddata: op!((*mut fid_ep, *const c_void, usize, Opaque, u64, fi_addr_t, Opaque) -> isize),
        injectdata: op!((*mut fid_ep, *const c_void, usize, u64, fi_addr_t) -> isize),
    }

    fi_msg_tagged {
        msg_iov: *const iovec,
        desc: *mut Opaque,
        iov_count: usize,
        addr: fi_addr_t,
        tag: u64,
        ignore: u64,
        context: Opaque,
        data: u64,
    }
    fi_ops_tagged {
        size: usize,
        recv: op!((*mut fid_ep, Opaque, usize, Opaque, fi_addr_t, u64, u64, Opaque) -> isize),
        recvv: op!((*mut fid_ep, *const iovec, *mut Opaque, usize, fi_addr_t, u64, u64, Opaque) -> isize),
        recvmsg: op!((*mut fid_ep, *const fi_msg_tagged, u64) -> isize),
        send: op!((*mut fid_ep, *const c_void, usize, Opaque, fi_addr_t, u64, Opaque) -> isize),
        sendv: op!((*mut fid_ep, *const iovec, *mut Opaque, usize, fi_addr_t, u64, Opaque) -> isize),
        sendmsg: op!((*mut fid_ep, *const fi_msg_tagged, u64) -> isize),
        inject: op!((*mut fid_ep, *const c_void, usize, fi_addr_t, u64) -> isize),
        senddata: op!((*mut fid_ep, *const c_void, usize, Opaque, u64, fi_addr_t, u64, Opaque) -> isize),
        injectdata: op!((*mut fid_ep, *const c_void, usize, u64, fi_addr_t, u64) -> isize),
    }

    fi_rma_iov { addr: u64, len: usize, key: u64 }
    fi_msg_rma {
        msg_iov: *const iovec,
        desc: *mut Opaque,
        iov_count: usize,
        addr: fi_addr_t,
        rma_iov: *const fi_rma_iov,
        rma_iov_count: usize,
        context: Opaque,
        data: u64,
    }
    fi_ops_rma {
        size: usize,
        read: op!((*mut fid_ep, Opaque, usize, Opaque, fi_addr_t, u64, u64, Opaque) -> isize),
        readv: op!((*mut fid_ep, *const iovec, *mut Opaque, usize, fi_addr_t, u64, u64, Opaque) -> isize),
        readmsg: op!((*mut fid_ep, *const c_void, u64) -> isize),
        write: op!((*mut fid_ep, *const c_void, usize, Opaque, fi_addr_t, u64, u64, Opaque) -> isize),
        writev: op!((*mut fid_ep, *const iovec, *mut Opaque, usize, fi_addr_t, u64, u64, Opaque) -> isize),
        writemsg: op!((*mut fid_ep, *const c_void, u64) -> isize),
        inject: op!((*mut fid_ep, *const c_void, usize, fi_addr_t, u64, u64) -> isize),
        writedata: op!((*mut fid_ep, *const c_void, usize, Opaque, u64, fi_addr_t, u64, u64, Opaque) -> isize),
        injectdata: op!((*mut fid_ep, *const c_void, usize, u64, fi_addr_t, u64, u64) -> isize),
    }
}
