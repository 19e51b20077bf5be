//! Findings from how processes ended. Equal failures of many ranks become one.

use std::collections::HashMap;

use fabtrace_record::Ending;

use crate::cause::Cause;
use crate::causes::{self, Case, Crash};
use crate::evidence::Process;
use crate::finding::{Confidence, Finding};

/// The first to happen comes first.
pub fn crashes(case: &Case) -> Vec<Finding> {
    let mut crashed: Vec<_> =
        case.processes.iter().filter(|process| process.record.fault.is_some()).collect();
    crashed.sort_by_key(|process| process.record.ended_ns.unwrap_or(u64::MAX));
    let mut findings: Vec<Finding> = Vec::new();
    let mut known = HashMap::new();
    for process in crashed {
        let is_decoded = case.evidence.witnesses[process.witnesses[0]].is_decoded();
        let Some(crash) = Crash::new(&process.record, is_decoded) else { continue };
        let finding = causes::explain(&crash, case);
        let facts = &finding.facts;
        let key = (finding.cause, finding.culprit.clone(), facts.signal, facts.function.clone(), facts.line);
        let number = *known.entry(key).or_insert(findings.len());
        if number == findings.len() {
            findings.push(Finding { evidence: case.quotes(process).to_vec(), ..finding });
        }
        include(&mut findings[number], process);
    }
    for finding in &mut findings {
        finding.ranks.sort_unstable();
        finding.ranks.dedup();
    }
    findings
}

fn include(finding: &mut Finding, process: &Process) {
    finding.ranks.extend(process.record.process.rank);
    finding.witnesses.extend(&process.witnesses);
}

pub fn without_crash(case: &Case) -> Finding {
    let ending = |process: &Process| process.record.ending;
    if let Some(process) = case.processes.iter().find(|p| matches!(ending(p), Some(Ending::Aborted { .. }))) {
        let mut finding =
            Finding::new(Cause::ApplicationAbort, Confidence::Medium, "the application called MPI_Abort");
        include(&mut finding, process);
        return finding;
    }
    if !case.processes.is_empty()
        && case.processes.iter().all(|p| ending(p) == Some(Ending::Exited { status: 0 }))
    {
        return Finding::new(Cause::NoFailure, Confidence::High, "every recorded process ran to its end");
    }
    Finding::new(Cause::Unknown, Confidence::Low, "the evidence is not enough to name a cause")
}
