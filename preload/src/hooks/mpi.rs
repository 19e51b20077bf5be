//! MPI's start-up.
//!
//! The Fortran bindings end in the C functions, those of `mpi_f08` in the `PMPI_` ones. A profiling tool
//! passes through both names, and that is still one start-up.

use std::ffi::{CStr, c_int, c_void};

use fabtrace_record::Phase;

use crate::arch::export_with_caller;
use crate::{next, process, rescue, shim, signals, thread};

/// Its value in both Open MPI's and MPICH's numbering is an error, and that is all that callers test.
const MPI_ERR_OTHER: c_int = 15;

/// `MPI_Init_thread`'s arguments. `MPI_Init` ignores the last two.
type Init = unsafe extern "C-unwind" fn(*mut c_void, *mut c_void, c_int, *mut c_void) -> c_int;

macro_rules! init_hooks {
    ($($name:ident = $symbol:literal as $call:literal;)*) => {$(
        const _: () = {
            unsafe extern "C-unwind" fn hook(
                count: *mut c_void,
                arguments: *mut c_void,
                required: c_int,
                provided: *mut c_void,
                caller: *const c_void,
            ) -> c_int {
                // SAFETY: the caller's arguments are passed on.
                init($symbol, $call, caller, |real| unsafe { real(count, arguments, required, provided) })
            }
            export_with_caller!($name => hook, "r8");
        };
    )*};
}

init_hooks! {
    MPI_Init = c"MPI_Init" as "MPI_Init";
    PMPI_Init = c"PMPI_Init" as "MPI_Init";
    MPI_Init_thread = c"MPI_Init_thread" as "MPI_Init_thread";
    PMPI_Init_thread = c"PMPI_Init_thread" as "MPI_Init_thread";
}

fn init(symbol: &CStr, call: &'static str, caller: *const c_void, run: impl FnOnce(Init) -> c_int) -> c_int {
    let Some(real) = next::for_caller(symbol, caller) else { return MPI_ERR_OTHER };
    // SAFETY: the MPI standard gives the function this type.
    let real = unsafe { std::mem::transmute::<*mut c_void, Init>(real.as_ptr()) };
    let thread = thread::current();
    if thread.active_calls().any(|active| active.starts_with("MPI_Init")) {
        return run(real);
    }
    let _inside = thread.enter(call);
    process::advance_to(Phase::Initializing);
    shim::before_mpi_init(caller);
    watch_signals();
    let result = rescue::around_mpi_init(caller, || run(real));
    watch_signals();
    if result == 0 {
        process::advance_to(Phase::Running);
    }
    result
}

fn watch_signals() {
    signals::watch_faults();
    signals::watch_termination();
}
