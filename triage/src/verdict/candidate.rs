//! One possible explanation, and what kind of failure it is.

use fabtrace_record::Signal;

use crate::cause::Cause;
use crate::causes::Place;
use crate::finding::{Confidence, Finding};

#[derive(Debug)]
pub struct Candidate {
    pub finding: Finding,
    pub basis: Basis,
    pub weight: Weight,
    pub place: Place,
    /// It may be about another process, or an error that the job got over.
    pub is_doubted: bool,
    /// It is about a job that may not be the reporter's.
    pub is_hearsay: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A fault decoded from the machine's state.
    Decoded,
    Backtrace,
    /// A signal with no stack.
    Signal,
    /// A message that names a cause.
    Message,
    /// A message that shows a failure, and suggests a cause.
    Symptom,
    /// A message that healthy jobs print too.
    Warning,
    /// Reasoning about the job as a whole.
    Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// It shows a failure and names no cause.
    Nothing,
    Guess,
    Likely,
    Sure,
}

impl Candidate {
    pub fn new(finding: Finding, basis: Basis, place: Place) -> Self {
        let weight = match finding.confidence {
            _ if finding.cause == Cause::Unknown => Weight::Nothing,
            Confidence::Low => Weight::Guess,
            Confidence::Medium => Weight::Likely,
            Confidence::High => Weight::Sure,
        };
        Self { finding, basis, weight, place, is_doubted: false, is_hearsay: false }
    }

    /// The others of its episode.
    pub fn neighbours<'a>(&self, all: &[&'a Self]) -> impl Iterator<Item = &'a Self> {
        all.iter()
            .copied()
            .filter(|other| !std::ptr::eq(*other, self) && other.place.shares_episode(self.place))
    }

    pub fn lower_to(&mut self, weight: Weight) {
        let confidence = if weight == Weight::Likely { Confidence::Medium } else { Confidence::Low };
        (self.weight, self.finding.confidence) = (weight, confidence);
    }

    /// Whether it is a failure of a running job that is no usual sequel of `other`.
    pub fn is_own_failure_beside(&self, other: &Self) -> bool {
        use Cause::*;
        let is_of_launch = matches!(
            self.finding.cause,
            LaunchConfig | LauncherMismatch | MissingLibrary | AbiMismatch | ProviderUnavailable
        );
        self.finding.cause != other.finding.cause
            && self.basis != Basis::Warning
            && (self.is_fault() || self.is_specific() && !is_of_launch || self.finding.cause == TimeLimit)
    }

    pub fn is_specific(&self) -> bool {
        !self.is_vague() && !self.may_be_aftermath()
    }

    /// A fault that no earlier error can have brought about.
    pub fn is_self_evident(&self) -> bool {
        matches!(self.basis, Basis::Decoded | Basis::Backtrace)
            && self.weight == Weight::Sure
            && matches!(
                self.finding.cause,
                Cause::IsaMismatch | Cause::FpTrapInLibrary | Cause::StackOverflow
            )
    }

    /// Programs and libraries stop over errors of every kind.
    pub fn is_vague(&self) -> bool {
        matches!(self.finding.cause, Cause::ApplicationAbort | Cause::LibraryBug | Cause::Unknown)
            || self.finding.cause == Cause::Deadlock && self.weight == Weight::Guess
    }

    pub fn is_shortage(&self) -> bool {
        use Cause::*;
        self.weight >= Weight::Likely
            && matches!(self.finding.cause, MemlockLimit | ResourceLimit | ShmExhausted | OutOfMemory)
    }

    pub fn is_loss_of_peer(&self) -> bool {
        matches!(self.finding.cause, Cause::NetworkUnreachable | Cause::FabricLinkError)
    }

    pub fn is_stop(&self) -> bool {
        matches!(self.finding.cause, Cause::TimeLimit | Cause::Deadlock)
    }

    pub fn may_be_aftermath(&self) -> bool {
        self.is_loss_of_peer() || self.is_stop()
    }

    pub fn may_follow_from(&self, earlier: &Self) -> bool {
        self.may_be_aftermath() && self.place > earlier.place
    }

    /// A signal that a rank gets for a reason of its own.
    pub fn is_death(&self) -> bool {
        self.is_crash()
            && matches!(
                self.finding.facts.signal,
                Some(Signal::SEGV | Signal::BUS | Signal::ILL | Signal::FPE | Signal::KILL)
            )
    }

    /// A death that no other process dealt.
    pub fn is_fault(&self) -> bool {
        self.is_death() && self.finding.facts.signal != Some(Signal::KILL)
    }

    pub fn is_crash(&self) -> bool {
        matches!(self.basis, Basis::Decoded | Basis::Backtrace | Basis::Signal)
    }

    pub fn ended_a_rank(&self) -> bool {
        self.is_fault()
            || (self.finding.cause, self.basis) == (Cause::LibraryBug, Basis::Message)
                && self.weight > Weight::Guess
            || self.finding.cause == Cause::ApplicationAbort
                && (self.basis != Basis::Message || self.weight > Weight::Guess)
    }

    /// That nothing else shows a failure is no proof against a release's known defect.
    pub fn outweighs_silence(&self) -> bool {
        (self.finding.cause, self.basis) == (Cause::CompilerBug, Basis::Job)
    }

    /// The results are wrong, though the job runs.
    pub fn holds_if_job_went_on(&self) -> bool {
        matches!(self.finding.cause, Cause::LauncherMismatch | Cause::MemoryFault)
            && self.weight >= Weight::Likely
    }

    pub fn shares_process(&self, other: &Self) -> bool {
        let is_abort_over_it = self.is_vague() && !other.is_crash();
        is_abort_over_it || self.finding.witnesses.first() == other.finding.witnesses.first()
    }

    /// Two recorded crashes stay apart unless they happened in one place.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.finding.cause == other.finding.cause
            && !(self.basis == Basis::Decoded && other.basis == Basis::Decoded)
    }

    /// Whether it is a second witness to the same cause, and not the same one twice.
    pub fn corroborates(&self, chosen: &Self) -> bool {
        let is_abort = self.finding.cause == Cause::ApplicationAbort && self.basis == Basis::Symptom;
        let are_both_crashes = self.is_crash() && chosen.is_crash();
        let is_echo = self.basis == Basis::Signal
            || chosen.basis == Basis::Signal
            || self.finding.cause == Cause::LibraryBug
            // A damaged heap shows wherever it is next used, and a library may have damaged it.
            // Each layer reports a failed transfer again, whatever made it fail.
            || matches!(self.finding.cause, Cause::MemoryFault | Cause::FabricLinkError)
                && self.weight < Weight::Sure;
        (self.weight >= Weight::Likely || is_abort)
            && !are_both_crashes
            && (self.basis, chosen.basis) != (Basis::Warning, Basis::Warning)
            && !is_echo
            && self.place != chosen.place
    }

    /// Whether it came first and could be the root.
    pub fn contradicts(&self, chosen: &Self) -> bool {
        // A launcher tells of a death only after the peers have.
        let is_lost_peer = chosen.is_loss_of_peer() && self.is_fault();
        is_lost_peer
            || self.finding.cause != chosen.finding.cause
                && self.place < chosen.place
                && self.weight >= Weight::Likely
                && !self.is_vague()
                && !(self.is_loss_of_peer() && chosen.finding.cause == Cause::OutOfMemory)
                && !chosen.is_self_evident()
    }
}
