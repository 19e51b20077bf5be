//! Cures, under `FABTRACE_RESCUE`, the faults that have a safe cure. `docs/rescue.md` lists them.

pub mod agreement;
mod announcement;
pub mod cma;
pub mod fp_trap;
mod node;
pub mod progress;
pub mod providers;
pub mod unblocked;

use std::ffi::c_void;

use crate::shim::{self, Family};
use crate::{errno, settings};

/// Runs `init`, the start of the MPI that the code at `caller` uses.
pub fn around_mpi_init(caller: *const c_void, init: impl FnOnce() -> i32) -> i32 {
    if !settings::get().rescue {
        return init();
    }
    let family = shim::family(caller).unwrap_or(Family::Mpich);
    progress::note_watched();
    providers::expect(family);
    unblocked::on_this_thread();
    let prospect = cma::before_mpi_init();
    let result = init();
    let _errno = errno::Saved::new();
    progress::note_started();
    if result == 0 {
        unblocked::from_now_on();
        cma::after_mpi_init(prospect, caller);
    }
    result
}
