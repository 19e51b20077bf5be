//! The failures that a job was helped to survive.

use fabtrace_record::Ending;

use crate::cause::Cause;
use crate::causes::{self, Case, Crash};
use crate::finding::{Confidence, Finding};
use crate::rules::Role;

/// One for each cause and culprit. The record of a rescue comes before its line in a log.
pub fn findings(case: &Case) -> Vec<Finding> {
    let mut witnesses: Vec<_> = case.evidence.witnesses.iter().enumerate().collect();
    witnesses.retain(|(_, witness)| witness.record.rescue.is_some());
    witnesses.sort_by_key(|(_, witness)| witness.origin);
    let mut findings: Vec<Finding> = Vec::new();
    for (index, witness) in witnesses {
        let Some(rescue) = &witness.record.rescue else { continue };
        let Some(cause) = Cause::from_name(&rescue.cause) else { continue };
        let known =
            findings.iter().position(|known| (known.cause, &known.culprit) == (cause, &rescue.culprit));
        let number = known.unwrap_or_else(|| {
            let explained = Crash::new(&witness.record, true).map(|crash| causes::explain(&crash, case));
            let finding = explained.filter(|finding| finding.cause == cause).unwrap_or_else(|| {
                Finding::new(cause, Confidence::High, format!("the job would have failed with {cause}"))
            });
            findings.push(Finding {
                summary: format!("{}. Rescued: {}", finding.summary, rescue.action),
                culprit: rescue.culprit.clone(),
                evidence: witness.quotes.clone(),
                witnesses: vec![index],
                rescued: true,
                ..finding
            });
            findings.len() - 1
        });
        findings[number].ranks.extend(witness.processes().filter_map(|process| process.rank));
    }
    findings
}

/// Whether the job shows signs of having failed all the same.
pub fn is_followed_by_failure(case: &Case) -> bool {
    let ended_badly = |ending| !matches!(ending, None | Some(Ending::Running | Ending::Exited { status: 0 }));
    case.processes.iter().any(|process| ended_badly(process.record.ending))
        || case
            .evidence
            .messages
            .iter()
            .any(|message| matches!(message.role, Role::Aftermath | Role::Symptom))
}
