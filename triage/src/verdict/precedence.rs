//! Which of two explanations is the root, and which only follows from it.

use fabtrace_record::Signal;

use super::candidate::{Basis, Candidate, Weight};
use crate::cause::Cause;
use crate::causes::APPLICATION;
use crate::finding::Confidence;

/// Takes candidates in the order in which they happened. The earliest stands until a later one displaces it.
pub fn best<'a>(candidates: &[&'a Candidate]) -> Option<&'a Candidate> {
    let death = candidates.iter().find(|candidate| candidate.is_death());
    let is_echo = |candidate: &&Candidate| death.is_some_and(|death| candidate.is_echo_of(death));
    let candidates = candidates.iter().copied().filter(|candidate| !is_echo(candidate));
    candidates.reduce(|best, later| if later.displaces(best) { later } else { best })
}

impl Candidate {
    fn displaces(&self, earlier: &Self) -> bool {
        let together = self.place.shares_episode(earlier.place);
        // "No transport is left" only sums up the shortage before it.
        if together && self.finding.cause == Cause::ProviderUnavailable && earlier.is_shortage() {
            return false;
        }
        if self.is_self_evident() && !earlier.is_self_evident() {
            return together || earlier.weight < Weight::Sure;
        }
        // Ranks that each believe they are alone fail in every way.
        if together && earlier.finding.cause == Cause::LauncherMismatch && earlier.basis == Basis::Job {
            return false;
        }
        // An exception's reason follows its name.
        let is_reason = (earlier.finding.cause, earlier.basis) == (Cause::ApplicationAbort, Basis::Message)
            && (self.basis, self.is_vague()) == (Basis::Message, false)
            && self.finding.cause != Cause::TimeLimit
            && !(self.is_stop() && self.is_of_other_ranks(earlier))
            && self.weight >= earlier.weight;
        if is_reason && self.place.follows(earlier.place, 1) {
            return true;
        }
        // Once one rank has ended, the others lose their peer, hang, and run out of time.
        if (together || self.is_stop())
            && self.may_be_aftermath()
            && earlier.ended_a_rank()
            && !earlier.may_be_aftermath()
        {
            return false;
        }
        if earlier.weight <= Weight::Guess {
            return !(together && self.cleans_up_after(earlier)) && self.improves_on_guess(earlier);
        }
        if self.weight <= Weight::Guess {
            return false;
        }
        // The lines of different ranks come out in any order.
        if together && earlier.is_loss_of_peer() && !self.may_be_aftermath() {
            let is_own_fault = matches!(
                self.finding.cause,
                Cause::MemoryFault | Cause::MpiUsageError | Cause::ResourceLimit
            ) && (self.basis, self.weight) == (Basis::Message, Weight::Sure);
            return self.finding.cause == Cause::OutOfMemory
                || is_own_fault
                || earlier.weight < Weight::Sure && !self.is_vague();
        }
        // A scheduler tells of a rank that it killed only once the others have waited out the limit.
        if together && earlier.is_stop() && self.finding.cause == Cause::OutOfMemory {
            return self.weight == Weight::Sure;
        }
        if together && earlier.is_loss_of_peer() && self.finding.cause == Cause::TimeLimit {
            return false;
        }
        if together && earlier.is_vague() && self.basis == Basis::Message && self.is_specific() {
            // An error's details follow its first line.
            const DETAILS: u64 = 12;
            return self.weight == Weight::Sure
                || earlier.basis != Basis::Message
                || self.place.follows(earlier.place, DETAILS);
        }
        match (earlier.basis, self.basis) {
            // The record holds the failed call that the library gave up over.
            (Basis::Message, Basis::Decoded) if earlier.is_vague() && self.finding.facts.errno.is_some() => {
                self.weight > earlier.weight
            }
            // A program that goes on after an error soon crashes, and a crash makes libraries complain.
            (Basis::Message | Basis::Job, Basis::Backtrace | Basis::Decoded | Basis::Signal) => {
                self.weight > earlier.weight && earlier.is_vague() && !together
            }
            (Basis::Warning, Basis::Backtrace | Basis::Decoded) => {
                self.weight > earlier.weight && !self.is_vague()
            }
            (Basis::Backtrace, Basis::Message) if together => {
                // Nothing can be launched or opened by way of a process that has crashed.
                let is_echo = matches!(self.finding.cause, Cause::LaunchConfig | Cause::LauncherMismatch);
                self.weight > earlier.weight && !self.is_vague() && !is_echo
            }
            _ => {
                self.weight > earlier.weight
                    && !(together && (self.is_vague() || self.is_stop()) && earlier.basis != Basis::Warning)
            }
        }
    }

    fn is_of_other_ranks(&self, other: &Self) -> bool {
        let first = |candidate: &Self| candidate.finding.ranks.first().copied();
        first(self).zip(first(other)).is_some_and(|(one, other)| one != other)
    }

    /// Whether it is only what the peers of a dead rank see.
    fn is_echo_of(&self, death: &Self) -> bool {
        let is_later = self.place.is_later_in_episode(death.place);
        let is_unsure = self.weight < Weight::Likely;
        let was_killed = death.finding.facts.signal == Some(Signal::KILL);
        // The ranks' lines come out in any order, and no fabric's error makes the application itself fault.
        const NEAR: u64 = 50;
        let is_own_fault = death.weight == Weight::Sure
            && death.finding.culprit.as_deref() == Some(APPLICATION)
            && death.place.shares_episode(self.place)
            && death.place.follows(self.place, NEAR);
        match self.finding.cause {
            _ if self.is_loss_of_peer() => is_later || is_unsure || is_own_fault,
            // The memory of a process that is being killed is out of reach, as a GPU's is.
            Cause::GpuBufferUnsupported => was_killed && is_unsure && self.basis == Basis::Message,
            // A launcher says this of a rank that crashed, too.
            Cause::MpiUsageError => !was_killed && self.basis == Basis::Symptom,
            Cause::LibraryBug => was_killed && is_unsure && is_later,
            _ => false,
        }
    }

    fn improves_on_guess(&self, earlier: &Self) -> bool {
        let is_killed = |candidate: &Self| candidate.finding.facts.signal == Some(Signal::KILL);
        let beats_warning = earlier.basis == Basis::Warning && self.basis != Basis::Warning;
        // Hydra lists the ranks that it killed among those that died.
        let beats_kill =
            earlier.weight == Weight::Nothing && is_killed(earlier) && self.is_death() && !is_killed(self);
        // An error stack names the layer that failed before it names the reason.
        let beats_symptom = earlier.basis == Basis::Symptom
            && earlier.finding.confidence == Confidence::Low
            && earlier.is_specific()
            && self.basis == Basis::Message;
        let adds_errno = self.basis == Basis::Message
            && self.place.follows(earlier.place, 1)
            && self.finding.facts.errno.is_some()
            && earlier.finding.facts.errno.is_none();
        let is_reason = earlier.is_vague() || beats_warning || beats_symptom || adds_errno;
        let says_more = self.is_specific() && is_reason || beats_kill;
        self.weight > earlier.weight || self.weight == earlier.weight && says_more
    }

    /// A signal handler calls `MPI_Abort`, and after `MPI_Abort` libraries abort or fail their assertions.
    fn cleans_up_after(&self, earlier: &Self) -> bool {
        let follows = match earlier.basis {
            Basis::Symptom => self.basis == Basis::Backtrace || self.finding.cause == Cause::LibraryBug,
            _ if self.basis == Basis::Message => {
                earlier.is_crash()
                    && self.finding.cause == Cause::ApplicationAbort
                    && self.place.follows(earlier.place, 3)
            }
            _ => earlier.is_crash() && self.basis == Basis::Symptom,
        };
        follows && earlier.ended_a_rank() && self.is_vague()
    }
}
