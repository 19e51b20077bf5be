//! Core dumps, and the names of frames.

mod binaries;
mod debuginfod;
mod dumpers;
mod handlers;
mod jobs;
mod symbols;

use std::path::{Path, PathBuf};

use fabtrace_tests::{Job, Lab};
use serde_json::Value;

const DIES: &str = "tests/programs/dies.c";
const ENDINGS: &str = "tests/programs/endings.c";

/// The words before a command that let it dump core. A small stack keeps the core of an overflow small.
const DUMPING: [&str; 4] = ["prlimit", "--core=unlimited", "--stack=1048576", "--"];

fn dumping(lab: &Lab) -> Job {
    lab.command(DUMPING[0]).args(&DUMPING[1..])
}

/// Runs a job that dies, and gives the core whose name starts with `prefix` a name that the next won't take.
fn core_of(lab: &Lab, job: Job, prefix: &str) -> PathBuf {
    job.fails();
    lab.take_core(prefix, "dump")
}

fn kernel_core(lab: &Lab, program: &Path, arguments: &[&str]) -> PathBuf {
    core_of(lab, dumping(lab).arg(program).args(arguments), "core")
}

fn triage(lab: &Lab) -> Job {
    lab.fabtrace().args(["triage", "--format", "json"])
}

fn report_on(lab: &Lab, path: &Path) -> Value {
    triage(lab).arg(path).succeeds().json()
}

/// What must not depend on the kind of evidence.
fn answer(report: &Value) -> [&Value; 5] {
    ["cause", "confidence", "culprit", "ranks", "facts"].map(|field| &report["verdict"][field])
}

fn functions(stack: &Value) -> Vec<&str> {
    stack.as_array().unwrap().iter().map(|frame| frame["function"].as_str().unwrap_or("?")).collect()
}

fn warnings(report: &Value) -> String {
    report.get("warnings").map(Value::to_string).unwrap_or_default()
}
