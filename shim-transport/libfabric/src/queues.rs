//! Completion queues, event queues and counters.

use core::ffi::{c_char, c_int, c_void};

use crate::{Opaque, fi_addr_t, fid};

structs! {
    fid_cq { fid: fid, ops: *const fi_ops_cq }
    fi_cq_attr {
        size: usize,
        flags: u64,
        format: u32,
        wait_obj: u32,
        signaling_vector: c_int,
        wait_cond: u32,
        wait_set: Opaque,
    }
    fi_cq_entry { op_context: Opaque }
    fi_cq_msg_entry { op_context: Opaque, flags: u64, len: usize }
    fi_cq_data_entry { op_context: Opaque, flags: u64, len: usize, buf: Opaque, data: u64 }
    fi_cq_tagged_entry { op_context: Opaque, flags: u64, len: usize, buf: Opaque, data: u64, tag: u64 }
    /// A caller has `err_data_size` from API 1.5 on, and `src_addr` from 1.20.
    fi_cq_err_entry {
        op_context: Opaque,
        flags: u64,
        len: usize,
        buf: Opaque,
        data: u64,
        tag: u64,
        olen: usize,
        err: c_int,
        prov_errno: c_int,
        err_data: Opaque,
        err_data_size: usize,
        src_addr: fi_addr_t,
    }
    fi_ops_cq {
        size: usize,
        read: op!((*mut fid_cq, Opaque, usize) -> isize),
        readfrom: op!((*mut fid_cq, Opaque, usize, *mut fi_addr_t) -> isize),
        readerr: op!((*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize),
        sread: op!((*mut fid_cq, Opaque, usize, *const c_void, c_int) -> isize),
        sreadfrom: op!((*mut fid_cq, Opaque, usize, *mut fi_addr_t, *const c_void, c_int) -> isize),
        signal: op!((*mut fid_cq) -> c_int),
        strerror: op!((*mut fid_cq, c_int, *const c_void, *mut c_char, usize) -> *const c_char),
    }

    fid_eq { fid: fid, ops: *const fi_ops_eq }
    fi_eq_attr { size: usize, flags: u64, wait_obj: u32, signaling_vector: c_int, wait_set: Opaque }
    fi_eq_err_entry {
        fid: *mut fid,
        context: Opaque,
        data: u64,
        err: c_int,
        prov_errno: c_int,
        err_data: Opaque,
        err_data_size: usize,
    }
    fi_ops_eq {
        size: usize,
        read: op!((*mut fid_eq, *mut u32, Opaque, usize, u64) -> isize),
        readerr: op!((*mut fid_eq, *mut fi_eq_err_entry, u64) -> isize),
        write: op!((*mut fid_eq, u32, *const c_void, usize, u64) -> isize),
        sread: op!((*mut fid_eq, *mut u32, Opaque, usize, c_int, u64) -> isize),
        strerror: op!((*mut fid_eq, c_int, *const c_void, *mut c_char, usize) -> *const c_char),
    }

    fid_cntr { fid: fid, ops: *const fi_ops_cntr }
    fi_cntr_attr { events: u32, wait_obj: u32, wait_set: Opaque, flags: u64 }
    fi_ops_cntr {
        size: usize,
        read: op!((*mut fid_cntr) -> u64),
        readerr: op!((*mut fid_cntr) -> u64),
        add: op!((*mut fid_cntr, u64) -> c_int),
        set: op!((*mut fid_cntr, u64) -> c_int),
        wait: op!((*mut fid_cntr, u64, c_int) -> c_int),
        adderr: op!((*mut fid_cntr, u64) -> c_int),
        seterr: op!((*mut fid_cntr, u64) -> c_int),
    }
}
