//! Leads the calls that Rust's runtime makes to an unwinder to the one that is at work.
//!
//! A process may have several: the C library cancels threads with `libgcc_s`, and C++ throws with that, with LLVM's or
//! with a copy of its own. None understands another's state. Linking `libgcc_s` would also slow every process, and
//! would give the system's copy to libraries that bring a newer one.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;

use crate::arch::{define_with_caller, define_with_prelude};
use crate::link::c_text;
use crate::{errno, exports, handler, next, thread, workspace};

const LIBGCC: &CStr = c"libgcc_s.so.1";
const CLEANUP_PHASE: c_int = 2;
const END_OF_STACK: c_int = 5;
const CONTINUE_UNWIND: c_int = 8;

unsafe extern "C" {
    /// Rust's own. The linker sends its callers to [`personality`].
    fn __real_rust_eh_personality(
        version: c_int,
        actions: c_int,
        class: u64,
        exception: *mut c_void,
        context: *mut c_void,
    ) -> c_int;
}

define_with_caller!(__wrap_rust_eh_personality => personality, "r9");

/// An unwinder asks this about each frame of ours.
unsafe extern "C" fn personality(
    version: c_int,
    actions: c_int,
    class: u64,
    exception: *mut c_void,
    context: *mut c_void,
    caller: *const c_void,
) -> c_int {
    let Some(function) = exports::beside(caller, c"_Unwind_SetIP") else {
        // A private copy, as from `-static-libgcc`. It passes our frames as a long jump would.
        if actions & CLEANUP_PHASE != 0 {
            handler::leaving_handler();
        }
        return CONTINUE_UNWIND;
    };
    thread::current().unwinder.set(Some(function));
    // SAFETY: the unwinder's arguments are passed on.
    unsafe { __real_rust_eh_personality(version, actions, class, exception, context) }
}

macro_rules! on_demand {
    ($($name:ident),*) => {$(
        #[allow(non_snake_case, reason = "it is named for its function")]
        mod $name {
            use super::*;

            extern "C" fn prelude() -> *mut c_void {
                find(c_text(concat!(stringify!($name), "\0")))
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

fn find(name: &CStr) -> *mut c_void {
    let (thread, _errno) = (thread::current(), errno::Saved::new());
    // The loader is out of reach there, and only a panic asks.
    if thread.in_workspace.get() {
        return if name == c"_Unwind_Backtrace" { no_frames as *mut c_void } else { workspace::abandon() };
    }
    // A panic of our own starts with one of these.
    if [c"_Unwind_Backtrace", c"_Unwind_RaiseException"].contains(&name) {
        // SAFETY: the name is a C string, and the library is never closed.
        let libgcc = NonNull::new(unsafe { libc::dlopen(LIBGCC.as_ptr(), libc::RTLD_LAZY) });
        thread.unwinder.set(libgcc.and_then(|libgcc| next::lookup(libgcc.as_ptr(), name, None)));
    }
    let found = thread.unwinder.get().and_then(|function| exports::beside(function.as_ptr(), name));
    found.map_or_else(|| std::process::abort(), NonNull::as_ptr)
}

extern "C" fn no_frames() -> c_int {
    END_OF_STACK
}
