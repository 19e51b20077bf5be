//! Memory regions. Messages need none, but some callers register their buffers anyway.

use std::ffi::{c_int, c_void};

use fabtrace_libfabric::*;
use libc::iovec;

use crate::object::{closable, free, publish};

static HANDLE: fi_ops = closable(free::<fid_mr>);
pub static OPS: fi_ops_mr = fi_ops_mr {
    size: size_of::<fi_ops_mr>(),
    reg: Some(register::<c_void>),
    regv: Some(register::<iovec>),
    regattr: Some(register_described),
};

unsafe extern "C" fn register<Memory>(
    _domain: *mut fid,
    _memory: *const Memory,
    _size: usize,
    _access: u64,
    _offset: u64,
    key: u64,
    _flags: u64,
    out: *mut *mut fid_mr,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        publish(fid_mr { fid: fid { fclass: FI_CLASS_MR, context, ops: &HANDLE }, key, ..fid_mr::ZERO }, out)
    }
}

unsafe extern "C" fn register_described(
    domain: *mut fid,
    attr: *const fi_mr_attr,
    flags: u64,
    out: *mut *mut fid_mr,
) -> c_int {
    // SAFETY: the contract. Every version of the attributes has these fields.
    unsafe { register(domain, (*attr).mr_iov, 0, 0, 0, (*attr).requested_key, flags, out, (*attr).context) }
}
