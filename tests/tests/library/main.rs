//! The preloaded library, from a fault to its verdict.

mod coexistence;
mod endings;
mod faults;
mod handlers;
mod hardships;
mod real_faults;
mod records;
mod samples;

use fabtrace_tests::{Lab, Outcome};
use serde_json::Value;

/// The verdict from the records alone, once the job's `fabtrace:` lines alone have given the same.
#[track_caller]
fn verdict_of(lab: &Lab, outcome: &Outcome) -> Value {
    let verdict = lab.triage()["verdict"].take();
    let lines: Vec<_> = outcome.stderr.lines().filter(|line| line.contains("fabtrace: ")).collect();
    let from_lines = &lab.triage_text(&lines.join("\n"))["verdict"];
    for field in
        ["/cause", "/culprit", "/facts/signal", "/facts/missing_isa", "/facts/fp_exception", "/facts/call"]
    {
        assert_eq!(from_lines.pointer(field), verdict.pointer(field), "{field} from {lines:#?}");
    }
    verdict
}

/// The one record that a process left.
#[track_caller]
fn only_record(lab: &Lab) -> Value {
    let mut records = lab.records();
    assert_eq!(records.len(), 1, "{records:?}");
    records.remove(0)
}

/// Asserts that `actual` has all that `expected` has. A null in `expected` asks for absence.
#[track_caller]
fn assert_includes(actual: &Value, expected: &Value, context: &str) {
    fn includes(actual: &Value, expected: &Value) -> bool {
        match expected.as_object() {
            Some(fields) => fields.iter().all(|(name, value)| includes(&actual[name], value)),
            None => actual == expected,
        }
    }
    assert!(includes(actual, expected), "{context}: expected {expected}, in {actual:#}");
}
