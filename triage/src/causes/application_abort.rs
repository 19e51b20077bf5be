//! The application chose to stop.

use fabtrace_record::FaultKind;
use fabtrace_record::owner::Owner;

use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Confidence, Finding, Remedy};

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
