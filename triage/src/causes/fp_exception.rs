//! The application's own floating-point fault.

use fabtrace_record::FpException as Exception;
use fabtrace_record::owner::Owner;

use super::advice::rerun_under_fabtrace;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Quote, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct FpException;

impl Reasoning for FpException {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        if !crash.is_floating_point() {
            return None;
        }
        // OpenFOAM turns the traps on itself, and does not say which one it caught.
        let is_in_solver = crash.function().is_some_and(|name| name.contains("Foam::"));
        let may_be_helper = !crash.is_decoded
            && crash.owner() == Some(Owner::Application)
            && (crash.is_called_by_library() || crash.is_cut_within_libraries());
        // A bare SIGFPE could be an integer division, but not inside a function such as `pow`.
        let mut helpers = crash.helpers().iter().filter_map(|frame| frame.function.as_deref());
        let is_floating = crash.fault.kind.is_some() || helpers.any(|name| name.starts_with("__ieee754_"));
        let is_sure = is_floating && crash.owner().is_some() && !may_be_helper || is_in_solver;
        let confidence = if is_sure { Confidence::High } else { Confidence::Medium };
        if crash.fault.kind.is_none() && (crash.owner().is_none() || crash.is_in_script()) {
            let suspects = vec![Cause::IntegerDivide, Cause::FpTrapInLibrary];
            let summary =
                "a process died of SIGFPE; nothing says in whose code, or whether it divided integers"
                    .to_owned();
            return Some(Finding { suspects, ..crash.finding(Cause::FpException, Confidence::Low, summary) });
        }
        let what = exception(crash) + &crash.place();
        Some(if crash.owner() == Some(Owner::Communication) {
            let summary = format!("MPI was combining the application's numbers when they gave {what}");
            crash.callers_finding(Cause::FpException, confidence, summary)
        } else {
            crash.finding(Cause::FpException, confidence, format!("the application trapped on {what}"))
        })
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        case.traps().cloned()
    }

    /// A build with traps can still divide integers, and gfortran words both faults alike.
    fn is_settled(&self, _: &Finding, _: &Case) -> bool {
        false
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let hint = match finding.facts.fp_exception {
            Some(Exception::Invalid) => {
                "Look for 0/0, the root or logarithm of a negative number, or a NaN from a variable never set."
            }
            Some(Exception::DivideByZero) => {
                "Look for a divisor, or the argument of a logarithm, that can be zero."
            }
            Some(Exception::Overflow) => {
                "Look for a solution that diverges, or a value too large for its type."
            }
            Some(Exception::Underflow | Exception::Inexact | Exception::Denormal) => {
                "This exception is normal in most numerical code. Trap only invalid, zero and overflow."
            }
            None => "Look for a division by zero, a NaN or a solution that diverges.",
        };
        let locate = Remedy::new("Build with -g (and -traceback for Intel Fortran) to get the source line.");
        // MPI's own code trips a program's traps too, and only a stack tells.
        let rerun = (finding.confidence == Confidence::Low && !setup.is_under_run).then(rerun_under_fabtrace);
        [rerun, Some(Remedy::new(hint)), finding.facts.line.is_none().then_some(locate)]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// The exception in words, with its operands if they are known.
pub(super) fn exception(crash: &Crash) -> String {
    let words = match crash.fault.fp.as_ref().and_then(|fp| fp.exception) {
        Some(Exception::Invalid) => "an invalid operation",
        Some(Exception::DivideByZero) => "a division by zero",
        Some(Exception::Overflow) => "an overflow",
        Some(Exception::Underflow) => "an underflow",
        Some(Exception::Inexact) => "an inexact result",
        Some(Exception::Denormal) => "a denormal operand",
        None => "an arithmetic exception",
    };
    crash.fault.operation.as_ref().map_or(words.to_owned(), |operation| format!("{words} ({operation})"))
}
