//! What the known messages suggest.

use std::collections::HashSet;

use fabtrace_record::{FpException, Signal};

use super::candidate::{Basis, Candidate, Weight};
use crate::cause::Cause;
use crate::causes::{Case, Place};
use crate::evidence::{Fact, Message, Remark};
use crate::finding::{Confidence, Facts, Finding};
use crate::rules::{Role, Strength};

pub fn candidates(case: &Case) -> Vec<Candidate> {
    let went_on = WentOn::new(case);
    let has_backtrace = |message: &Message| {
        let signal = message.signal();
        signal.is_some()
            && case
                .processes
                .iter()
                .take(64)
                .any(|process| process.record.fault.as_ref().map(|fault| fault.signal) == signal)
    };
    let messages = &case.evidence.messages;
    let has_failed = !case.processes.is_empty()
        || messages
            .iter()
            .any(|message| matches!(message.role, Role::Cause | Role::Symptom | Role::Aftermath))
        || case
            .clue(|fact| {
                matches!(
                    fact,
                    Fact::Complaint | Fact::Signal(_) | Fact::Remark(Remark::Fails | Remark::Hangs)
                )
            })
            .is_some();
    let failed_call = messages.iter().find(|message| {
        message.role == Role::Symptom && message.cause.is_none() && message.fact("call").is_some()
    });
    let follows_failed_call = |message: &Message| {
        const NEAR: u64 = 20;
        failed_call
            .is_some_and(|failed| case.place(&message.quotes[0]).follows(case.place(&failed.quotes[0]), NEAR))
    };
    // An address that the kernel cannot reach is a GPU's only if the job has one.
    let may_use_gpu = |message: &Message| case.uses_gpu() || !message.is_about_bad_address();
    let is_aftermath =
        |message: &Message| case.messages(Role::Aftermath).any(|other| other.quotes[0] == message.quotes[0]);
    // A handler passes its signal's number on as the code.
    let signals: HashSet<_> = messages.iter().filter_map(|message| Some(message.signal()?.0)).collect();
    let is_handlers = |abort: &Message| {
        abort.status().is_some_and(|code| code != Signal::KILL.0 && signals.contains(&code))
    };
    // The traceback of a script that started the job ends on the job's failure.
    let is_wrappers = |traceback: &Message| {
        let start = case.place(&traceback.quotes[0]);
        let next = || messages.iter().find(|message| case.place(&message.quotes[0]) > start);
        traceback.fact("traceback") == Some("start")
            && next().is_some_and(|end| end.fact("traceback") == Some("wrapper"))
    };
    let candidate = |message: &Message| {
        let cause = message.cause?;
        let (basis, weight, confidence) = match (message.role, message.strength) {
            (Role::Cause, Strength::Strong) => (Basis::Message, Weight::Sure, Confidence::High),
            (Role::Cause, Strength::Fair)
                if cause == Cause::GpuBufferUnsupported && !may_use_gpu(message) =>
            {
                (Basis::Message, Weight::Guess, Confidence::Low)
            }
            (Role::Cause, Strength::Fair) => (Basis::Message, Weight::Likely, Confidence::Medium),
            (Role::Cause, Strength::Weak) => (Basis::Message, Weight::Guess, Confidence::Low),
            // Whose frame it is decides.
            (Role::Symptom, _) if has_backtrace(message) => return None,
            // MPI's own error handler aborts too, and so do handlers of signals.
            (Role::Symptom, _)
                if cause == Cause::ApplicationAbort
                    && (follows_failed_call(message)
                        || is_aftermath(message)
                        || is_handlers(message)
                        || is_wrappers(message)) =>
            {
                return None;
            }
            (Role::Symptom, Strength::Weak) => (Basis::Symptom, Weight::Guess, Confidence::Low),
            (Role::Symptom, _) => (Basis::Symptom, Weight::Guess, Confidence::Medium),
            // These spoil the results of a job that goes on.
            (Role::Warning, Strength::Strong) if cause == Cause::LauncherMismatch => {
                (Basis::Message, Weight::Sure, Confidence::High)
            }
            (Role::Warning, Strength::Strong | Strength::Fair) if cause == Cause::MemoryFault => {
                (Basis::Message, Weight::Likely, Confidence::Medium)
            }
            (Role::Warning, Strength::Strong) if !has_failed || went_on.after(case, message) => {
                (Basis::Warning, Weight::Guess, Confidence::Low)
            }
            (Role::Warning, Strength::Strong) => (Basis::Warning, Weight::Likely, Confidence::Medium),
            (Role::Warning, Strength::Fair) if !went_on.after(case, message) => {
                (Basis::Warning, Weight::Guess, Confidence::Low)
            }
            _ => return None,
        };
        let place = case.place(&message.quotes[0]);
        Some(Candidate { weight, ..Candidate::new(finding(message, cause, confidence), basis, place) })
    };
    case.evidence.messages.iter().filter_map(candidate).collect()
}

/// The messages that show a job at work.
struct WentOn<'a>(Vec<&'a Message>);

impl<'a> WentOn<'a> {
    fn new(case: &Case<'a>) -> Self {
        Self(
            case.evidence
                .messages
                .iter()
                .filter(|message| matches!(message.role, Role::Progress | Role::Finished))
                .collect(),
        )
    }

    fn after(&self, case: &Case, warning: &Message) -> bool {
        let place = case.place(&warning.quotes[0]);
        self.0.iter().any(|progress| {
            let other = case.place(&progress.quotes[0]);
            progress.last_line > warning.last_line
                && (other.text, other.episode) == (place.text, place.episode)
        })
    }
}

fn finding(message: &Message, cause: Cause, confidence: Confidence) -> Finding {
    let fact = |name| message.fact(name).map(str::to_owned);
    let facts = Facts {
        signal: message.signal(),
        missing_isa: fact("missing_isa")
            .iter()
            .flat_map(|list| list.split([',', ' ']))
            .filter(|name| !name.is_empty() && *name != "and")
            .map(str::to_ascii_lowercase)
            .collect(),
        fp_exception: message.fact("fp_exception").and_then(FpException::from_name),
        call: fact("call"),
        errno: fact("errno"),
        function: fact("function"),
        file: fact("file"),
        line: message.fact("line").and_then(|line| line.parse().ok()),
        instruction: None,
    };
    Finding {
        culprit: message.culprit.clone(),
        ranks: message.ranks.clone(),
        facts,
        evidence: message.quotes.clone(),
        remedies: message.remedies.clone(),
        suspects: message.suspects.clone(),
        ..Finding::new(cause, confidence, &message.summary)
    }
}

/// Gives a finding the call and the ranks that the launcher or MPI names in the lines around it.
pub fn attach(case: &Case, chosen: &Candidate, finding: &mut Finding) {
    const NEAR: u64 = 40;
    let is_abort = finding.cause == Cause::ApplicationAbort;
    // A launcher ends the other ranks with SIGTERM and SIGKILL.
    let is_own_end =
        |signal| [Signal::ABRT, Signal::SEGV, Signal::BUS, Signal::ILL, Signal::FPE].contains(&signal);
    for message in case.messages(Role::Symptom) {
        let place = case.place(&message.quotes[0]);
        if place.shares_episode(chosen.place)
            && (place.follows(chosen.place, NEAR) || chosen.place.follows(place, NEAR / 4))
        {
            let symptom = self::finding(message, finding.cause, finding.confidence);
            let call = symptom.facts.call.filter(|call| is_abort || call != "MPI_Abort");
            finding.facts.call = finding.facts.call.take().or(call);
            // The calls that fail after a kill are the peers'.
            let is_peers = finding.cause == Cause::TimeLimit
                || finding.cause == Cause::OutOfMemory
                    && message.fact("call").is_some_and(|call| call != "MPI_Abort");
            if finding.ranks.is_empty() && message.signal().is_none_or(is_own_end) && !is_peers {
                finding.ranks = symptom.ranks;
            }
        }
    }
}

/// Adds the line that says why. A program's own reason for stopping is all that the summary lacks.
pub fn add_reason(case: &Case, finding: &mut Finding) {
    let mut quoted = case.messages(Role::Cause).chain(case.messages(Role::Symptom)).filter(|message| {
        message.cause == Some(finding.cause)
            && finding.evidence.contains(&message.quotes[0])
            && !is_of_earlier_repeat(message, case)
    });
    let Some((heading, (words, quote))) =
        quoted.find_map(|message| Some((message, message.reason.as_ref()?)))
    else {
        return;
    };
    if finding.cause == Cause::ApplicationAbort && !finding.summary.contains(words) {
        // In a chain, the exception that a rule knows was caught.
        let is_caught = heading.fact("traceback").is_some()
            && case
                .messages(Role::Cause)
                .any(|known| known.grounds(finding) && known.fact("exception").is_some());
        finding.summary = format!("{}: {words}", if is_caught { &heading.summary } else { &finding.summary });
    }
    finding.evidence.insert(1, quote.clone());
}

/// A program logs the exceptions that it catches in the same way, and works on.
fn is_of_earlier_repeat(traceback: &Message, case: &Case) -> bool {
    const AT_WORK: usize = 20;
    let Some((_, reason)) = traceback.reason.as_ref().filter(|_| traceback.role == Role::Symptom) else {
        return false;
    };
    let start = case.place(reason);
    case.output_between(start, Place { line: traceback.last_line, ..start }) >= AT_WORK
}
