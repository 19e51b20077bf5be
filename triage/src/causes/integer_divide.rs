//! Integer division by zero, wherever it is. It raises SIGFPE whether or not any trap is on.

use fabtrace_record::owner::Owner;
use fabtrace_record::{FaultKind, Signal};

use super::crash::APPLICATION;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct IntegerDivide;

impl Reasoning for IntegerDivide {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if !crash.is(FaultKind::IntegerDivide) {
            return suspected(crash, case);
        }
        let what = match &crash.fault.operation {
            Some(operation) => format!("the integer division {operation} is impossible"),
            None => "an integer was divided by zero".to_owned(),
        };
        Some(crash.finding(Cause::IntegerDivide, Confidence::High, what + &crash.place()))
    }

    fn remedies(&self, finding: &Finding, _: &Setup) -> Vec<Remedy> {
        let cure = match finding.culprit.as_deref().filter(|name| *name != APPLICATION) {
            Some(library) => format!(
                "Try another version of {library}, and report the stack to its maintainers. The zero is often a \
                 count of devices, cores or elements."
            ),
            None => {
                "Test the divisor before the division or modulo. It is often a count that becomes 0 when \
                     there are more ranks than work."
                    .to_owned()
            }
        };
        vec![
            Remedy::new(cure),
            Remedy::new("Turning floating-point traps off does not help: this fault has no mask."),
        ]
    }
}

/// For a SIGFPE of no stated kind. Floating-point traps are off until a program asks for them, and one in C seldom does.
fn suspected(crash: &Crash, case: &Case) -> Option<Finding> {
    if !crash.is_only(Signal::FPE) || case.traps().is_some() {
        return None;
    }
    let division = case.remark(Remark::DividesIntegers);
    let is_in_c = crash.owner() == Some(Owner::Application)
        && crash.helpers().iter().all(|frame| frame.function.is_none())
        && crash.frame().and_then(|frame| frame.file.as_deref()).is_some_and(|file| file.ends_with(".c"));
    let why = match division {
        Some(_) => "the quoted code divides integers",
        None if crash.passes_through(&["_Mod_range_hashing"]) => "a hash table takes a remainder there",
        None if is_in_c => "nothing shows that floating-point traps were on",
        None => return None,
    };
    let summary = format!("a process died of SIGFPE{}, and {why}", crash.place());
    let finding = crash.finding(Cause::IntegerDivide, Confidence::Low, summary);
    Some(Finding {
        suspects: vec![Cause::FpException],
        evidence: division.into_iter().cloned().collect(),
        ..finding
    })
}
