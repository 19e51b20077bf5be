//! The program misused MPI.

use fabtrace_record::{Ending, Phase};

use super::{APPLICATION, Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Quote, Setup};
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

    /// Intel MPI prints "Unknown error class", but the code's low seven bits are the class, as MPICH numbers them.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        const CLASSES: [(u32, &str); 13] = [
            (1, "BUFFER"),
            (2, "COUNT"),
            (3, "TYPE"),
            (4, "TAG"),
            (5, "COMM"),
            (6, "RANK"),
            (7, "ROOT"),
            (8, "GROUP"),
            (9, "OP"),
            (10, "TOPOLOGY"),
            (11, "DIMS"),
            (12, "ARG"),
            (14, "TRUNCATE"),
        ];
        let mut messages = case.evidence.messages.iter().filter(|_| finding.cause == Cause::Unknown);
        let (code, call) = messages
            .find_map(|message| Some((message.fact("error_code")?.parse::<u32>().ok()?, message.call()?)))?;
        let (_, class) = CLASSES.iter().find(|(class, _)| code > 0x7f && *class == code & 0x7f)?;
        let summary = format!("{call} failed with code {code}, which stands for MPI_ERR_{class}");
        let mut finding = finding.clone().recast(Cause::MpiUsageError, Confidence::Medium, summary);
        (finding.culprit, finding.facts.call) = (Some(APPLICATION.to_owned()), Some(call));
        Some(finding)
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
