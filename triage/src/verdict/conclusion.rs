//! What the other candidates and the job's context add to the chosen one.

use fabtrace_record::Signal;

use super::candidate::{Basis, Candidate};
use super::{certainty, messages, processes};
use crate::cause::Cause;
use crate::causes::{self, Case};
use crate::finding::{Confidence, Finding};

/// Sets a candidate against the others of its episode, and against the job's context.
pub fn conclude(chosen: &Candidate, all: &[&Candidate], case: &Case) -> Finding {
    let mut finding = chosen.finding.clone();
    let agreeing: Vec<_> = chosen.neighbours(all).filter(|other| other.agrees_with(chosen)).take(3).collect();
    for other in &agreeing {
        absorb(&mut finding, &other.finding);
    }
    finding.confidence = certainty::of(chosen, &agreeing, all, case);
    if matches!(chosen.basis, Basis::Message | Basis::Warning | Basis::Symptom) {
        processes::attach(case, chosen.place, &mut finding);
        messages::attach(case, chosen, &mut finding);
    }
    if finding.confidence == Confidence::Low {
        finding.suspects.extend(case.suspects());
    }
    let mut finding = causes::reconsider(finding, case);
    messages::add_reason(case, &mut finding);
    finding
}

/// Takes from another view of the same failure what the finding lacks.
fn absorb(finding: &mut Finding, other: &Finding) {
    finding.evidence.extend(other.evidence.iter().take(3).cloned());
    // A launcher kills the ranks that did not fail.
    if other.facts.signal != Some(Signal::KILL)
        || finding.facts.signal == Some(Signal::KILL)
        || finding.cause == Cause::OutOfMemory
    {
        finding.ranks.extend(&other.ranks);
    }
    finding.facts.fill_from(&other.facts);
    finding.culprit = finding.culprit.take().or_else(|| other.culprit.clone());
    if finding.witnesses.is_empty() {
        finding.witnesses.clone_from(&other.witnesses);
    }
    if finding.remedies.is_empty() {
        finding.remedies.clone_from(&other.remedies);
    }
}
