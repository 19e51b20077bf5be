//! The evidence isn't enough. The finding lists the suspects, and the command that would settle it.

use fabtrace_record::{FaultKind, Signal};

use super::advice::rerun_under_fabtrace;
use super::{Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Confidence, Finding, Remedy};

pub struct Unknown;

impl Reasoning for Unknown {
    fn remedies(&self, _: &Finding, _: &Setup) -> Vec<Remedy> {
        vec![rerun_under_fabtrace()]
    }
}

/// For a crash that no cause claims.
pub(super) fn crash(crash: &Crash) -> Finding {
    let signal = crash.fault.signal;
    if crash.is(FaultKind::Sent) {
        let sender = crash.fault.sender.map_or("another process".to_owned(), |pid| format!("process {pid}"));
        let summary = format!("{sender} sent {signal}; the program itself did not fault");
        let mut finding = Finding::new(Cause::Unknown, Confidence::Low, summary);
        finding.facts.signal = Some(signal);
        finding.suspects = vec![Cause::TimeLimit, Cause::Deadlock];
        return finding;
    }
    let summary = format!("a process died of {signal}{}, and the evidence does not say why", crash.place());
    Finding { suspects: suspects(signal).to_vec(), ..crash.finding(Cause::Unknown, Confidence::Low, summary) }
}

fn suspects(signal: Signal) -> &'static [Cause] {
    match signal {
        Signal::SEGV => &[Cause::MemoryFault, Cause::StackOverflow, Cause::LibraryBug, Cause::AbiMismatch],
        Signal::BUS => &[Cause::ShmExhausted, Cause::MemoryFault, Cause::OutOfMemory],
        Signal::ABRT | Signal::TRAP => &[Cause::ApplicationAbort, Cause::MemoryFault, Cause::LibraryBug],
        Signal::KILL => &[Cause::OutOfMemory, Cause::TimeLimit],
        Signal::TERM | Signal::INT => &[Cause::TimeLimit, Cause::Deadlock],
        _ => &[],
    }
}
