//! Healthy jobs print warnings too. One explains a failure only if it could have led to it.

use fabtrace_record::Signal;

use super::candidate::{Basis, Candidate, Weight};
use super::precedence;
use crate::cause::Cause;
use crate::causes::{self, Case};
use crate::finding::Confidence;
use crate::rules::Role;

/// After so many lines of ordinary output, the job has outlived what it warned about.
const OUTLIVED: usize = 5;

const SPOIL_MEMORY: [Cause; 5] = [
    Cause::AbiMismatch,
    Cause::StackOverflow,
    Cause::GpuBufferUnsupported,
    Cause::OutOfMemory,
    Cause::ShmExhausted,
];

/// Drops the warnings that have nothing to do with the failure that the other candidates show.
pub fn drop_bystanders(case: &Case, candidates: &mut Vec<Candidate>) {
    let failures: Vec<_> = candidates.iter().filter(|other| other.basis != Basis::Warning).collect();
    let Some(failure) = precedence::best(&failures) else { return };
    // A launcher ends the ranks with a signal after a failed call.
    let failed_call = case.failed_call().filter(|_| failure.weight == Weight::Nothing);
    let place = failed_call.map_or(failure.place, |(message, _)| case.place(&message.quotes[0]));
    let is_bystander = |warning: &Candidate| {
        let message = case.messages(Role::Warning).find(|message| message.quotes == warning.finding.evidence);
        let is_fresh = message.is_some_and(|message| case.output_after(message, place) < OUTLIVED);
        let starts = failed_call.is_some_and(|(_, call)| causes::starts_mpi(call));
        !(if failed_call.is_some() {
            is_fresh && !(starts && warning.finding.cause == Cause::CmaDenied)
        } else {
            may_lead_to(warning, failure, is_fresh)
        })
    };
    let verdicts: Vec<_> =
        candidates.iter().map(|other| other.basis == Basis::Warning && is_bystander(other)).collect();
    let signal = failure.finding.facts.signal.filter(|_| failed_call.is_none() && failure.is_crash());
    let mut verdicts = verdicts.into_iter();
    candidates.retain(|_| verdicts.next() == Some(false));
    // Such a warning is only a suspect for a signal that it does not bring about directly.
    for warning in candidates.iter_mut().filter(|other| other.basis == Basis::Warning) {
        let is_direct = match signal {
            Some(Signal::KILL) => warning.finding.cause == Cause::OutOfMemory,
            Some(Signal::SEGV) => SPOIL_MEMORY.contains(&warning.finding.cause),
            _ => true,
        };
        if !is_direct {
            warning.lower_to(Weight::Guess);
        }
    }
}

/// `is_fresh` says that the job printed little between the two.
fn may_lead_to(warning: &Candidate, failure: &Candidate, is_fresh: bool) -> bool {
    use Cause::*;
    let (cause, effect) = (warning.finding.cause, failure.finding.cause);
    if cause == effect {
        return true;
    }
    let is_grave = warning.weight >= Weight::Likely && is_fresh;
    match failure.finding.facts.signal.filter(|_| failure.is_crash()) {
        Some(Signal::SEGV) => match cause {
            _ if SPOIL_MEMORY.contains(&cause) => {
                matches!(effect, Unknown | LibraryBug | MemoryFault)
            }
            CmaDenied => false,
            _ => is_grave && matches!(effect, Unknown | LibraryBug),
        },
        Some(Signal::BUS) => matches!(cause, ShmExhausted | OutOfMemory),
        // Hydra says the same of the ranks that it kills.
        Some(Signal::KILL) => cause == OutOfMemory || is_grave && effect == Unknown,
        Some(Signal::ILL | Signal::FPE) => false,
        _ => {
            let is_guess = failure.finding.confidence == Confidence::Low;
            match effect {
                // Open MPI goes on without cross-memory attach, and no program stops over that.
                ApplicationAbort | ProviderUnavailable | NetworkUnreachable | FabricLinkError
                | LaunchConfig
                    if cause == CmaDenied =>
                {
                    false
                }
                // A bare exit status may stand for anything.
                ApplicationAbort if is_guess && failure.basis != Basis::Message => is_fresh,
                ApplicationAbort => is_grave && failure.weight == Weight::Guess,
                LibraryBug | FabricLinkError => is_grave,
                ProviderUnavailable if warning.is_shortage() => true,
                ProviderUnavailable | NetworkUnreachable | Deadlock | TimeLimit => is_fresh,
                _ if is_guess => is_fresh,
                OutOfMemory | ResourceLimit => matches!(cause, MemlockLimit | ShmExhausted),
                MpiUsageError => cause == AbiMismatch,
                _ => false,
            }
        }
    }
}
