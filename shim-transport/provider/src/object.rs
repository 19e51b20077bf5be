//! What all handles have in common.

use std::ffi::c_int;

use fabtrace_libfabric::*;

/// An entry for an ops table that answers "not implemented", given a letter for each argument.
/// libfabric's inline functions call through the tables without checking for null.
macro_rules! unsupported {
    ($($argument:ident)* $(-> $result:ty)?) => {{
        extern "C" fn refuse<$($argument),*>($(_: $argument),*) -> unsupported!(@result $($result)?) {
            -fabtrace_libfabric::FI_ENOSYS as _
        }
        Some(refuse)
    }};
    (@result) => { std::ffi::c_int };
    (@result $result:ty) => { $result };
}

/// A libfabric error number, not yet negated.
pub type Outcome<T = ()> = Result<T, c_int>;

#[inline(always)]
pub fn status(outcome: Outcome) -> c_int {
    outcome.map_or_else(|error| -error, |()| 0)
}

/// The table of a handle that can only be closed.
pub const fn closable(close: unsafe extern "C" fn(*mut fid) -> c_int) -> fi_ops {
    fi_ops {
        size: std::mem::offset_of!(fi_ops, tostr),
        close: Some(close),
        bind: unsupported!(A B C),
        control: unsupported!(A B C),
        ops_open: unsupported!(A B C D E),
        ..fi_ops::ZERO
    }
}

/// Hands `object` to the caller, who sees only the `Head` that it begins with.
///
/// # Safety
/// `out` must be writable.
pub unsafe fn publish<T, Head>(object: T, out: *mut *mut Head) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { out.write(Box::into_raw(Box::new(object)).cast()) };
    0
}

/// # Safety
/// `handle` must come from publishing a `T`, and never be used again.
pub unsafe extern "C" fn free<T>(handle: *mut fid) -> c_int {
    // SAFETY: as the caller promises.
    drop(unsafe { Box::from_raw(handle.cast::<T>()) });
    0
}

/// Copies as much of `bytes` as fits in `*len`, and sets that to what all would need.
///
/// # Safety
/// `len` must be valid, and `to` writable for that many bytes.
pub unsafe fn copy_out(bytes: &[u8], to: *mut u8, len: *mut usize) -> Outcome {
    // SAFETY: as the caller promises.
    let room = unsafe { len.replace(bytes.len()) };
    if room > 0 {
        // SAFETY: as the caller promises.
        unsafe { to.copy_from(bytes.as_ptr(), room.min(bytes.len())) };
    }
    if room < bytes.len() { Err(FI_ETOOSMALL) } else { Ok(()) }
}

/// Copies as much of `text` as fits in `room` with a NUL, and says what all would need.
///
/// # Safety
/// `to` must be writable for `room` bytes.
pub unsafe fn copy_text(text: &[u8], to: *mut std::ffi::c_char, mut room: usize) -> usize {
    let cut = [&text[..text.len().min(room.saturating_sub(1))], &[0]].concat();
    // SAFETY: as the caller promises.
    let _ = unsafe { copy_out(&cut, to.cast(), &mut room) };
    text.len() + 1
}
