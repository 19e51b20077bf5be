//! The unwinder's functions that Rust's runtime calls. They are found at their first use, as the C library finds them.
//!
//! Linking `libgcc_s` would slow every process, and would give the system's copy to libraries that bring a newer
//! one. A copy inside this library would not know the state of another unwinder that passes through our frames.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::arch::define_with_prelude;
use crate::link::c_text;
use crate::{errno, next, thread, workspace};

macro_rules! on_demand {
    ($($name:ident),*) => {$(
        #[allow(non_snake_case, reason = "it is named for its function")]
        mod $name {
            use super::*;

            static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
            extern "C" fn prelude() -> *mut c_void {
                find(c_text(concat!(stringify!($name), "\0")), &FOUND)
            }
            define_with_prelude!($name => prelude);
        }
    )*};
}

on_demand!(
    _Unwind_Backtrace,
    _Unwind_DeleteException,
    _Unwind_FindEnclosingFunction,
    _Unwind_GetCFA,
    _Unwind_GetDataRelBase,
    _Unwind_GetIP,
    _Unwind_GetIPInfo,
    _Unwind_GetLanguageSpecificData,
    _Unwind_GetRegionStart,
    _Unwind_GetTextRelBase,
    _Unwind_RaiseException,
    _Unwind_Resume,
    _Unwind_SetGR,
    _Unwind_SetIP
);

fn find(name: &CStr, found: &AtomicPtr<c_void>) -> *mut c_void {
    // The loader is out of reach there, and only a panic asks.
    if thread::current().in_workspace.get() {
        return if name == c"_Unwind_Backtrace" { no_frames as *mut c_void } else { workspace::abandon() };
    }
    if found.load(Relaxed).is_null() {
        let _errno = errno::Saved::new();
        // SAFETY: the name is a C string, and the library is never closed.
        let open = || NonNull::new(unsafe { libc::dlopen(c"libgcc_s.so.1".as_ptr(), libc::RTLD_LAZY) });
        let function = next::lookup(libc::RTLD_DEFAULT, name, None)
            .or_else(|| next::lookup(open()?.as_ptr(), name, None));
        found.store(function.map_or_else(|| std::process::abort(), NonNull::as_ptr), Relaxed);
    }
    found.load(Relaxed)
}

extern "C" fn no_frames() -> c_int {
    const END_OF_STACK: c_int = 5;
    END_OF_STACK
}
