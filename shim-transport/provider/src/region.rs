//! Memory regions. Only those that peers may reach are kept track of: messages need none.

use std::ffi::{c_int, c_void};

use fabtrace_libfabric::*;
use fabtrace_transport_core::Window;
use fabtrace_transport_system::{Source, Target};
use libc::iovec;

use crate::domain::Member;
use crate::object::closable;
use crate::state::State;
use crate::transfer::{many, one};

type Handle = Member<fid_mr>;

/// A device's buffer in place of the pieces, a key that expires, and writes that persist.
const REFUSED: u64 = FI_MR_DMABUF | FI_MR_SINGLE_USE | FI_RMA_PMEM;

static HANDLE: fi_ops = closable(close);
pub static OPS: fi_ops_mr = fi_ops_mr {
    size: size_of::<fi_ops_mr>(),
    reg: Some(register),
    regv: Some(register_pieces),
    regattr: Some(register_described),
};

unsafe extern "C" fn register(
    domain: *mut fid,
    start: *const c_void,
    len: usize,
    access: u64,
    offset: u64,
    key: u64,
    flags: u64,
    out: *mut *mut fid_mr,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe { register_pieces(domain, one(start, len).as_ptr(), 1, access, offset, key, flags, out, context) }
}

unsafe extern "C" fn register_described(
    domain: *mut fid,
    attr: *const fi_mr_attr,
    flags: u64,
    out: *mut *mut fid_mr,
) -> c_int {
    // SAFETY: the contract. Every version of the attributes has these fields.
    unsafe {
        let (pieces, count, key) = ((*attr).mr_iov, (*attr).iov_count, (*attr).requested_key);
        register_pieces(
            domain,
            pieces,
            count,
            (*attr).access,
            (*attr).offset,
            key,
            flags,
            out,
            (*attr).context,
        )
    }
}

unsafe extern "C" fn register_pieces(
    domain: *mut fid,
    pieces: *const iovec,
    count: usize,
    access: u64,
    offset: u64,
    key: u64,
    flags: u64,
    out: *mut *mut fid_mr,
    context: Opaque,
) -> c_int {
    if flags & REFUSED != 0 {
        return -FI_EBADFLAGS;
    }
    // SAFETY: the contract: the memory allows `access` until the region is closed, which drops the window.
    unsafe {
        let Ok(pieces) = many(pieces, count) else { return -FI_EINVAL };
        let window = Window {
            base: offset,
            readable: (access & FI_REMOTE_READ != 0).then(|| Source::new(pieces)),
            writable: (access & FI_REMOTE_WRITE != 0).then(|| Target::new(pieces)),
        };
        let address = pieces.first().map_or(0, |piece| piece.iov_base as u64);
        let owner = &*domain.cast::<crate::domain::Domain>();
        let (index, key) = match owner.with(|state| state.regions.open(window, address, key)) {
            Ok(opened) => opened,
            Err(error) => return -error,
        };
        let head = fid_mr { fid: fid { fclass: FI_CLASS_MR, context, ops: &HANDLE }, key, ..fid_mr::ZERO };
        Handle::open(domain.cast(), head, out, |_| index)
    }
}

unsafe extern "C" fn close(handle: *mut fid) -> c_int {
    // SAFETY: the contract.
    unsafe { Handle::close(handle, |state: &mut State, index| state.regions.close(index)) }
}
