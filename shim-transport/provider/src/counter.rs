//! Counters of finished operations.

use std::ffi::c_int;

use fabtrace_libfabric::*;

use crate::domain::{Member, can_wait_with};
use crate::object::closable;
use crate::state::{FAILED, SUCCEEDED, State};

type Handle = Member<fid_cntr>;

static HANDLE: fi_ops = closable(close);
static OPS: fi_ops_cntr = fi_ops_cntr {
    size: size_of::<fi_ops_cntr>(),
    read: Some(read::<SUCCEEDED>),
    readerr: Some(read::<FAILED>),
    add: Some(change::<SUCCEEDED, true>),
    set: Some(change::<SUCCEEDED, false>),
    wait: Some(wait),
    adderr: Some(change::<FAILED, true>),
    seterr: Some(change::<FAILED, false>),
};

pub unsafe extern "C" fn open(
    domain: *mut fid_domain,
    attr: *mut fi_cntr_attr,
    out: *mut *mut fid_cntr,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        if attr
            .as_ref()
            .is_some_and(|attr| attr.events != FI_CNTR_EVENTS_COMP || !can_wait_with(attr.wait_obj))
        {
            return -FI_ENOSYS;
        }
        let head = fid_cntr { fid: fid { fclass: FI_CLASS_CNTR, context, ops: &HANDLE }, ops: &OPS };
        Handle::open(domain, head, out, |state| state.counters.add([0, 0]))
    }
}

unsafe extern "C" fn close(handle: *mut fid) -> c_int {
    // SAFETY: the contract.
    unsafe { Handle::close(handle, State::close_counter) }
}

unsafe extern "C" fn read<const WHICH: usize>(handle: *mut fid_cntr) -> u64 {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    domain.poll(|state| (state.progress(|_, _| false), state.counters[index][WHICH]))
}

unsafe extern "C" fn change<const WHICH: usize, const ADD: bool>(handle: *mut fid_cntr, value: u64) -> c_int {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    domain.with(|state| {
        let count = &mut state.counters[index][WHICH];
        *count = if ADD { count.wrapping_add(value) } else { value };
    });
    0
}

unsafe extern "C" fn wait(handle: *mut fid_cntr, threshold: u64, millis: c_int) -> c_int {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    let failed_before = domain.with(|state| state.counters[index][FAILED]);
    let look = |state: &mut State| match state.counters[index] {
        counts if counts[SUCCEEDED] >= threshold => Some(0),
        counts => (counts[FAILED] != failed_before).then_some(-FI_EAVAIL),
    };
    domain.wait(millis, look).unwrap_or(-FI_ETIMEDOUT)
}
