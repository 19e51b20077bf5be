//! The application turned on floating-point traps, and a library's own arithmetic tripped them.

use fabtrace_record::owner::Owner;
use fabtrace_record::user_data::may_be_reduction;

use super::advice::blames;
use super::fp_exception::exception;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct FpTrapInLibrary;

impl Reasoning for FpTrapInLibrary {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        let function = crash.function();
        // HDF5 and LAPACK probe the machine's arithmetic, on no number of the application's.
        let is_probe =
            function.is_some_and(|name| name.starts_with("H5T__init_native") || name.starts_with("ieeeck"));
        let is_in_library = is_probe || matches!(crash.owner(), Some(Owner::Communication | Owner::Gpu));
        // gfortran names no frame of a library without debug information, but MPI's start-up is deeper than any maths.
        let is_at_start = function
            .is_some_and(|name| name.starts_with("MAIN") || name.to_ascii_lowercase().contains("init"));
        if crash.is_floating_point() && !is_in_library && crash.is_deep_in_unknown_code() && is_at_start {
            let summary =
                format!("{} deep in a library that the program called at its start", exception(crash));
            return Some(Finding {
                culprit: None,
                ..crash.finding(Cause::FpTrapInLibrary, Confidence::Low, summary)
            });
        }
        if !crash.is_floating_point() || !is_in_library || may_be_reduction(crash.record) {
            return None;
        }
        // A bare SIGFPE could be an integer division too.
        let confidence =
            if crash.fault.kind.is_some() || is_probe { Confidence::High } else { Confidence::Medium };
        let summary = format!(
            "the application turned on floating-point traps, and a library tripped them: {}{}",
            exception(crash),
            crash.place()
        );
        Some(crash.finding(Cause::FpTrapInLibrary, confidence, summary))
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.traps().cloned()
    }

    /// None of the application's arithmetic runs inside MPI_Init.
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let is_bare = (finding.cause, finding.confidence) == (Cause::FpException, Confidence::Low);
        let quote = case.remark(Remark::FailsInStartUp).filter(|_| is_bare)?;
        let summary = "a process died of SIGFPE, and the report places that in MPI_Init";
        Some(finding.clone().recast(Cause::FpTrapInLibrary, Confidence::Low, summary).citing(quote))
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let mut remedies = Vec::new();
        let may_select = finding
            .facts
            .function
            .as_deref()
            .is_none_or(|name| name.contains("proto") || name.contains("linear_func"));
        if blames(finding, &["libucp"]) && may_select {
            let text = "Turn off UCX's protocol selection, whose performance estimates divide by zero.";
            remedies.push(Remedy::new(text).set("UCX_PROTO_ENABLE", "n"));
        }
        remedies.push(Remedy::new(
            "Build without traps (-fpe0, -ffpe-trap, -Ktrap, feenableexcept), or mask them around MPI calls \
             with ieee_set_halting_mode or fedisableexcept. Masking MPI_Init alone may not be enough.",
        ));
        if blames(finding, &["libuc"]) && setup.mpi == Some(Mpi::Intel) {
            remedies.push(
                Remedy::new("Or have Intel MPI reach InfiniBand without UCX.").set("FI_PROVIDER", "verbs"),
            );
        }
        remedies
    }
}
