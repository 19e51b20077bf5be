//! The fabric, and its event queues. Those stay empty, since every control call finishes before it returns.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;
use std::time::Duration;

use fabtrace_libfabric::*;

use crate::domain;
use crate::object::{closable, free, publish};

static FABRIC: fi_ops = closable(free::<fid_fabric>);
static FABRIC_OPS: fi_ops_fabric = fi_ops_fabric {
    size: offset_of!(fi_ops_fabric, domain2),
    domain: Some(domain::open),
    passive_ep: unsupported!(A B C D),
    eq_open: Some(open_events),
    wait_open: unsupported!(A B C),
    trywait: unsupported!(A B C),
    domain2: None,
};

pub unsafe extern "C" fn open(
    attr: *mut fi_fabric_attr,
    out: *mut *mut fid_fabric,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe { open_for((*attr).api_version, out, context) }
}

/// # Safety
/// `out` must be writable.
pub unsafe fn open_for(api_version: u32, out: *mut *mut fid_fabric, context: Opaque) -> c_int {
    let fid = fid { fclass: FI_CLASS_FABRIC, context, ops: &FABRIC };
    // SAFETY: as the caller promises.
    unsafe { publish(fid_fabric { fid, ops: &FABRIC_OPS, api_version }, out) }
}

static EVENTS: fi_ops = closable(free::<fid_eq>);
static EVENT_OPS: fi_ops_eq = fi_ops_eq {
    size: size_of::<fi_ops_eq>(),
    read: Some(read),
    readerr: Some(read_error),
    write: unsupported!(A B C D E -> isize),
    sread: Some(wait),
    strerror: Some(describe),
};

unsafe extern "C" fn open_events(
    _: *mut fid_fabric,
    attr: *mut fi_eq_attr,
    out: *mut *mut fid_eq,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        if (*attr).flags & FI_WRITE != 0 || !domain::can_wait_with((*attr).wait_obj) {
            return -FI_ENOSYS;
        }
        publish(fid_eq { fid: fid { fclass: FI_CLASS_EQ, context, ops: &EVENTS }, ops: &EVENT_OPS }, out)
    }
}

const EMPTY: isize = -FI_EAGAIN as isize;

extern "C" fn read(_: *mut fid_eq, _: *mut u32, _: Opaque, _: usize, _: u64) -> isize {
    EMPTY
}

extern "C" fn read_error(_: *mut fid_eq, _: *mut fi_eq_err_entry, _: u64) -> isize {
    EMPTY
}

extern "C" fn wait(_: *mut fid_eq, _: *mut u32, _: Opaque, _: usize, millis: c_int, _: u64) -> isize {
    std::thread::sleep(u64::try_from(millis).map_or(Duration::MAX, Duration::from_millis));
    EMPTY
}

extern "C" fn describe(
    _: *mut fid_eq,
    _: c_int,
    _: *const c_void,
    _: *mut c_char,
    _: usize,
) -> *const c_char {
    c"no error".as_ptr()
}
