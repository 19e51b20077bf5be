//! Integer division by zero, wherever it is. It raises SIGFPE whether or not any trap is on.

use fabtrace_record::FaultKind;

use super::crash::APPLICATION;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::Setup;
use crate::finding::{Confidence, Finding, Remedy};

pub struct IntegerDivide;

impl Reasoning for IntegerDivide {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        let what = match &crash.fault.operation {
            Some(operation) => format!("the integer division {operation} is impossible"),
            None => "an integer was divided by zero".to_owned(),
        };
        let finding = || crash.finding(Cause::IntegerDivide, Confidence::High, what + &crash.place());
        crash.is(FaultKind::IntegerDivide).then(finding)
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
