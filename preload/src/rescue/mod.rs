//! Cures, under `FABTRACE_RESCUE`, the faults that have a safe cure. `docs/rescue.md` lists them.

mod agreement;
pub mod cma;
pub mod fp_trap;
pub mod progress;
pub mod providers;
mod trial;

use std::ffi::c_void;

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::user_data::may_be_reduction;
use fabtrace_record::{Address, Ending, FaultKind, Record, Rescue, summary};

use crate::crash::{capture, output};
use crate::shim::{self, Family};
use crate::{errno, settings, thread, workspace};

pub fn is_on() -> bool {
    settings::get().rescue
}

/// Runs `init`, the start of the MPI that the code at `caller` uses.
pub fn around_mpi_init(caller: *const c_void, init: impl FnOnce() -> i32) -> i32 {
    if !is_on() {
        return init();
    }
    let family = shim::family(caller).unwrap_or(Family::Mpich);
    progress::note_watched();
    providers::expect(family);
    let copies = cma::avoid_if_denied();
    let result = init();
    let _errno = errno::Saved::new();
    progress::note_started();
    if copies {
        cma::announce_if_it_mattered(caller);
    }
    result
}

/// Why a crash was not cured, though rescue is on.
pub fn obstacle(record: &Record) -> Option<&'static str> {
    let fault = record.fault.as_ref().filter(|_| is_on())?;
    let is_applications = blame(&record.stack).is_none_or(|(_, owner)| owner == Owner::Application);
    Some(match fault.kind? {
        FaultKind::Raised | FaultKind::Sent | FaultKind::DeliberateTrap => return None,
        _ if is_applications => "the fault is in the application's own code",
        FaultKind::IntegerDivide => "an integer division has no default result",
        FaultKind::FloatingPoint if may_be_reduction(record) => {
            "the arithmetic may be on the application's data"
        }
        FaultKind::FloatingPoint => thread::current()
            .step
            .obstacle
            .get()
            .unwrap_or("this instruction cannot be run again with the traps off"),
        _ => "the fault has left the process in an unknown state",
    })
}

/// Says what was done, on stderr and in a record. It needs the workspace.
fn announce(record: Record, rescue: Rescue) {
    let record = Record { ending: Some(Ending::Running), rescue: Some(rescue), ..record };
    summary::lines(&record).iter().for_each(|line| output::print(line));
    output::store(&record).ok();
}

/// For a rescue outside a signal handler. `crash` is what a trial died of.
fn announce_now(rescue: &Rescue, crash: Option<&Record>) {
    workspace::enter(|memory| {
        let own = capture::record(memory, Ending::Running, Address(0), None);
        let record = match crash {
            Some(crash) => Record { process: own.process, ..crash.clone() },
            None => own,
        };
        announce(record, rescue.clone());
    });
}
