//! The program misused MPI.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Ending, Phase, Record};

use super::unknown::NO_REASON;
use super::{APPLICATION, Case, Crash, Reasoning, calls, locate_caller};
use crate::cause::Cause;
use crate::evidence::{Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct MpiUsageError;

impl Reasoning for MpiUsageError {
    /// A Fortran binding only converts handles and stores `ierror`. It never touches a buffer.
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if !crash.is_bad_access() {
            return None;
        }
        let is_binding = crash.function().is_some_and(calls::is_fortran_binding)
            && crash.helpers().iter().all(|frame| frame.module.is_none());
        // `ierror` is optional under `mpi_f08`, so the quote counts only if the crash may be inside MPI.
        let may_be_inside = crash.owner() != Some(Owner::Application) || !crash.helpers().is_empty();
        let quoted = case.remark(Remark::LacksErrorArgument).filter(|_| may_be_inside);
        let confidence = if is_binding { Confidence::Medium } else { quoted.map(|_| Confidence::Low)? };
        let call = crash.call().unwrap_or_else(|| "MPI".to_owned());
        let summary = format!(
            "a Fortran call of {call} lacks an argument or has a wrong one, most often the final ierror"
        );
        let finding = crash.callers_finding(Cause::MpiUsageError, confidence, summary);
        let evidence = quoted.into_iter().cloned().collect();
        Some(Finding { suspects: vec![Cause::MemoryFault], evidence, ..finding })
    }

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

    /// MPIs differ in which arguments they check, so that another one runs the program excuses only some errors.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        case.remark(Remark::DependsOnCompiler).is_some()
            || case.remark(Remark::DependsOnLibrary).is_some() && !finding.suspects.is_empty()
    }

    fn remedies(&self, finding: &Finding, _: &Setup) -> Vec<Remedy> {
        let check = match finding.facts.call.as_deref().filter(|call| !calls::starts_or_ends_mpi(call)) {
            Some(call) => format!(
                "Check the arguments of {call} on every rank: counts, datatypes, ranks, tags and handles."
            ),
            None => {
                "Check that every rank calls MPI only between MPI_Init and MPI_Finalize, calls each once, and \
                     passes counts, datatypes and handles that its peers agree with."
                    .to_owned()
            }
        };
        let tools = "In Fortran, `use mpi_f08` has the compiler check each call. A checker such as MUST does so at run time.";
        vec![Remedy::new(check), Remedy::new(tools)]
    }
}

/// An MPI's error handler ends the job with the error's code, which holds its class.
pub(super) fn refused_call(record: &Record) -> Option<Finding> {
    let Some(Ending::Aborted { code }) = record.ending else { return None };
    let modules: Vec<_> = record.stack.iter().filter_map(|frame| frame.module.as_deref()).collect();
    // From a bad count to a bad argument, and a truncated message. Other aborts give 1 or, in MPICH, any small code.
    let is_misuse = match Mpi::from_libraries(&modules) {
        Some(Mpi::OpenMpi | Mpi::Spectrum) => matches!(code, 2..=13 | 15),
        _ => code >= 128 && matches!(code % 128, 1..=12 | 14),
    };
    let call = calls::outermost_mpi(record);
    let is_at_work = record.process.phase != Some(Phase::Initializing)
        && call.as_deref().is_none_or(|call| !calls::starts_or_ends_mpi(call));
    (is_misuse && is_at_work && !super::traced::is_applications_end(record)).then_some(())?;
    let name = call.as_deref().unwrap_or("a call");
    let summary = format!("MPI refused an argument of {name}, or a message did not fit its buffer");
    let mut finding = Finding::new(Cause::MpiUsageError, Confidence::Medium, summary);
    (finding.culprit, finding.facts.call) = (Some(APPLICATION.to_owned()), call);
    locate_caller(&mut finding.facts, record);
    Some(finding)
}
