//! The ways in which a rank has its whole job killed. Hydra does so at once, so the record comes first.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use fabtrace_record::owner::Owner;
use fabtrace_record::{Call, Ending};

use super::MPI_ERR_OTHER;
use crate::arch::export_with_prelude;
use crate::hooks::absent::export_if_defined;
use crate::hooks::exits;
use crate::next::Next;
use crate::tracing::Note;
use crate::{crash, environment, errno, handler, next, rescue, settings, thread};

/// The arguments of the one that has most. The others ignore the rest.
type Abort = unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> c_int;

macro_rules! abort_hooks {
    ($($name:ident = $symbol:literal as $call:literal with the code in $place:literal;)*) => {$(
        #[allow(non_snake_case, reason = "it is named for its function")]
        mod $name {
            use super::*;

            unsafe extern "C-unwind" fn hook(a: usize, b: usize, c: usize, d: usize, caller: *const c_void) -> c_int {
                // SAFETY: these are the caller's arguments.
                unsafe { abort($symbol, $call, caller, [a, b, c, d], $place) }
            }
            export_if_defined!($name => hook, "r8");
        }
    )*};
}

abort_hooks! {
    MPI_Abort = c"MPI_Abort" as "MPI_Abort" with the code in 1;
    PMPI_Abort = c"PMPI_Abort" as "MPI_Abort" with the code in 1;
    PMI_Abort = c"PMI_Abort" as "PMI_Abort" with the code in 0;
    PMI2_Abort = c"PMI2_Abort" as "PMI_Abort" with the code in 0;
    PMIx_Abort = c"PMIx_Abort" as "PMI_Abort" with the code in 0;
}

/// # Safety
/// `arguments` must be valid for the function `symbol`.
unsafe fn abort(
    symbol: &CStr,
    call: &'static str,
    caller: *const c_void,
    arguments: [usize; 4],
    place: usize,
) -> c_int {
    report(call, arguments[place] as c_int);
    let Some(real) = next::for_caller(symbol, caller) else { return MPI_ERR_OTHER };
    let [a, b, c, d] = arguments;
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<*mut c_void, Abort>(real.as_ptr())(a, b, c, d) }
}

/// It may be in a signal handler: PETSc's ends in `MPI_Abort`.
fn report(call: &'static str, code: c_int) {
    let _errno = errno::Saved::new();
    handler::process_is_ending(1);
    if crash::is_unreported() {
        let _inside = (call == "MPI_Abort").then(|| thread::current().enter(call));
        exits::report(Ending::Aborted { code }, |record| {
            // Fortran's binding stands between the program and `MPI_Abort`.
            let is_caller = |frame: &&_| call != "MPI_Abort" || Owner::of(frame) == Some(Owner::Application);
            let (caller, started_ns) =
                (record.stack.iter().find(is_caller).cloned(), record.ended_ns.unwrap_or_default());
            let mut call = Call { call: call.to_owned(), started_ns, caller, ..Call::default() };
            call.arguments.note("code", code);
            record.calls.push(call);
        });
    }
}

/// The socket over which a rank talks to Hydra or Slurm.
static PMI_SOCKET: AtomicI32 = AtomicI32::new(-1);
pub static WRITE: Next = Next::new(c"write");

pub fn watch_pmi_socket() {
    PMI_SOCKET.store(environment::pmi_socket().unwrap_or(-1), Relaxed);
}

export_with_prelude!(write => before_write);

/// MPICH and its kin have their `PMI_Abort` built in, and all that shows of it is its message.
extern "C" fn before_write(descriptor: c_int, bytes: *const u8, length: usize) -> *mut c_void {
    const LENGTH_PREFIX: usize = 6;
    if descriptor >= 0 && descriptor == PMI_SOCKET.load(Relaxed) && !bytes.is_null() {
        // SAFETY: only MPI writes to this socket, and it passes a whole message.
        let message = unsafe { std::slice::from_raw_parts(bytes, length.min(64)) };
        if settings::get().rescue {
            rescue::agreement::overhear(message);
        }
        // Version 2 of the protocol puts the length first.
        let fields = [0, LENGTH_PREFIX].iter().find_map(|&at| message.get(at..)?.strip_prefix(b"cmd=abort"));
        if let Some(fields) = fields {
            let mut fields = fields.split(|byte| b" ;\n".contains(byte));
            let code =
                fields.find_map(|field| str::from_utf8(field.strip_prefix(b"exitcode=")?).ok()?.parse().ok());
            report("PMI_Abort", code.unwrap_or(1));
        }
    }
    WRITE.address()
}

pub fn forget_pmi_socket() {
    PMI_SOCKET.store(-1, Relaxed);
}
