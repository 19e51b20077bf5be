//! The flight recorder, the causes that rest on it, and jobs that span hosts.

mod fabric;
mod files;
mod hosts;
mod mpi;
mod system;
mod verbs;

use std::path::PathBuf;

use fabtrace_tests::{Lab, Outcome, Stack};
use serde_json::Value;

fn ranks(lab: &Lab, stack: Stack) -> PathBuf {
    lab.compile_mpi(stack, "tests/programs/tracing/ranks.c", &[])
}

/// What `fabtrace trace` lists from a folder.
fn trace(lab: &Lab, folder: &str) -> Vec<Value> {
    let listed = lab.fabtrace().args(["trace", "--format", "json", folder]).succeeds();
    listed.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn first<'a>(calls: &'a [Value], name: &str) -> &'a Value {
    calls.iter().find(|call| call["call"] == name).unwrap_or_else(|| panic!("no {name} in {calls:#?}"))
}

/// The verdict on the records in `folder`. The library's lines in `stderr`, alone, must give the same cause.
#[track_caller]
fn verdict_in(lab: &Lab, folder: &str, stderr: &str, cause: &str) -> Value {
    let verdict =
        lab.fabtrace().args(["triage", "--format", "json", folder]).succeeds().json()["verdict"].take();
    assert_eq!(verdict["cause"], cause, "{verdict:#}\n{stderr}");
    let own: String = stderr.split_inclusive('\n').filter(|line| line.contains("fabtrace: [")).collect();
    assert_eq!(lab.triage_text(&own)["verdict"]["cause"], cause, "{stderr}");
    verdict
}

#[track_caller]
fn verdict(lab: &Lab, job: &Outcome, cause: &str) -> Value {
    let verdict = verdict_in(lab, "fabtrace-records", &job.stderr, cause);
    lab.forget_records();
    verdict
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "{text} lacks {words}");
}
