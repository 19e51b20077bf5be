//! The application chose to stop.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Ending, FaultKind, Signal};

use super::{APPLICATION, Case, Crash, Place, Reasoning, locate_caller, memory_fault};
use crate::cause::Cause;
use crate::evidence::{Message, Origin, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::{Role, Strength};

pub struct ApplicationAbort;

impl Reasoning for ApplicationAbort {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        let called_abort = crash.mpi_call().as_deref() == Some("MPI_Abort");
        let is_applications =
            crash.owner() == Some(Owner::Application) || crash.owner().is_none() && crash.is_decoded;
        if !crash.is_deliberate() || !is_applications && !called_abort {
            return None;
        }
        let mut helpers = crash.helpers().iter().filter_map(|frame| frame.function.as_deref());
        let place = crash.place();
        let summary = if called_abort {
            "the application called MPI_Abort".to_owned()
        } else if crash.is(FaultKind::DeliberateTrap) {
            format!("the application reached a trap, or code that its compiler took for unreachable,{place}")
        } else if let Some(message) = &crash.fault.message {
            format!("the application stopped itself{place}: {}", message.trim())
        } else if helpers.any(|function| function.contains("terminate") || function.contains("cxa_throw")) {
            format!("nothing caught an exception thrown{place}")
        } else {
            format!("the application stopped itself with {}{place}", crash.fault.signal)
        };
        let confidence = if crash.fault.message.is_some() { Confidence::High } else { crash.confidence() };
        Some(crash.callers_finding(
            Cause::ApplicationAbort,
            confidence,
            summary.trim_end_matches(',').to_owned(),
        ))
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        // Fortran's `stop` ends a rank without MPI_Finalize.
        let is_early_exit = finding.cause == Cause::MpiUsageError
            && finding.confidence < Confidence::High
            && case
                .messages(Role::Symptom)
                .any(|message| message.cause == Some(finding.cause) && message.grounds(finding));
        if is_early_exit {
            let summary = "the program printed an error and stopped without MPI_Finalize";
            let revised = finding.clone().recast(Cause::ApplicationAbort, Confidence::Medium, summary);
            let reason = complaint_before(case, finding.evidence.first()?)?;
            return Some(Finding { culprit: Some(APPLICATION.to_owned()), ..revised }.citing(reason));
        }
        // An assertion whose file is known, and is no communication library's.
        let is_placed = finding.cause == Cause::ApplicationAbort
            && finding.confidence == Confidence::Low
            && finding.facts.line.is_some();
        if is_placed {
            let culprit = Some(APPLICATION.to_owned());
            return Some(Finding { confidence: Confidence::Medium, culprit, ..finding.clone() });
        }
        let stop = finding.evidence.first().filter(|_| finding.cause == Cause::ApplicationAbort)?;
        Some(finding.clone().citing(complaint_before(case, stop)?))
    }

    /// The error that it stopped over sounds like one of the machine's, follows a warning that messages went
    /// astray, or comes with only one MPI, or only across nodes.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        let spoils_messages = |warning: &Message| {
            matches!(warning.cause, Some(Cause::CmaDenied | Cause::NetworkUnreachable))
                && warning.strength > Strength::Weak
                && case.output_after(warning, Place::OUTSIDE) < 20
        };
        case.messages(Role::Warning).any(spoils_messages)
            || finding
                .evidence
                .first()
                .is_some_and(|stop| case.topics_before(case.place(stop)).next().is_some())
            || case.has_remark(&[Remark::DependsOnLibrary, Remark::DependsOnCompiler, Remark::DependsOnNodes])
    }

    fn job(&self, case: &Case) -> Option<Finding> {
        let mut finding = recorded(case).or_else(|| complained(case))?;
        finding.culprit = Some(APPLICATION.to_owned());
        Some(finding)
    }

    fn remedies(&self, finding: &Finding, _: &Setup) -> Vec<Remedy> {
        let read = "Read what the application printed just before it stopped, in its own output files too. \
                    MPI and the fabric only passed the stop on.";
        let trap = finding.facts.instruction.as_ref().filter(|name| name.starts_with("ud")).map(|_| {
            "If the source has no trap there, build with `-Wall -fsanitize=undefined`: compilers turn a missing \
             return or a null dereference into one."
        });
        [read].into_iter().chain(trap).map(Remedy::new).collect()
    }
}

/// The ranks that called `MPI_Abort`, or else those that exited with an error.
fn recorded(case: &Case) -> Option<Finding> {
    let mut ended: Vec<_> = case
        .processes
        .iter()
        .filter(|process| {
            matches!(process.record.ending, Some(Ending::Aborted { .. } | Ending::Exited { status: 1.. }))
                && (case.origin(process) == Origin::Log
                    || super::traced::is_applications_end(&process.record))
        })
        .collect();
    ended.sort_by_key(|process| {
        (!matches!(process.record.ending, Some(Ending::Aborted { .. })), process.record.ended_ns)
    });
    let first = ended.first()?;
    let mut finding = match first.record.ending? {
        Ending::Aborted { code } => {
            let summary = format!("the application called MPI_Abort with code {code}");
            let mut finding = Finding::new(Cause::ApplicationAbort, Confidence::Medium, summary);
            finding.facts.call = Some("MPI_Abort".to_owned());
            finding
        }
        // MPI's own error handlers exit too.
        Ending::Exited { status } => memory_fault::failed_check(&first.record).unwrap_or_else(|| {
            Finding::new(
                Cause::ApplicationAbort,
                Confidence::Low,
                format!("the program exited with status {status}"),
            )
        }),
        _ => return None,
    };
    finding.evidence = case.quotes(first).to_vec();
    locate_caller(&mut finding.facts, &first.record);
    let alike = ended.iter().filter(|process| process.record.ending == first.record.ending);
    alike.for_each(|process| case.include(&mut finding, process));
    Some(finding)
}

/// An error in the program's own words, then a plain exit, and no word from MPI.
fn complained(case: &Case) -> Option<Finding> {
    let messages = &case.evidence.messages;
    let exit =
        messages.iter().find(|message| message.status().is_some_and(|status| (1..126).contains(&status)))?;
    // The launcher's own account may be long.
    let account = messages.iter().find(|message| {
        matches!(message.role, Role::Symptom | Role::Aftermath)
            && case.place(&message.quotes[0]).shares_episode(case.place(&exit.quotes[0]))
    });
    let complaint =
        complaint_before(case, &exit.quotes[0]).or_else(|| complaint_before(case, &account?.quotes[0]))?;
    // Hydra gives a signal's number as an exit code too.
    let ends_it =
        |signal: Signal| Some(signal.0) == exit.status() || ![Signal::KILL, Signal::TERM].contains(&signal);
    let signals = messages.iter().filter_map(|message| message.signal());
    let is_signal = signals.chain(case.faults().map(|fault| fault.signal)).any(ends_it);
    let is_mpis =
        messages.iter().any(|message| message.fact("call").is_some()) || exit.signal().is_some() || is_signal;
    let finding =
        Finding::new(Cause::ApplicationAbort, Confidence::Low, "the program printed an error and exited");
    (!is_mpis)
        .then(|| Finding { ranks: exit.ranks.clone(), ..finding }.citing(&exit.quotes[0]).citing(complaint))
}

/// The first of the errors that no rule knows, and that the program printed just before it stopped.
fn complaint_before<'a>(case: &Case<'a>, stop: &Quote) -> Option<&'a Quote> {
    const NEAR: u64 = 20;
    case.complaints().find(|quote| case.place(stop).follows(case.place(quote), NEAR))
}
