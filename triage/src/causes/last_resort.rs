//! Guesses for a failure that no known message or backtrace explains. Each is `low`, and quotes its ground.

use fabtrace_record::Signal;

use super::unknown::NO_REASON;
use super::{Case, calls};
use crate::cause::Cause;
use crate::evidence::{Fact, Quote, Remark, Witness};
use crate::finding::{Confidence, Finding};
use crate::rules::Role;

type Ground<'a> = (Cause, &'a Quote, &'static str);

pub fn guess(finding: &Finding, case: &Case) -> Option<Finding> {
    let has_faulted = finding.facts.signal.is_some_and(|signal| signal != Signal::ABRT);
    if has_faulted || case.evidence.witnesses.iter().any(Witness::is_decoded) {
        return None;
    }
    let (cause, quote, why) = match finding.cause {
        Cause::Unknown => worded(case)
            .or_else(|| warned(case))
            .or_else(|| on_gpu_buffer(case))
            .or_else(|| last_words(case))?,
        // The error that the program exited over may not be its own.
        Cause::ApplicationAbort if finding.confidence == Confidence::Low => {
            worded(case).filter(|(_, quote, _)| finding.evidence.contains(quote))?
        }
        _ => return None,
    };
    let summary = format!("{}; {why} points to {cause}", finding.summary.trim_end_matches(NO_REASON));
    Some(finding.clone().recast(cause, Confidence::Low, summary).citing(quote))
}

fn worded<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    case.evidence.clues.iter().find_map(|clue| match clue.fact {
        Fact::Topic(cause) => Some((cause, &clue.quote, "the wording of an error")),
        _ => None,
    })
}

fn failed_call<'a>(case: &Case<'a>) -> Option<&'a str> {
    let mut symptoms = case.evidence.messages.iter().filter(|message| message.role == Role::Symptom);
    symptoms.find_map(|message| message.fact("call"))
}

/// A warning that is mostly harmless is not so when MPI then fails to start, or it is all that a failure shows.
fn warned<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    let is_all = case.remark(Remark::Fails).is_some() && is_mpi_silent(case);
    if !is_all && !failed_call(case).is_some_and(calls::starts_mpi) {
        return None;
    }
    let mut warnings = case.evidence.messages.iter().filter(|message| message.role == Role::Warning);
    warnings.find_map(|warning| Some((warning.cause?, &warning.quotes[0], "a warning")))
}

fn on_gpu_buffer<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    const MOVERS: [&str; 10] =
        ["send", "recv", "reduce", "bcast", "gather", "scatter", "alltoall", "wait", "put", "accum"];
    let call = failed_call(case)?.to_ascii_lowercase();
    let quote =
        case.remark(Remark::SendsGpuBuffers).filter(|_| MOVERS.iter().any(|name| call.contains(name)))?;
    Some((Cause::GpuBufferUnsupported, quote, "the use of GPU buffers"))
}

/// The output ends on an error, and neither MPI nor the launcher has anything to say.
fn last_words<'a>(case: &Case<'a>) -> Option<Ground<'a>> {
    const NEAR: u64 = 5;
    const STACK: [&str; 7] = ["mpi", "ucx", "ofi", "pmi", "nccl", "slurm", "srun"];
    let clues = &case.evidence.clues;
    let quote = &clues.iter().rfind(|clue| clue.fact == Fact::Complaint)?.quote;
    let place = case.place(quote);
    let is_last = clues.iter().filter(|clue| matches!(clue.fact, Fact::Output { .. })).all(|clue| {
        let end = case.place(&clue.quote);
        end.text != place.text || end.line <= place.line + NEAR
    });
    let text = quote.text.to_ascii_lowercase();
    let opening = text.trim_start_matches(|c: char| !c.is_alphabetic());
    let is_own = ["error", "fatal", "abort"].iter().any(|word| opening.starts_with(word))
        && !STACK.iter().any(|name| text.contains(name))
        && is_mpi_silent(case);
    (is_last && is_own).then_some((Cause::ApplicationAbort, quote, "the error that ends the output"))
}

fn is_mpi_silent(case: &Case) -> bool {
    case.evidence.messages.iter().all(|message| !matches!(message.role, Role::Symptom | Role::Aftermath))
}
