//! How sure the chosen candidate is, given all the others.

use fabtrace_record::owner::Owner;

use super::candidate::{Basis, Candidate, Weight};
use crate::cause::Cause;
use crate::causes::{self, Case, Place};
use crate::evidence::{Fact, Launcher, Message, Process, Remark};
use crate::finding::Confidence;
use crate::rules::{Role, Strength};

pub fn of(chosen: &Candidate, agreeing: &[&Candidate], all: &[&Candidate], case: &Case) -> Confidence {
    let confidence = chosen.finding.confidence;
    if chosen.is_doubted
        || chosen.neighbours(all).any(|other| other.contradicts(chosen))
        || may_be_outlived(chosen, case)
        || is_in_green_job(chosen, case)
        || follows_cancel(chosen, case)
    {
        confidence.min(Confidence::Medium)
    } else if agreeing.iter().any(|other| other.corroborates(chosen))
        || is_unrivalled(chosen, all, case)
        || is_decisive(chosen, all, case)
        || is_failed_self_check(chosen, all, case)
        || has_stopped_start_up(chosen, all, case)
    {
        confidence.raised()
    } else {
        confidence
    }
}

/// A message that usually means its cause misleads when something else came first, or lies behind it. For these
/// causes, that something leaves a trace of its own.
fn is_unrivalled(chosen: &Candidate, all: &[&Candidate], case: &Case) -> bool {
    let cause = chosen.finding.cause;
    let is_plain = matches!(cause, Cause::ApplicationAbort | Cause::MemoryFault | Cause::OutOfMemory);
    // Another MPI's header shows in a program's first calls, which are rivals. A later bad handle is the program's.
    let is_bad_handle = chosen.finding.is_bad_handle();
    let is_rival = |other: &&Candidate| {
        // A handler's abort may come out before its word on the signal.
        let is_death = (other.is_fault() || other.is_death() && other.place < chosen.place)
            && (cause == Cause::ApplicationAbort || is_bad_handle);
        let is_compatible = [cause, Cause::ApplicationAbort, Cause::Unknown].contains(&other.finding.cause);
        is_death || !(other.may_follow_from(chosen) || is_compatible)
    };
    let is_in_library = |process: &Process| {
        process.record.stack.iter().any(|frame| Owner::of(frame) == Some(Owner::Communication))
    };
    let hints = [
        Remark::DependsOnLibrary,
        Remark::DependsOnCompiler,
        Remark::DependsOnNodes,
        Remark::IsStandardProgram,
        Remark::IsMinimal,
        Remark::IsStaleBuild,
        Remark::SendsGpuBuffers,
    ];
    // The program's own error may come out before the launcher's word on the abort, or after it.
    const NEAR: u64 = 10;
    let is_near = |place: Place| place.follows(chosen.place, NEAR) || chosen.place.follows(place, NEAR);
    let is_explained = match chosen.basis {
        Basis::Message => chosen.weight == Weight::Likely || cause == Cause::ApplicationAbort,
        Basis::Symptom => {
            cause == Cause::ApplicationAbort
                && abort_code(chosen, case).is_none_or(|code| !is_handlers(code))
                && (is_own_abort(chosen, case) || case.complaints().any(|quote| is_near(case.place(quote))))
        }
        _ => false,
    };
    let fits = |call| {
        if is_bad_handle || cause == Cause::OutOfMemory {
            !causes::starts_mpi(call)
        } else {
            call == "MPI_Abort"
        }
    };
    (is_plain || is_bad_handle)
        && is_explained
        && !all.iter().any(is_rival)
        && !case.has_remark(&hints)
        && case.failed_call().is_none_or(|(_, call)| fits(call))
        && !has_other_topic(chosen, case)
        && (cause == Cause::ApplicationAbort || !case.processes.iter().any(is_in_library))
}

fn abort_code(chosen: &Candidate, case: &Case) -> Option<i32> {
    let mut aborts = case.messages(Role::Symptom).filter(|message| message.fact("call") == Some("MPI_Abort"));
    aborts.find(|message| message.grounds(&chosen.finding))?.status()
}

/// Handlers of signals call `MPI_Abort` too, with the signal's number as the code. PETSc's gives 59.
fn is_handlers(code: i32) -> bool {
    matches!(code, 11 | 15 | 59 | 129..=159)
}

/// Programs and handlers share the small codes, and 0 is no failure. A warning may tell of spoilt data.
fn is_own_abort(chosen: &Candidate, case: &Case) -> bool {
    abort_code(chosen, case)
        .is_some_and(|code| !is_handlers(code) && !matches!(code, 0 | 2 | 4 | 6..=9 | 14 | 24))
        && case
            .messages(Role::Warning)
            .all(|warning| warning.cause.is_none() || warning.strength == Strength::Weak)
}

/// Its rule says that the message misleads only beside signs of another cause, and the job has failed without any.
fn is_decisive(chosen: &Candidate, all: &[&Candidate], case: &Case) -> bool {
    /// A message's own text may run over a few lines. After more, the job had gone on.
    const ITS_OWN: usize = 5;
    let cause = chosen.finding.cause;
    let is_chosen = |message: &&Message| message.cause == Some(cause) && message.grounds(&chosen.finding);
    let has_failed = |message: &Message| {
        let mut symptoms = case.messages(Role::Symptom).map(|symptom| case.place(&symptom.quotes[0]));
        let end = symptoms.find(|end| end.follows(chosen.place, u64::MAX));
        let is_told = end.is_some() || case.remark(Remark::Fails).is_some();
        case.output_after(message, end.unwrap_or(Place::OUTSIDE)) < if is_told { ITS_OWN } else { 1 }
            && case.messages(Role::Finished).next().is_none()
            && case.messages(Role::Progress).all(|progress| progress.last_line < message.last_line)
    };
    // Hydra lists the ranks that it kills at once. A peer that was lost may have been killed first, though.
    let is_clean_up = |kill: &Candidate| {
        case.setup.launcher == Some(Launcher::Hydra)
            && !kill.is_fault()
            && !chosen.is_loss_of_peer()
            && kill.place > chosen.place
            && case.output_between(chosen.place, kill.place) == 0
    };
    let is_rival = |other: &&Candidate| {
        let is_stop = matches!(other.finding.cause, Cause::ApplicationAbort | Cause::Unknown);
        other.finding.cause != cause
            && !other.may_follow_from(chosen)
            && (!is_stop || other.is_death() && !is_clean_up(other))
    };
    case.messages(Role::Cause)
        .find(is_chosen)
        .is_some_and(|message| message.is_decisive && has_failed(message))
        && !all.iter().any(is_rival)
        && !has_other_topic(chosen, case)
}

/// A library's assertion is about its own state. What else spoils that shows beside it: threads, a damaged heap, a
/// lost peer, a refused resource.
fn is_failed_self_check(chosen: &Candidate, all: &[&Candidate], case: &Case) -> bool {
    let is_rival = |other: &&Candidate| {
        let is_stop =
            matches!(other.finding.cause, Cause::LibraryBug | Cause::ApplicationAbort | Cause::Unknown);
        !other.may_follow_from(chosen) && (!is_stop || other.is_death() || other.place < chosen.place)
    };
    let says = |words| chosen.finding.evidence.iter().any(|quote| quote.text.contains(words));
    // MPICH checks its callers' arguments and its system calls by assertions too.
    let of_sound_program = [Remark::IsStandardProgram, Remark::IsMinimal, Remark::DependsOnLibrary];
    let is_assertion =
        says("Assertion") && (!says("Assertion failed in file") || case.has_remark(&of_sound_program));
    let hints =
        [Remark::DependsOnThreads, Remark::DependsOnCompiler, Remark::IsStaleBuild, Remark::SendsGpuBuffers];
    (chosen.finding.cause, chosen.basis, chosen.weight) == (Cause::LibraryBug, Basis::Message, Weight::Likely)
        && is_assertion
        && !all.iter().any(is_rival)
        && !case.has_remark(&hints)
        && !has_other_topic(chosen, case)
        && case.messages(Role::Warning).all(|warning| warning.cause.is_none())
}

fn has_other_topic(chosen: &Candidate, case: &Case) -> bool {
    case.topics_before(chosen.place).any(|topic| topic != chosen.finding.cause)
}

/// The job printed on and on after the message, or its results are right, and no launcher tells of a failure.
fn may_be_outlived(chosen: &Candidate, case: &Case) -> bool {
    // MPIs go on without shared memory.
    let has_way_round = chosen.finding.cause == Cause::ShmExhausted && case.remark(Remark::Fails).is_none();
    let long = match () {
        () if case.remark(Remark::HasResults).is_some() && case.remark(Remark::Fails).is_none() => 0,
        () if has_way_round
            && case.messages(Role::Progress).any(|work| work.last_line > chosen.place.line) =>
        {
            0
        }
        () if has_way_round => 2,
        () => 500,
    };
    let mut all_messages = case.evidence.messages.iter();
    let is_outlived = |message: &Message| case.output_after(message, Place::OUTSIDE) >= long;
    chosen.basis == Basis::Message
        && case.processes.is_empty()
        && all_messages.all(|message| !matches!(message.role, Role::Symptom | Role::Aftermath))
        && case.messages(Role::Cause).all(is_outlived)
        && case.messages(Role::Cause).next().is_some()
}

/// The script may expect the error or do without what failed. A pipe may also have hidden it.
fn is_in_green_job(chosen: &Candidate, case: &Case) -> bool {
    case.lines_with(Fact::EndOfCiJob).next().is_some()
        && case.failed_step().is_none()
        && case.remark(Remark::Fails).is_none()
        && case.complaints().all(|quote| case.place(quote) < chosen.place)
        && case.is_from_text()
}

/// The ranks of a job that someone ends do not all go at once, and the last lose the first.
fn follows_cancel(chosen: &Candidate, case: &Case) -> bool {
    chosen.is_loss_of_peer() && case.is_told_before("stopped", chosen.place)
}

/// All that is in doubt about a grave warning is whether the job went on, and it did not.
fn has_stopped_start_up(chosen: &Candidate, all: &[&Candidate], case: &Case) -> bool {
    const NEAR: u64 = 40;
    let follows = |message: &Message| case.place(&message.quotes[0]).follows(chosen.place, NEAR);
    // That no transport is left follows from a shortage, and shows that the job could not go on.
    let is_outcome = |other: &&Candidate| {
        other.finding.cause == Cause::ProviderUnavailable
            && chosen.is_shortage()
            && other.place.follows(chosen.place, NEAR)
    };
    let has_stopped =
        case.failed_call().is_some_and(|(message, call)| causes::starts_mpi(call) && follows(message))
            || all.iter().any(|other| {
                is_outcome(other) && other.basis == Basis::Message && other.weight >= Weight::Likely
            });
    let is_rival = |other: &&Candidate| {
        other.finding.cause != chosen.finding.cause && other.weight >= Weight::Likely && !is_outcome(other)
    };
    (chosen.basis, chosen.weight) == (Basis::Warning, Weight::Likely)
        && chosen.finding.cause != Cause::CmaDenied
        && has_stopped
        && !all.iter().any(is_rival)
}
