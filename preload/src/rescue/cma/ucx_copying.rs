//! Keeps a UCX that is running from using cross-memory attach.
//!
//! Once it has connected, no setting reaches it. But it lets another process read or write only a buffer that is
//! described as contiguous. One of a generic datatype it sends in pieces, through its own buffers.

use std::ffi::{CStr, c_int, c_void};
use std::sync::{Once, OnceLock};

use fabtrace_record::telling::is_gpu_runtime;

use super::ucx::{LIBRARY, may_use_cma};
use crate::{errno, imports, modules, next};

/// Shorter messages go through UCX's buffers anyway, and don't count as rescued.
const LARGE: usize = 8 << 10;
const CLASS_BITS: u32 = 3;

/// Bits of [`Parameters::fields`].
const HAS_DATATYPE: u32 = 1 << 3;
const HAS_REGISTRATION: u32 = 1 << 8;

/// The part of `ucp_request_param_t` that all releases have.
#[derive(Clone, Copy)]
#[repr(C)]
struct Parameters {
    fields: u32,
    before: [u32; 5],
    datatype: usize,
    after: [usize; 4],
}

/// `ucp_generic_dt_ops_t`.
#[repr(C)]
struct Operations {
    start_pack: extern "C" fn(*mut c_void, *mut u8, usize) -> Box<Buffer>,
    start_unpack: extern "C" fn(*mut c_void, *mut u8, usize) -> Box<Buffer>,
    packed_size: extern "C" fn(&Buffer) -> usize,
    pack: unsafe extern "C" fn(&Buffer, usize, *mut u8, usize) -> usize,
    unpack: unsafe extern "C" fn(&Buffer, usize, *const u8, usize) -> c_int,
    finish: extern "C" fn(Box<Buffer>),
}

struct Buffer {
    start: *mut u8,
    length: usize,
}

struct Copying {
    /// A generic datatype whose count is in bytes.
    datatype: usize,
    announce: fn(),
}

static COPYING: OnceLock<Copying> = OnceLock::new();

pub fn is_on() -> bool {
    COPYING.get().is_some()
}

/// `announce` runs at the first message for which that matters.
pub fn copy_from_now_on(announce: fn()) {
    type Create = unsafe extern "C" fn(&'static Operations, *mut c_void, *mut usize) -> c_int;
    static OPERATIONS: Operations =
        Operations { start_pack: start, start_unpack: start, packed_size, pack, unpack, finish };
    // A buffer may then be a GPU's, which the CPU can't copy.
    let has_gpu = modules::paths()
        .iter()
        .any(|path| is_gpu_runtime(fabtrace_record::file_name(&path.to_string_lossy())));
    let mut datatype = 0;
    // SAFETY: that is its type, and each replacement has that of its function.
    unsafe {
        let create = next::function_in::<Create>(LIBRARY, c"ucp_dt_create_generic")
            .filter(|_| may_use_cma() && !has_gpu);
        if create.is_some_and(|create| create(&OPERATIONS, std::ptr::null_mut(), &raw mut datatype) == 0) {
            COPYING.get_or_init(|| Copying { datatype, announce });
            imports::redirect(&replacements(), "libucp.");
        }
    }
}

extern "C" fn start(_context: *mut c_void, start: *mut u8, length: usize) -> Box<Buffer> {
    Box::new(Buffer { start, length })
}

extern "C" fn packed_size(buffer: &Buffer) -> usize {
    buffer.length
}

unsafe extern "C" fn pack(buffer: &Buffer, offset: usize, to: *mut u8, room: usize) -> usize {
    let length = room.min(buffer.length.saturating_sub(offset));
    // SAFETY: the part lies within the MPI's buffer, and UCX has room for it.
    unsafe { to.copy_from(buffer.start.wrapping_add(offset), length) };
    length
}

unsafe extern "C" fn unpack(buffer: &Buffer, offset: usize, from: *const u8, length: usize) -> c_int {
    const TRUNCATED: c_int = -9;
    if length > buffer.length.saturating_sub(offset) {
        return TRUNCATED;
    }
    // SAFETY: the part lies within the MPI's buffer, and UCX has that much to give.
    unsafe { from.copy_to(buffer.start.wrapping_add(offset), length) };
    0
}

extern "C" fn finish(_: Box<Buffer>) {}

/// The count and datatype that describe the same bytes as generic.
fn as_generic(count: usize, datatype: usize) -> (usize, usize) {
    static ANNOUNCED: Once = Once::new();
    let length = count.saturating_mul(datatype >> CLASS_BITS);
    let is_contiguous = datatype.trailing_zeros() >= CLASS_BITS;
    let Some(copying) = COPYING.get().filter(|_| is_contiguous && length > 0) else {
        return (count, datatype);
    };
    if length >= LARGE {
        let _errno = errno::Saved::new();
        ANNOUNCED.call_once(copying.announce);
    }
    (length, copying.datatype)
}

/// Defines `replacements`, from each function's arguments before its count and after it. They all fit a register.
/// The newer functions end in their parameters, and the older have the datatype after the count.
macro_rules! replacements {
    (
        newer { $($new:literal($($new_before:ident),*; count; $($new_after:ident),*);)* }
        older { $($old:literal($($old_before:ident),*; count; $($old_after:ident),*);)* }
    ) => {
        fn replacements() -> Vec<(&'static CStr, *const c_void)> {
            let newer = [$(replacement!($new, |$($new_before: usize,)* count: usize, $($new_after: usize,)* given: &Parameters| {
                let datatype = if given.fields & HAS_DATATYPE == 0 { 1 << CLASS_BITS } else { given.datatype };
                let (count, datatype) = as_generic(count, datatype);
                let given = &Parameters { fields: given.fields & !HAS_REGISTRATION | HAS_DATATYPE, datatype, ..*given };
            })),*];
            let older = [$(replacement!($old, |$($old_before: usize,)* count: usize, datatype: usize $(, $old_after: usize)*| {
                let (count, datatype) = as_generic(count, datatype);
            })),*];
            newer.into_iter().chain(older).flatten().collect()
        }
    };
}

/// A function that changes its arguments and then calls UCX's, with its name. `None` if this UCX has none such.
macro_rules! replacement {
    ($symbol:literal, |$($argument:ident: $type:ty),*| { $($change:tt)* }) => {{
        type Real = unsafe extern "C" fn($($type),*) -> usize;
        static REAL: OnceLock<Real> = OnceLock::new();
        unsafe extern "C" fn replacement($($argument: $type),*) -> usize {
            $($change)*
            // SAFETY: the arguments describe the same bytes as the caller's did.
            unsafe { REAL.wait()($($argument),*) }
        }
        // SAFETY: that is its type.
        let real = unsafe { next::function_in::<Real>(LIBRARY, $symbol) };
        real.map(|real| REAL.get_or_init(|| real)).map(|_| ($symbol, replacement as *const c_void))
    }};
}

replacements! {
    newer {
        c"ucp_tag_send_nbx"(endpoint, buffer; count; tag);
        c"ucp_tag_send_sync_nbx"(endpoint, buffer; count; tag);
        c"ucp_tag_recv_nbx"(worker, buffer; count; tag, tag_mask);
        c"ucp_tag_msg_recv_nbx"(worker, buffer; count; message);
        c"ucp_am_send_nbx"(endpoint, id, header, header_length, buffer; count;);
        c"ucp_am_recv_data_nbx"(worker, descriptor, buffer; count;);
    }
    older {
        c"ucp_tag_send_nb"(endpoint, buffer; count; tag, callback);
        c"ucp_tag_send_sync_nb"(endpoint, buffer; count; tag, callback);
        c"ucp_tag_recv_nb"(worker, buffer; count; tag, tag_mask, callback);
        c"ucp_tag_msg_recv_nb"(worker, buffer; count; message, callback);
    }
}
