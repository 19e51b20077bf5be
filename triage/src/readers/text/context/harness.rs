//! Where GitHub Actions starts a step, and which steps it says have failed.

use crate::evidence::Fact;
use crate::readers::text::words::{has_any, number};

const FAILURES: [&str; 4] = [
    "process completed with exit code",
    "the operation was canceled",
    "final attempt failed",
    "has timed out after",
];

pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    facts.extend(lower.starts_with("##[group]run ").then_some(Fact::Step));
    facts.extend(has_any(lower, &FAILURES).then_some(Fact::FailedStep));
}

/// CTest's tests are no steps, since they run side by side and may fail on purpose.
pub fn starts_test(lower: &str) -> bool {
    lower.strip_prefix("start ").and_then(number::<u32>).is_some_and(|(_, rest)| rest.starts_with(": "))
}
