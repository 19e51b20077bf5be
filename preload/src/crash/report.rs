//! Prints and records a crash.

use std::time::Duration;

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::user_data::may_be_reduction;
use fabtrace_record::{Ending, Fault, FaultKind, Record, file_name, summary};

use super::state::{self, HAS_PEERS, REPORTED};
use super::{capture, identity, output};
use crate::incident::Incident;
use crate::signals::deadline;
use crate::{settings, thread, workspace};

/// A launcher kills all ranks when one dies. This gives those that fail the same way, or are stopped with it,
/// time to say so.
const GRACE_FOR_OTHER_RANKS: Duration = Duration::from_millis(200);

/// Prints and records the process's first crash. Other threads that crash wait here until that is done.
pub fn report(incident: Incident) {
    workspace::enter(|memory| {
        if REPORTED.set() {
            return;
        }
        let record = capture::record(memory, Ending::Crashed, incident.context, Some(incident));
        if let Some(pipe) = state::diversion() {
            output::send_and_exit(pipe, &record);
        }
        if !is_emulators_echo(&record) {
            deadline::or_kill(|| publish(&record));
        }
    });
}

pub(super) fn publish(record: &Record) {
    summary::lines(record).iter().for_each(|line| output::print(line));
    if let Some(reason) = obstacle_to_rescue(record) {
        output::say(&record.process, &format!("no rescue is safe: {reason}"));
    }
    let whereabouts = match output::store(record) {
        Ok(path) => format!("`fabtrace triage` gives the cause and remedies, from {}", path.display()),
        Err(error) => format!("no record was written ({error}): give these lines to `fabtrace triage`"),
    };
    output::say(&record.process, &whereabouts);
    note_peers(record);
    wait_for_other_ranks();
}

/// Why a crash was not cured, though rescue is on.
fn obstacle_to_rescue(record: &Record) -> Option<&'static str> {
    let fault = record.fault.as_ref().filter(|_| settings::get().rescue)?;
    let is_applications = blame(&record.stack).is_none_or(|(_, owner)| owner == Owner::Application);
    Some(match fault.kind? {
        FaultKind::Raised | FaultKind::Sent | FaultKind::DeliberateTrap => return None,
        _ if is_applications => "the fault is in the application's own code",
        FaultKind::IntegerDivide => "an integer division has no default result",
        FaultKind::FloatingPoint if may_be_reduction(record) => {
            "the arithmetic may be on the application's data"
        }
        FaultKind::FloatingPoint => thread::current()
            .stepping
            .obstacle
            .get()
            .unwrap_or("this instruction cannot be run again with the traps off"),
        _ => "the fault has left the process in an unknown state",
    })
}

/// qemu-user ends by sending itself the signal that its guest died of. That is no fault of the emulator's.
fn is_emulators_echo(record: &Record) -> bool {
    let is_echo =
        |fault: &Fault| fault.kind == Some(FaultKind::Raised) && fault.code.as_deref() == Some("SI_USER");
    record.process.executable.as_deref().is_some_and(|path| file_name(path).starts_with("qemu-"))
        && record.fault.as_ref().is_some_and(is_echo)
}

pub(super) fn note_peers(record: &Record) {
    if record.process.size.is_some_and(|size| size > 1) {
        HAS_PEERS.set();
    }
}

/// For a rank that has written its record, and is about to die.
pub fn wait_for_other_ranks() {
    if HAS_PEERS.is_set() {
        std::thread::sleep(
            settings::get()
                .deadline
                .map_or(GRACE_FOR_OTHER_RANKS, |deadline| GRACE_FOR_OTHER_RANKS.min(deadline / 4)),
        );
    }
}

pub fn report_deadline() {
    workspace::enter(|memory| {
        let seconds = settings::get().deadline.unwrap_or_default().as_secs_f64();
        let text = format!(
            "its crash handler has not finished in {seconds} s (FABTRACE_DEADLINE), so the process is ended"
        );
        output::say(&identity::of_this_process(&capture::environment(memory)), &text);
    });
}
