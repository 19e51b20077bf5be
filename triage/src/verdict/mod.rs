//! Weighs the findings of all causes into one verdict.

use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::finding::{Confidence, Diagnosis, Finding};

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let verdict = Finding::new(Cause::Unknown, Confidence::Low, "the evidence is not enough to name a cause");
    let mut diagnosis = Diagnosis::new(verdict, Vec::new());
    diagnosis.warnings.clone_from(&evidence.warnings);
    diagnosis
}
