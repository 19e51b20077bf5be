//! MPI's start-up and end.
//!
//! The Fortran bindings end in the C functions, those of `mpi_f08` in the `PMPI_` ones. A profiling tool
//! passes through both names, and that is still one start-up.

mod abort;
mod session;

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fabtrace_record::{Call, Notes, Phase, Record, launch, summary, telling};

pub use self::abort::WRITE;
use super::absent::export_if_defined;
use super::fabric;
use crate::mpi_library::Library;
use crate::tracing::{self, Keep, Note, Outcome};
use crate::{crash, environment, errno, next, process, recorder, rescue, settings, shim, signals, thread};

/// Its value in both Open MPI's and MPICH's numbering is an error, and that is all that callers test.
const MPI_ERR_OTHER: c_int = 15;

const MPI_THREAD_MULTIPLE: c_int = 3;
const THREAD_LEVELS: &[(&str, c_int)] = &[
    ("MPI_THREAD_SINGLE", 0),
    ("MPI_THREAD_FUNNELED", 1),
    ("MPI_THREAD_SERIALIZED", 2),
    ("MPI_THREAD_MULTIPLE", MPI_THREAD_MULTIPLE),
    // The standard ABI of MPI 5 has its own numbers.
    ("MPI_THREAD_FUNNELED", 1024),
    ("MPI_THREAD_SERIALIZED", 2048),
    ("MPI_THREAD_MULTIPLE", 4096),
];

/// `MPI_Init_thread`'s arguments. `MPI_Init` ignores the last two.
type Init = unsafe extern "C-unwind" fn(*mut c_void, *mut c_void, c_int, *mut c_void) -> c_int;

macro_rules! init_hooks {
    ($($name:ident = $symbol:literal as $call:literal;)*) => {$(
        #[allow(non_snake_case, reason = "it is named for its function")]
        mod $name {
            use super::*;

            unsafe extern "C-unwind" fn hook(
                count: *mut c_void,
                arguments: *mut c_void,
                required: c_int,
                provided: *mut c_void,
                caller: *const c_void,
            ) -> c_int {
                // SAFETY: the caller's arguments are passed on.
                init($symbol, $call, caller, required, |real| unsafe { real(count, arguments, required, provided) })
            }
            export_if_defined!($name => hook, "r8");
        }
    )*};
}

init_hooks! {
    MPI_Init = c"MPI_Init" as "MPI_Init";
    PMPI_Init = c"PMPI_Init" as "MPI_Init";
    MPI_Init_thread = c"MPI_Init_thread" as "MPI_Init_thread";
    PMPI_Init_thread = c"PMPI_Init_thread" as "MPI_Init_thread";
}

/// How many of the world and the sessions have been started and not yet ended.
static OPEN: AtomicUsize = AtomicUsize::new(0);

fn init(
    symbol: &CStr,
    call: &'static str,
    caller: *const c_void,
    required: c_int,
    run: impl FnOnce(Init) -> c_int,
) -> c_int {
    let Some(real) = next::for_caller(symbol, caller) else { return MPI_ERR_OTHER };
    // SAFETY: the MPI standard gives the function this type.
    let real = unsafe { std::mem::transmute::<*mut c_void, Init>(real.as_ptr()) };
    if is_starting() {
        return run(real);
    }
    let required = (call == "MPI_Init_thread").then_some(required);
    start(call, caller, required, || rescue::around_mpi_init(caller, || run(real)))
}

fn is_starting() -> bool {
    thread::current().active_calls().any(telling::starts_mpi)
}

/// Runs a call that starts the world or a session.
fn start(
    call: &'static str,
    caller: *const c_void,
    required: Option<c_int>,
    run: impl FnOnce() -> c_int,
) -> c_int {
    let library = tracing::unseen(|| Library::for_caller(caller));
    let traced = tracing::begin(call, caller, Keep::All, |notes| {
        notes.note("required", required.map(|level| tracing::name(level, THREAD_LEVELS)));
        notes.note("library", library.as_ref().map(|library| library.version.as_str()));
        notes.note("path", library.as_ref().map(|library| library.path().to_string_lossy()));
    });
    abort::watch_pmi_socket();
    // By a later one the MPI has read its variables, and other threads may be reading them.
    if process::phase() == Phase::BeforeInit {
        recorder::advance_to(Phase::Initializing);
        if required == Some(MPI_THREAD_MULTIPLE) {
            shim::expect_threads();
        }
        shim::before_mpi_init(caller);
    }
    watch_signals();
    let result = run();
    watch_signals();
    if result == 0 {
        OPEN.fetch_add(1, Relaxed);
        recorder::advance_to(Phase::Running);
        fabric::forget_failure();
        tracing::unseen(crash::renew_outline);
    }
    traced.end(outcome(result), |notes| {
        // A session has no world to ask about.
        if let Some(library) = library.as_ref().filter(|_| result == 0 && call != session::INIT) {
            note_world(notes, call, library);
        }
    });
    result
}

fn outcome(result: c_int) -> Outcome {
    Outcome { result: result.into(), failed: result != 0, errno: None }
}

/// Under the wrong launcher a job runs on and exits with 0, so that is said at once.
fn note_world(notes: &mut Notes, call: &str, library: &Library) {
    if launch::identify(&environment::of_the_job()).size.is_none_or(|size| size == 1) {
        return;
    }
    let size = library.world_size();
    notes.note("world_size", size);
    if size == Some(1) {
        process::note_alone();
        let start_up = Call { call: call.to_owned(), details: notes.clone(), ..Call::default() };
        let record = Record { calls: vec![start_up], ..crash::outline() };
        summary::lines(&record).iter().for_each(|line| crash::output::print(line));
    }
}

macro_rules! finalize_hooks {
    ($($name:ident = $symbol:literal as $call:literal;)*) => {$(
        #[allow(non_snake_case, reason = "it is named for its function")]
        mod $name {
            use super::*;

            unsafe extern "C-unwind" fn hook(session: *mut c_void, caller: *const c_void) -> c_int {
                // SAFETY: the caller's argument is passed on.
                finalize($symbol, $call, caller, |real| unsafe { real(session) })
            }
            export_if_defined!($name => hook, "rsi");
        }
    )*};
}

finalize_hooks! {
    MPI_Finalize = c"MPI_Finalize" as "MPI_Finalize";
    PMPI_Finalize = c"PMPI_Finalize" as "MPI_Finalize";
    MPI_Session_finalize = c"MPI_Session_finalize" as "MPI_Session_finalize";
    PMPI_Session_finalize = c"PMPI_Session_finalize" as "MPI_Session_finalize";
}

/// `MPI_Session_finalize`'s argument. `MPI_Finalize` ignores it.
type Finalize = unsafe extern "C-unwind" fn(*mut c_void) -> c_int;

fn finalize(
    symbol: &CStr,
    call: &'static str,
    caller: *const c_void,
    run: impl FnOnce(Finalize) -> c_int,
) -> c_int {
    let Some(real) = next::for_caller(symbol, caller) else { return MPI_ERR_OTHER };
    // SAFETY: the MPI standard gives the function this type.
    let real = unsafe { std::mem::transmute::<*mut c_void, Finalize>(real.as_ptr()) };
    if thread::current().active_calls().any(|active| active == call) {
        return run(real);
    }
    let traced = tracing::begin(call, caller, Keep::All, |_| {});
    let result = run(real);
    traced.end(outcome(result), |_| {});
    let is_last = || OPEN.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1)).unwrap_or(1) == 1;
    if result == 0 && is_last() {
        let _errno = errno::Saved::new();
        recorder::advance_to(Phase::Finalized);
        abort::forget_pmi_socket();
        // The process may well go on to `exec`, which would look like being killed.
        if !settings::get().traces {
            recorder::retire();
        }
    }
    result
}

fn watch_signals() {
    signals::watch_faults();
    signals::watch_termination();
}
