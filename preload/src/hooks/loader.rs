//! The dynamic loader's functions.
//!
//! They search on behalf of whoever calls them, so no frame of ours may stand between them and the program.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::fabric;
use crate::arch::export_with_prelude;
use crate::link::Link;
use crate::next::{self, Next};
use crate::rescue;

export_with_prelude!(dlvsym => choose_dlvsym);

export_with_prelude!(dlopen => choose_dlopen);

static DLOPEN: Next = Next::new(c"dlopen");

extern "C" fn choose_dlopen(path: *const c_char) -> *mut c_void {
    // SAFETY: `dlopen` takes a C string or null.
    let is_refused = !path.is_null() && rescue::providers::is_refused(unsafe { CStr::from_ptr(path) });
    if is_refused { refuse_to_open as *mut c_void } else { DLOPEN.address() }
}

/// Fails in a way that leaves `dlerror` something to say.
extern "C" fn refuse_to_open() -> *mut c_void {
    type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    // SAFETY: that is its type, and no such file can exist.
    unsafe { DLOPEN.function::<Open>()(c"/dev/null/left out by FABTRACE_RESCUE".as_ptr(), libc::RTLD_LAZY) }
}

/// Intel MPI opens libfabric itself, and asks it for each function by version.
extern "C" fn choose_dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
    let is_ours = ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle) && export(name, version).is_some();
    if is_ours { hooked_dlvsym as *mut c_void } else { next::DLVSYM.address() }
}

extern "C" fn hooked_dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
    // SAFETY: the caller's arguments are passed on.
    let real = unsafe { next::real_dlvsym(handle, name, version) };
    export(name, version).map_or(real, |link| link.in_front_of(real))
}

fn export(name: *const c_char, version: *const c_char) -> Option<&'static Link> {
    // SAFETY: `dlvsym` takes C strings.
    let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    let wanted = (text(name)?, text(version)?);
    let mut exports = fabric::EXPORTS.iter().copied();
    exports.find(|link| link.symbol().is_some_and(|symbol| (symbol.name, symbol.version) == wanted))
}
