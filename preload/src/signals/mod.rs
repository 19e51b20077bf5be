//! Puts our entry points in front of the program's signal handlers, and keeps the masks, stacks and timers.

pub mod altstack;
pub mod cancellation;
pub mod deadline;
pub mod disposition;
pub mod mask;

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const FAULTS: [c_int; 5] = [libc::SIGILL, libc::SIGFPE, libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT];

static WATCHES_TERMINATION: AtomicBool = AtomicBool::new(false);

pub fn is_watched(signal: c_int) -> bool {
    FAULTS.contains(&signal) || signal == libc::SIGTERM && WATCHES_TERMINATION.load(Relaxed)
}

/// Puts our handler in front of whatever is installed now.
///
/// It is repeated at likely moments, since some libraries, UCX among them, reach the C library's
/// `sigaction` without passing our hook.
pub fn watch_faults() {
    FAULTS.into_iter().for_each(disposition::wrap);
}

/// For ranks only: a shell or a launcher that is told to stop has not failed.
pub fn watch_termination() {
    WATCHES_TERMINATION.store(true, Relaxed);
    disposition::wrap(libc::SIGTERM);
}

/// For a child of ours whose crash is nobody's concern.
pub fn surrender_all() {
    FAULTS.into_iter().for_each(disposition::surrender);
}
