//! Where a CI system or CTest starts a step, and which steps it says have failed.

use crate::evidence::Fact;
use crate::readers::text::words::{after, has_any, number};

pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    let test_starts = lower.strip_prefix("start ").and_then(number::<u32>);
    if lower.starts_with("##[group]run ") || test_starts.is_some_and(|(_, rest)| rest.starts_with(": ")) {
        facts.extend([Fact::Break, Fact::Step]);
    }
    let test_ends = after(lower, " test ").filter(|rest| rest.trim_start().starts_with('#'));
    if lower.contains("process completed with exit code")
        || test_ends.is_some_and(|rest| has_any(rest, &["***failed", "***exception", "***timeout"]))
    {
        facts.push(Fact::FailedStep);
    }
}
