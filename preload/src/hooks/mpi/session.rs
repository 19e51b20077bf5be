//! A session lets a program do its work with no `MPI_Init`.

use std::ffi::{CStr, c_int, c_void};

use super::{MPI_ERR_OTHER, is_starting, start};
use crate::hooks::absent::export_if_defined;
use crate::{next, rescue};

pub const INIT: &str = "MPI_Session_init";

/// Handles are integers or pointers.
type SessionInit = unsafe extern "C-unwind" fn(usize, usize, *mut c_void) -> c_int;

macro_rules! session_hooks {
    ($($name:ident = $symbol:literal;)*) => {$(
        #[allow(non_snake_case, reason = "it is named for its function")]
        mod $name {
            use super::*;

            unsafe extern "C-unwind" fn hook(info: usize, on_error: usize, session: *mut c_void, caller: *const c_void) -> c_int {
                // SAFETY: the caller's arguments are passed on.
                init($symbol, caller, |real| unsafe { real(info, on_error, session) })
            }
            export_if_defined!($name => hook, "rcx");
        }
    )*};
}

session_hooks! {
    MPI_Session_init = c"MPI_Session_init";
    PMPI_Session_init = c"PMPI_Session_init";
}

fn init(symbol: &CStr, caller: *const c_void, run: impl FnOnce(SessionInit) -> c_int) -> c_int {
    let Some(real) = next::for_caller(symbol, caller) else { return MPI_ERR_OTHER };
    // SAFETY: the MPI standard gives the function this type.
    let real = unsafe { std::mem::transmute::<*mut c_void, SessionInit>(real.as_ptr()) };
    if is_starting() {
        return run(real);
    }
    rescue::progress::note_started();
    start(INIT, caller, None, || run(real))
}
