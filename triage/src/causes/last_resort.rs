//! Guesses for a failure that no known message or backtrace explains. Each is `low`, and quotes its ground.

use fabtrace_record::Signal;

use super::provider_unavailable::CHOOSERS;
use super::unknown::NO_REASON;
use super::{Case, Place, calls};
use crate::cause::Cause;
use crate::evidence::{Fact, Message, Quote, Remark};
use crate::finding::{Confidence, Finding};
use crate::rules::Role;

type Ground<'a> = (Cause, &'a Quote, &'static str);

const OF_ANY_FAILURE: &[(Remark, Cause)] =
    &[(Remark::HasForeignLauncher, Cause::LauncherMismatch), (Remark::IsStaleBuild, Cause::AbiMismatch)];
const BY_CONTRAST: &[(Remark, Cause)] = &[
    (Remark::DependsOnFirewall, Cause::NetworkUnreachable),
    (Remark::DependsOnLibrary, Cause::LibraryBug),
    (Remark::DependsOnComponent, Cause::LibraryBug),
];

pub fn guess(finding: &Finding, case: &Case) -> Option<Finding> {
    if !case.is_from_text() {
        return None;
    }
    let has_faulted = finding.facts.signal.is_some_and(|signal| signal != Signal::ABRT);
    let (cause, quote, why) = match finding.cause {
        // A launcher kills the ranks that are left.
        Cause::Unknown if matches!(finding.facts.signal, Some(Signal::KILL | Signal::TERM)) => {
            told(case, OF_ANY_FAILURE).or_else(|| last_words(case))?
        }
        Cause::Unknown if has_faulted => told(case, OF_ANY_FAILURE)
            .or_else(|| unaware(finding, case))
            .or_else(|| in_benchmark(finding, case))?,
        Cause::Unknown => in_finalize(case)
            .or_else(|| worded(case))
            .or_else(|| told(case, OF_ANY_FAILURE))
            .or_else(|| warned(case))
            .or_else(|| narrowed(case))
            .or_else(|| on_gpu_buffer(case))
            .or_else(|| in_benchmark(finding, case))
            .or_else(|| told(case, BY_CONTRAST))
            .or_else(|| last_words(case))
            .or_else(|| told(case, &[(Remark::WasInterrupted, Cause::Deadlock)]))?,
        // The error that the program stopped over may not be its own.
        Cause::ApplicationAbort => topics(case).find(|(_, quote, _)| is_beside(quote, finding, case))?,
        _ => return None,
    };
    let summary = format!("{}; {why} points to {cause}", finding.summary.trim_end_matches(NO_REASON));
    Some(finding.clone().recast(cause, Confidence::Low, summary).citing(quote))
}

/// The ranks' lines come out in any order, and launchers put their own between.
fn is_beside(error: &Quote, abort: &Finding, case: &Case) -> bool {
    const NEAR: u64 = 16;
    let error = case.place(error);
    abort
        .evidence
        .iter()
        .map(|quote| case.place(quote))
        .any(|stop| stop.follows(error, NEAR) || error.follows(stop, NEAR))
}

/// MPI_Finalize takes no argument, and by then the fabric has worked.
fn in_finalize<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    let (message, _) = case.failed_call().filter(|(_, call)| *call == "MPI_Finalize")?;
    Some((Cause::LibraryBug, &message.quotes[0], "a failure so late"))
}

fn worded<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    // A job that is under way has found its provider.
    let is_under_way = case.failed_call().is_some_and(|(_, call)| !calls::starts_mpi(call));
    let failure = case.messages(Role::Symptom).next().map(|message| case.place(&message.quotes[0]));
    let is_fresh =
        |cause: Cause| failure.is_none_or(|failure| case.topics_before(failure).any(|topic| topic == cause));
    topics(case)
        .find(|(cause, ..)| !(is_under_way && *cause == Cause::ProviderUnavailable) && is_fresh(*cause))
}

fn topics<'a>(case: &Case<'a>) -> impl Iterator<Item = Ground<'a>> {
    case.evidence.clues.iter().filter_map(|clue| match clue.fact {
        Fact::Topic(cause) => Some((cause, &clue.quote, "the wording of an error")),
        _ => None,
    })
}

fn told<'a>(case: &Case<'a>, meanings: &[(Remark, Cause)]) -> Option<Ground<'a>> {
    meanings.iter().find_map(|(remark, cause)| Some((*cause, case.remark(*remark)?, "the report")))
}

/// A warning that is mostly harmless is not so when MPI then fails to start, or it is all that a failure shows.
fn warned<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    let is_all = case.remark(Remark::Fails).is_some() && is_mpi_silent(case);
    if !is_all && !case.failed_call().is_some_and(|(_, call)| calls::starts_mpi(call)) {
        return None;
    }
    case.messages(Role::Warning).find_map(|warning| Some((warning.cause?, &warning.quotes[0], "a warning")))
}

fn narrowed<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    case.failed_call().filter(|(_, call)| calls::starts_mpi(call))?;
    let (_, quote) = CHOOSERS.iter().find_map(|name| case.variable(name))?;
    Some((Cause::ProviderUnavailable, quote, "a setting that narrows the choice"))
}

/// A program that runs everywhere else got past start-up, and then failed.
fn in_benchmark<'a>(finding: &Finding, case: &Case<'a>) -> Option<Ground<'a>> {
    let has_failed = finding.facts.signal == Some(Signal::SEGV)
        || case.failed_call().is_some_and(|(_, call)| !calls::starts_mpi(call));
    let quote = case.remark(Remark::IsStandardProgram).filter(|_| has_failed)?;
    Some((Cause::LibraryBug, quote, "a failure in a standard program"))
}

fn on_gpu_buffer<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    const MOVERS: [&str; 10] =
        ["send", "recv", "reduce", "bcast", "gather", "scatter", "alltoall", "wait", "put", "accum"];
    let may_be_transfer = match case.failed_call() {
        Some((_, call)) => MOVERS.iter().any(|name| call.to_ascii_lowercase().contains(name)),
        None => case.remark(Remark::Fails).is_some(),
    };
    let quote = case.remark(Remark::SendsGpuBuffers).filter(|_| may_be_transfer)?;
    Some((Cause::GpuBufferUnsupported, quote, "the use of GPU buffers"))
}

/// A bad access from a reporter who shows that MPI has no support for GPUs.
fn unaware<'a>(finding: &Finding, case: &Case<'a>) -> Option<Ground<'a>> {
    let is_access = matches!(finding.facts.signal, Some(Signal::SEGV | Signal::BUS));
    let quote = case.remark(Remark::LacksGpuSupport).filter(|_| is_access)?;
    Some((Cause::GpuBufferUnsupported, quote, "an MPI without support for GPUs"))
}

/// The output ends on the program's own error, and MPI has nothing to say but that the job has ended.
fn last_words<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    let is_last = |warning: &&Message| {
        warning.cause == Some(Cause::ApplicationAbort) && case.output_after(warning, Place::OUTSIDE) == 0
    };
    let warned = || Some(&case.messages(Role::Warning).find(is_last)?.quotes[0]);
    let quote =
        case.reason_before(Place::OUTSIDE).or_else(warned).filter(|_| case.failed_call().is_none())?;
    Some((Cause::ApplicationAbort, quote, "the error that ends the output"))
}

fn is_mpi_silent(case: &Case) -> bool {
    case.evidence.messages.iter().all(|message| !matches!(message.role, Role::Symptom | Role::Aftermath))
}
