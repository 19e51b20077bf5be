//! Fabrics, domains, address vectors, memory regions and endpoints, with their control calls.

use core::ffi::{c_char, c_int, c_void};

use libc::iovec;

use crate::*;

pub type fi_addr_t = u64;
/// A pointer to something that nothing here looks into.
pub type Opaque = *mut c_void;

structs! {
    fid { fclass: usize, context: Opaque, ops: *const fi_ops }
    fi_ops {
        size: usize,
        close: op!((*mut fid) -> c_int),
        bind: op!((*mut fid, *mut fid, u64) -> c_int),
        control: op!((*mut fid, c_int, Opaque) -> c_int),
        ops_open: op!((*mut fid, *const c_char, u64, *mut Opaque, Opaque) -> c_int),
        tostr: op!((*const fid, *mut c_char, usize) -> c_int),
        ops_set: op!((*mut fid, *const c_char, u64, Opaque, Opaque) -> c_int),
    }

    fid_fabric { fid: fid, ops: *const fi_ops_fabric, api_version: u32 }
    fi_ops_fabric {
        size: usize,
        domain: op!((*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, Opaque) -> c_int),
        passive_ep: op!((*mut fid_fabric, *mut fi_info, *mut Opaque, Opaque) -> c_int),
        eq_open: op!((*mut fid_fabric, *mut fi_eq_attr, *mut *mut fid_eq, Opaque) -> c_int),
        wait_open: op!((*mut fid_fabric, Opaque, *mut Opaque) -> c_int),
        trywait: op!((*mut fid_fabric, *mut *mut fid, c_int) -> c_int),
        domain2: op!((*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, u64, Opaque) -> c_int),
    }

    fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    fi_ops_domain {
        size: usize,
        av_open: op!((*mut fid_domain, *mut fi_av_attr, *mut *mut fid_av, Opaque) -> c_int),
        cq_open: op!((*mut fid_domain, *mut fi_cq_attr, *mut *mut fid_cq, Opaque) -> c_int),
        endpoint: op!((*mut fid_domain, *mut fi_info, *mut *mut fid_ep, Opaque) -> c_int),
        scalable_ep: op!((*mut fid_domain, *mut fi_info, *mut *mut fid_ep, Opaque) -> c_int),
        cntr_open: op!((*mut fid_domain, *mut fi_cntr_attr, *mut *mut fid_cntr, Opaque) -> c_int),
        poll_open: op!((*mut fid_domain, Opaque, *mut Opaque) -> c_int),
        stx_ctx: op!((*mut fid_domain, *mut fi_tx_attr, *mut Opaque, Opaque) -> c_int),
        srx_ctx: op!((*mut fid_domain, *mut fi_rx_attr, *mut *mut fid_ep, Opaque) -> c_int),
        query_atomic: op!((*mut fid_domain, u32, u32, *mut fi_atomic_attr, u64) -> c_int),
        query_collective: op!((*mut fid_domain, u32, Opaque, u64) -> c_int),
        endpoint2: op!((*mut fid_domain, *mut fi_info, *mut *mut fid_ep, u64, Opaque) -> c_int),
    }

    fid_mr { fid: fid, mem_desc: Opaque, key: u64 }
    fi_mr_attr {
        mr_iov: *const iovec,
        iov_count: usize,
        access: u64,
        offset: u64,
        requested_key: u64,
        context: Opaque,
        auth_key_size: usize,
        auth_key: *mut u8,
        iface: u32,
        device: u64,
        hmem_data: Opaque,
        page_size: usize,
        base_mr: *const fid_mr,
        sub_mr_cnt: usize,
    }
    fi_ops_mr {
        size: usize,
        reg: op!((*mut fid, *const c_void, usize, u64, u64, u64, u64, *mut *mut fid_mr, Opaque) -> c_int),
        regv: op!((*mut fid, *const iovec, usize, u64, u64, u64, u64, *mut *mut fid_mr, Opaque) -> c_int),
        regattr: op!((*mut fid, *const fi_mr_attr, u64, *mut *mut fid_mr) -> c_int),
    }

    fid_av { fid: fid, ops: *const fi_ops_av }
    fi_av_attr {
        r#type: u32,
        rx_ctx_bits: c_int,
        count: usize,
        ep_per_node: usize,
        name: *const c_char,
        map_addr: Opaque,
        flags: u64,
    }
    fi_ops_av {
        size: usize,
        insert: op!((*mut fid_av, *const c_void, usize, *mut fi_addr_t, u64, Opaque) -> c_int),
        insertsvc: op!((*mut fid_av, *const c_char, *const c_char, *mut fi_addr_t, u64, Opaque) -> c_int),
        insertsym: op!((*mut fid_av, *const c_char, usize, *const c_char, usize, *mut fi_addr_t, u64, Opaque) -> c_int),
        remove: op!((*mut fid_av, *mut fi_addr_t, usize, u64) -> c_int),
        lookup: op!((*mut fid_av, fi_addr_t, Opaque, *mut usize) -> c_int),
        straddr: op!((*mut fid_av, *const c_void, *mut c_char, *mut usize) -> *const c_char),
        av_set: op!((*mut fid_av, Opaque, *mut Opaque, Opaque) -> c_int),
        insert_auth_key: op!((*mut fid_av, *const c_void, usize, *mut fi_addr_t, u64) -> c_int),
        lookup_auth_key: op!((*mut fid_av, fi_addr_t, Opaque, *mut usize) -> c_int),
        set_user_id: op!((*mut fid_av, fi_addr_t, fi_addr_t, u64) -> c_int),
    }

    fid_ep {
        fid: fid,
        ops: *const fi_ops_ep,
        cm: *const fi_ops_cm,
        msg: *const fi_ops_msg,
        rma: *const fi_ops_rma,
        tagged: *const fi_ops_tagged,
        atomic: *const fi_ops_atomic,
        collective: *const c_void,
    }
    fi_ops_ep {
        size: usize,
        cancel: op!((*mut fid, Opaque) -> isize),
        getopt: op!((*mut fid, c_int, c_int, Opaque, *mut usize) -> c_int),
        setopt: op!((*mut fid, c_int, c_int, *const c_void, usize) -> c_int),
        tx_ctx: op!((*mut fid_ep, c_int, *mut fi_tx_attr, *mut *mut fid_ep, Opaque) -> c_int),
        rx_ctx: op!((*mut fid_ep, c_int, *mut fi_rx_attr, *mut *mut fid_ep, Opaque) -> c_int),
        rx_size_left: op!((*mut fid_ep) -> isize),
        tx_size_left: op!((*mut fid_ep) -> isize),
    }
    fi_ops_cm {
        size: usize,
        setname: op!((*mut fid, Opaque, usize) -> c_int),
        getname: op!((*mut fid, Opaque, *mut usize) -> c_int),
        getpeer: op!((*mut fid_ep, Opaque, *mut usize) -> c_int),
        connect: op!((*mut fid_ep, *const c_void, *const c_void, usize) -> c_int),
        listen: op!((Opaque) -> c_int),
        accept: op!((*mut fid_ep, *const c_void, usize) -> c_int),
        reject: op!((Opaque, *mut fid, *const c_void, usize) -> c_int),
        shutdown: op!((*mut fid_ep, u64) -> c_int),
        join: op!((*mut fid_ep, *const c_void, u64, *mut Opaque, Opaque) -> c_int),
    }
}
