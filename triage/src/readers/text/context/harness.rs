//! Where GitHub Actions starts a step and which steps have failed, and where a test starts.

use crate::evidence::Fact;
use crate::readers::text::harmless::is_automake_heading;
use crate::readers::text::line::Line;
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

/// Whether a test's output follows. Unless it is verbose, CTest prints that after the test's result.
pub fn starts_test(lines: &[Line], is_verbose: bool) -> bool {
    let lower = lines[0].lower.as_str();
    let is_start =
        lower.strip_prefix("start ").and_then(number::<u32>).is_some_and(|(_, rest)| rest.starts_with(": "));
    let counted = number::<u32>(lower).and_then(|(_, rest)| number::<u32>(rest.strip_prefix('/')?));
    is_start
        || counted.is_some_and(|(_, rest)| {
            rest.starts_with(" testing: ") || !is_verbose && rest.starts_with(" test ")
        })
        || is_automake_heading(lines, &["fail: ", "error: "])
}
