//! Weighs the findings of all causes into one verdict.

mod processes;

use crate::cause::Cause;
use crate::causes::{self, Case};
use crate::evidence::Evidence;
use crate::finding::{Diagnosis, Finding};

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let case = Case::new(evidence);
    let mut findings = processes::crashes(&case);
    if findings.iter().any(|finding| finding.cause != Cause::Unknown) {
        findings.retain(|finding| finding.cause != Cause::Unknown);
    }
    let advise = |finding: Finding| Finding { remedies: causes::remedies(&finding, &case.setup), ..finding };
    let mut findings = findings.into_iter().map(advise);
    let verdict = findings.next().unwrap_or_else(|| advise(processes::without_crash(&case)));
    let mut diagnosis = Diagnosis::new(verdict, findings.collect());
    diagnosis.warnings.clone_from(&evidence.warnings);
    diagnosis
}
