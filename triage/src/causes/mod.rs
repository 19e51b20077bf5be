//! The reasoning, one file for each cause. Causes know evidence, and no formats.

mod advice;
mod application_abort;
mod calls;
mod case;
mod crash;
mod fp_exception;
mod fp_trap_in_library;
mod integer_divide;
mod isa_mismatch;
mod library_bug;
mod memory_fault;
mod stack_overflow;
mod unknown;

pub use self::case::Case;
pub use self::crash::Crash;
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Finding, Remedy};

/// How one cause is recognised, and what cures it.
trait Reasoning: Sync {
    /// Claims a crash. Only the first cause in [`ALL`] that does is heard.
    fn crash(&self, _crash: &Crash, _case: &Case) -> Option<Finding> {
        None
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy>;
}

/// The narrower reading of a crash comes before the wider.
const ALL: &[(Cause, &dyn Reasoning)] = &[
    (Cause::IsaMismatch, &isa_mismatch::IsaMismatch),
    (Cause::IntegerDivide, &integer_divide::IntegerDivide),
    (Cause::FpTrapInLibrary, &fp_trap_in_library::FpTrapInLibrary),
    (Cause::FpException, &fp_exception::FpException),
    (Cause::StackOverflow, &stack_overflow::StackOverflow),
    (Cause::MemoryFault, &memory_fault::MemoryFault),
    (Cause::LibraryBug, &library_bug::LibraryBug),
    (Cause::ApplicationAbort, &application_abort::ApplicationAbort),
    (Cause::Unknown, &unknown::Unknown),
];

pub fn explain(crash: &Crash, case: &Case) -> Finding {
    ALL.iter().find_map(|(_, cause)| cause.crash(crash, case)).unwrap_or_else(|| unknown::crash(crash))
}

/// The general cures for a finding's cause, fitted to its culprit and facts and to the job's MPI and launcher.
pub fn remedies(finding: &Finding, setup: &Setup) -> Vec<Remedy> {
    let reasoning = ALL.iter().filter(|(cause, _)| *cause == finding.cause);
    let mut remedies: Vec<_> = reasoning.flat_map(|(_, cause)| cause.remedies(finding, setup)).collect();
    remedies.iter_mut().for_each(|remedy| advice::add_forwarding(remedy, setup));
    remedies
}
