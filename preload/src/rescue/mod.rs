//! Cures, under `FABTRACE_RESCUE`, the faults that have a safe cure. `docs/rescue.md` lists them.

pub mod agreement;
pub mod cma;
pub mod fp_trap;
mod node;
pub mod progress;
pub mod providers;
mod trial;

use std::ffi::c_void;

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::user_data::may_be_reduction;
use fabtrace_record::{Address, Ending, FaultKind, Process, Record, Rescue, summary};

use self::node::{Claim, Name};
use crate::crash::{self, capture, identity, output};
use crate::shim::{self, Family};
use crate::{environment, errno, settings, thread, workspace};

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
    let prospect = cma::before_mpi_init();
    let result = init();
    let _errno = errno::Saved::new();
    progress::note_started();
    if result == 0 {
        cma::after_mpi_init(prospect, caller);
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
    // A trial's copy of the rank: the rank will meet the same itself.
    if crash::is_diverted() {
        return;
    }
    let kind = format!("{rescue:?}");
    let record = Record { ending: Some(Ending::Running), rescue: Some(rescue), ..record };
    if is_first_to_say(&record.process, &kind) {
        summary::lines(&record).iter().for_each(|line| output::print(line));
    }
    output::store(&record).ok();
}

fn print_once(line: &str) {
    if is_first_to_say(&identity::of_this_process(&environment::of_the_job()), line) {
        output::print(line);
    }
}

/// One rank of a node speaks for all. In doubt each does, and none relies on one whose words are thrown away.
fn is_first_to_say(process: &Process, what: &str) -> bool {
    let claim = process
        .job
        .as_ref()
        .filter(|_| output::is_heard())
        .and_then(|job| node::claim_for(job, Name::Line(what)));
    claim.is_none_or(Claim::keep)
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
