//! Faults that end a job without `FABTRACE_RESCUE`, and not with it.

mod cma;
mod providers;
mod retry;
mod traps;

use std::collections::BTreeSet;

use fabtrace_tests::{Job, Lab, Outcome, Stack, test_under};

const HEALTHY: &str = "2 ranks, sum 1\n";

/// Asserts that the job dies with a diagnosis that offers rescue, and that with rescue it prints `output`.
#[track_caller]
fn assert_rescued(lab: &Lab, job: impl Fn() -> Job, cause: &str, output: &str) -> Outcome {
    let failure = job().fails();
    std::fs::write(lab.path("job.log"), failure.stdout + &failure.stderr).unwrap();
    let inputs = ["job.log", "fabtrace-records"].into_iter().filter(|name| lab.path(name).exists());
    let verdict =
        lab.fabtrace().args(["triage", "--format", "json"]).args(inputs).succeeds().json()["verdict"].take();
    assert_eq!(verdict["cause"], cause, "{verdict:#}");
    assert!(verdict["remedies"].to_string().contains("FABTRACE_RESCUE"), "{verdict:#}");
    lab.forget_records();

    let outcome = job().env("FABTRACE_RESCUE", "1").succeeds();
    assert_eq!(outcome.stdout, output, "{}", outcome.stderr);
    let lines = outcome.stderr.lines().filter(|line| line.starts_with("fabtrace:"));
    let said: Vec<_> = lines.map(|line| line.split_once("] rescued from ").expect(line)).collect();
    assert!(!said.is_empty() && BTreeSet::from_iter(&said).len() == said.len(), "{}", outcome.stderr);
    for report in [lab.triage(), lab.triage_text(&outcome.stderr)] {
        let verdict = &report["verdict"];
        assert!(verdict["cause"] == cause && verdict["rescued"] == true, "{report:#}");
        let remedies = verdict["remedies"].to_string();
        assert!(
            remedies != "[]" && !remedies.contains("FABTRACE_RESCUE"),
            "it needs the lasting fix: {remedies}"
        );
    }
    lab.fabtrace().args(["triage", "--fail"]).succeeds();
    lab.forget_records();
    outcome
}

test_under!(a_healthy_job_is_left_alone);
fn a_healthy_job_is_left_alone(stack: Stack) {
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
    let job = lab
        .fabtrace_run(&["--rescue"], stack, 2)
        .arg(program)
        .env("MPIR_CVAR_CH4_NETMOD", if stack == Stack::Mpich5 { "ofi" } else { "" });
    let outcome = job.succeeds();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), (HEALTHY, ""), "{stack:?}");
    assert!(!lab.path("fabtrace-records").exists(), "{stack:?}");
}
