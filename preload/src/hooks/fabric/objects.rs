//! What is opened from a fabric, and what goes wrong in it. Data transfers and polling are left alone.

use std::ffi::{c_int, c_void};

use fabtrace_libfabric::*;
use fabtrace_record::Notes;
use libc::iovec;

use super::negated;
use super::tables::{entries, hook};
use crate::fabric_info::hints;
use crate::link::Arrival;
use crate::tracing::{self, Keep, Note, Outcome, flags, name, traced};

/// # Safety
/// A provider must have just opened it.
pub unsafe fn watch_fabric(fabric: *mut fid_fabric) {
    // SAFETY: the caller's promise, and each hook has its entry's type.
    unsafe {
        hook(
            &raw mut (*fabric).ops,
            entries!(fi_ops_fabric { domain => domain, domain2 => domain2, eq_open => eq_open }),
        )
    }
}

/// # Safety
/// As for [`watch_fabric`].
unsafe fn watch_domain(domain: *mut fid_domain) {
    let opens = entries!(fi_ops_domain {
        av_open => av_open, cq_open => cq_open, endpoint => endpoint, endpoint2 => endpoint2, scalable_ep => scalable_ep, cntr_open => cntr_open
    });
    // SAFETY: as in `watch_fabric`.
    unsafe {
        hook(&raw mut (*domain).ops, opens);
        hook(
            &raw mut (*domain).mr,
            entries!(fi_ops_mr { reg => mr_reg, regv => mr_regv, regattr => mr_regattr }),
        );
    }
}

/// # Safety
/// As for [`watch_fabric`].
unsafe fn watch_endpoint(endpoint: *mut fid_ep) {
    // SAFETY: as in `watch_fabric`.
    unsafe { hook(&raw mut (*endpoint).fid.ops, entries!(fi_ops { bind => ep_bind, control => control })) }
}

/// # Safety
/// `opened` must be the argument through which the call gave its object, if it did.
unsafe fn opened<T>(result: c_int, opened: *mut *mut T) -> Option<*mut T> {
    // SAFETY: the caller's promise.
    (result == 0).then(|| unsafe { *opened }).filter(|object| !object.is_null())
}

/// # Safety
/// `info` must be null or valid.
unsafe fn note_choice(notes: &mut Notes, info: *const fi_info) {
    // SAFETY: the caller's promise.
    unsafe {
        hints::note(notes, info, |field| {
            ["provider", "domain", "type", "tx_size", "rx_size"].contains(&field)
        })
    }
}

/// # Safety
/// `parts` must be null, or point to `count` of them.
unsafe fn note_region(notes: &mut Notes, parts: *const iovec, count: usize, access: u64) {
    // SAFETY: the caller's promise.
    let parts = if parts.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(parts, count) } };
    notes
        .note("address", parts.first().map(|part| format!("{:p}", part.iov_base)))
        .note("length", parts.iter().fold(0, |sum: usize, part| sum.saturating_add(part.iov_len)))
        .note("access", flags(access, CAPS));
}

/// `fi_av_insert` returns how many addresses it took, and has no error number for those that it refused.
fn inserted(result: c_int, count: usize) -> Outcome {
    Outcome { failed: result < 0 || (result as usize) < count, ..negated(result) }
}

traced! {
    fn domain(fabric: *mut fid_fabric, info: *mut fi_info, new: *mut *mut fid_domain, context: Opaque) -> c_int
    as "fi_domain", All, negated, -FI_ENOSYS;
    arguments(notes) { note_choice(notes, info) }
    details(result, _) { if let Some(new) = opened(result, new) { watch_domain(new) } }

    fn domain2(fabric: *mut fid_fabric, info: *mut fi_info, new: *mut *mut fid_domain, options: u64, context: Opaque) -> c_int
    as "fi_domain", All, negated, -FI_ENOSYS;
    arguments(notes) { note_choice(notes, info) }
    details(result, _) { if let Some(new) = opened(result, new) { watch_domain(new) } }

    fn endpoint(domain: *mut fid_domain, info: *mut fi_info, new: *mut *mut fid_ep, context: Opaque) -> c_int
    as "fi_endpoint", All, negated, -FI_ENOSYS;
    arguments(notes) { note_choice(notes, info) }
    details(result, _) { if let Some(new) = opened(result, new) { watch_endpoint(new) } }

    fn endpoint2(domain: *mut fid_domain, info: *mut fi_info, new: *mut *mut fid_ep, options: u64, context: Opaque) -> c_int
    as "fi_endpoint", All, negated, -FI_ENOSYS;
    arguments(notes) { note_choice(notes, info) }
    details(result, _) { if let Some(new) = opened(result, new) { watch_endpoint(new) } }

    fn scalable_ep(domain: *mut fid_domain, info: *mut fi_info, new: *mut *mut fid_ep, context: Opaque) -> c_int
    as "fi_scalable_ep", All, negated, -FI_ENOSYS;
    arguments(notes) { note_choice(notes, info) }
    details(result, _) { if let Some(new) = opened(result, new) { watch_endpoint(new) } }

    fn ep_bind(endpoint: *mut fid, other: *mut fid, options: u64) -> c_int
    as "fi_ep_bind", Failures, negated, -FI_ENOSYS;
    arguments(notes) { notes.note("class", other.as_ref().map(|other| name(other.fclass, CLASSES))); }

    fn cq_open(domain: *mut fid_domain, wanted: *mut fi_cq_attr, new: *mut *mut fid_cq, context: Opaque) -> c_int
    as "fi_cq_open", All, negated, -FI_ENOSYS;
    arguments(notes) {
        if let Some(wanted) = wanted.as_ref() {
            notes.note("entries", wanted.size).note("format", name(wanted.format, CQ_FORMATS));
            notes.note("wait_obj", name(wanted.wait_obj, WAIT_OBJECTS));
        }
    }
    details(result, _) {
        if let Some(new) = opened(result, new) { hook(&raw mut (*new).ops, entries!(fi_ops_cq { readerr => cq_readerr })) }
    }

    fn eq_open(fabric: *mut fid_fabric, wanted: *mut fi_eq_attr, new: *mut *mut fid_eq, context: Opaque) -> c_int
    as "fi_eq_open", All, negated, -FI_ENOSYS;
    arguments(notes) { notes.note("entries", wanted.as_ref().map(|wanted| wanted.size)); }
    details(result, _) {
        if let Some(new) = opened(result, new) { hook(&raw mut (*new).ops, entries!(fi_ops_eq { readerr => eq_readerr })) }
    }

    fn cntr_open(domain: *mut fid_domain, wanted: *mut fi_cntr_attr, new: *mut *mut fid_cntr, context: Opaque) -> c_int
    as "fi_cntr_open", All, negated, -FI_ENOSYS;
    arguments(notes) { notes.note("wait_obj", wanted.as_ref().map(|wanted| name(wanted.wait_obj, WAIT_OBJECTS))); }

    fn av_open(domain: *mut fid_domain, wanted: *mut fi_av_attr, new: *mut *mut fid_av, context: Opaque) -> c_int
    as "fi_av_open", All, negated, -FI_ENOSYS;
    arguments(notes) {
        if let Some(wanted) = wanted.as_ref() {
            notes.note("type", name(wanted.r#type, AV_TYPES)).note("count", wanted.count);
        }
    }
    details(result, _) {
        if let Some(new) = opened(result, new) { hook(&raw mut (*new).ops, entries!(fi_ops_av { insert => av_insert })) }
    }

    fn av_insert(vector: *mut fid_av, addresses: *const c_void, count: usize, handles: *mut fi_addr_t, options: u64, context: Opaque) -> c_int
    as "fi_av_insert", Sample, |result| inserted(result, count), -FI_ENOSYS;
    arguments(notes) { notes.note("count", count); }

    fn mr_reg(domain: *mut fid, start: Opaque, length: usize, access: u64, offset: u64, key: u64, options: u64, new: *mut *mut fid_mr, context: Opaque) -> c_int
    as "fi_mr_reg", Sample, negated, -FI_ENOSYS;
    arguments(notes) { note_region(notes, &iovec { iov_base: start, iov_len: length }, 1, access) }

    fn mr_regv(domain: *mut fid, parts: *const iovec, count: usize, access: u64, offset: u64, key: u64, options: u64, new: *mut *mut fid_mr, context: Opaque) -> c_int
    as "fi_mr_regv", Sample, negated, -FI_ENOSYS;
    arguments(notes) { note_region(notes, parts, count, access) }

    fn mr_regattr(domain: *mut fid, wanted: *const fi_mr_attr, options: u64, new: *mut *mut fid_mr) -> c_int
    as "fi_mr_regattr", Sample, negated, -FI_ENOSYS;
    arguments(notes) {
        // A caller's struct may end after these fields. With FI_MR_DMABUF the first points to something else.
        if !wanted.is_null() && options & FI_MR_DMABUF == 0 {
            note_region(notes, (*wanted).mr_iov, (*wanted).iov_count, (*wanted).access);
        }
    }
}

unsafe extern "C-unwind" fn control(object: *mut fid, command: c_int, argument: Opaque) -> c_int {
    type Control = unsafe extern "C-unwind" fn(*mut fid, c_int, Opaque) -> c_int;
    // SAFETY: this is a link's hook, that is the entry's type, and the caller's arguments are passed on.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = arrival.function::<Control>() else { return -FI_ENOSYS };
        let call =
            (command == FI_ENABLE).then(|| tracing::begin("fi_enable", arrival.caller, Keep::All, |_| {}));
        let result = real(object, command, argument);
        if let Some(call) = call {
            call.end(negated(result), |_| {});
        }
        result
    }
}

/// How a queue reports a receive that was cancelled, and a peek that found nothing, as most of `MPI_Iprobe`'s do.
const ANSWERS: [c_int; 2] = [FI_ECANCELED, FI_ENOMSG];

/// Defines a hook that records the error which an entry reports.
macro_rules! error_reader {
    ($hook:ident as $name:literal, $entry:ident: $type:ty, $notes:ident $details:block) => {
        unsafe extern "C-unwind" fn $hook(queue: Opaque, $entry: *mut $type, options: u64) -> isize {
            type ReadError = unsafe extern "C-unwind" fn(Opaque, *mut $type, u64) -> isize;
            // SAFETY: as in `control`. A positive result says that the entry has been filled in, and the fields
            // that are read exist in every version.
            unsafe {
                let arrival = Arrival::take();
                let Some(real) = arrival.function::<ReadError>() else { return -FI_ENOSYS as isize };
                let call = tracing::begin($name, arrival.caller, Keep::Failures, |_| {});
                let result = real(queue, $entry, options);
                let errno = (result > 0)
                    .then(|| (*$entry).err.wrapping_abs())
                    .filter(|errno| !ANSWERS.contains(errno));
                call.end(Outcome::new(result as i64, errno), |$notes| {
                    $notes.note("provider_errno", (*$entry).prov_errno);
                    $details
                });
                result
            }
        }
    };
}

error_reader!(cq_readerr as "fi_cq_readerr", entry: fi_cq_err_entry, notes {
    notes.note("operation", flags((*entry).flags, CAPS)).note("length", (*entry).len).note("overflow", (*entry).olen);
});
error_reader!(eq_readerr as "fi_eq_readerr", entry: fi_eq_err_entry, notes {});
