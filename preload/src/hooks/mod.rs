//! The functions that the library exports. Each stands in front of another library's.

mod absent;
mod exits;
mod fabric;
mod loader;
mod mpi;
mod sanitizer;
mod signals;
mod system;
mod threads;
mod verbs;
mod yielding;

use crate::forwarding::{EXECVE, EXECVP};
use crate::next::DLERROR;

/// Finds the functions that signal handlers call, while it is safe to ask the loader.
pub fn resolve_early() {
    for next in signals::ALL.into_iter().chain(exits::ALL).chain(system::EARLY).chain([
        &DLERROR,
        &EXECVE,
        &EXECVP,
        &mpi::WRITE,
        &yielding::SCHED_YIELD,
    ]) {
        next.address();
    }
}
