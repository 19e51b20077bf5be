//! The program misused MPI.

use fabtrace_record::{Ending, Phase};

use super::unknown::NO_REASON;
use super::{APPLICATION, Case, Reasoning, calls};
use crate::cause::Cause;
use crate::evidence::{Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct MpiUsageError;

impl Reasoning for MpiUsageError {
    fn job(&self, case: &Case) -> Option<Finding> {
        let summary = "a rank ended with status 0 and never called MPI_Finalize";
        let mut finding = Finding::new(Cause::MpiUsageError, Confidence::Medium, summary);
        finding.culprit = Some(APPLICATION.to_owned());
        for process in &case.processes {
            let record = &process.record;
            if record.ending == Some(Ending::Exited { status: 0 })
                && record.process.phase == Some(Phase::Running)
            {
                let first = case.quotes(process).iter().take(usize::from(finding.evidence.is_empty()));
                finding.evidence.extend(first.map(Quote::clone));
                case.include(&mut finding, process);
            }
        }
        (!finding.witnesses.is_empty()).then_some(finding)
    }

    /// MPI_Init has no argument to get wrong. MPICH gives some of its failures a class at random.
    fn revise(&self, finding: &Finding, _: &Case) -> Option<Finding> {
        let is_misnamed = finding.cause == Cause::MpiUsageError && finding.confidence < Confidence::High;
        let call = finding.facts.call.as_deref().filter(|call| is_misnamed && calls::starts_mpi(call))?;
        let suspects = vec![Cause::ProviderUnavailable, Cause::NetworkUnreachable, Cause::AbiMismatch];
        let summary = format!("{call} failed{NO_REASON}");
        Some(Finding { suspects, ..finding.clone().recast(Cause::Unknown, Confidence::Low, summary) })
    }

    fn is_in_doubt(&self, _: &Finding, case: &Case) -> bool {
        case.has_remark(&[Remark::DependsOnLibrary, Remark::DependsOnCompiler])
    }

    fn remedies(&self, finding: &Finding, _: &Setup) -> Vec<Remedy> {
        let check = match finding.facts.call.as_deref() {
            Some(call) => format!(
                "Check the arguments of {call} on every rank: counts, datatypes, ranks, tags and handles."
            ),
            None => {
                "Check that every rank calls MPI only between MPI_Init and MPI_Finalize, calls both, and \
                     passes counts, datatypes and handles that its peers agree with."
                    .to_owned()
            }
        };
        let tools = "In Fortran, `use mpi_f08` has the compiler check each call. A checker such as MUST does so at run time.";
        vec![Remedy::new(check), Remedy::new(tools)]
    }
}
