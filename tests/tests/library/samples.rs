//! The samples, as two-rank jobs.

use fabtrace_tests::{Lab, Stack, WITHOUT_LIBXML2};
use serde_json::{Value, json};

use crate::{assert_includes, verdict_of};

fn diagnose(stack: Stack, sample: &str, flags: &[&str]) -> Value {
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, &format!("samples/{sample}"), flags);
    let outcome = lab.mpirun(stack, 2).arg(program).envs(WITHOUT_LIBXML2).preloaded().fails();
    assert_eq!(lab.record_files().len(), 1, "{}", outcome.stderr);
    assert_eq!(lab.triage()["other_findings"], json!([]));
    verdict_of(&lab, &outcome)
}

#[test]
fn each_sample_gives_its_cause_rank_and_function() {
    for stack in [Stack::OpenMpi4, Stack::Mpich4] {
        for (sample, function) in [
            ("isa-mismatch.c", "rotate"),
            ("integer-divide.c", "cells_per_block"),
            ("memory-fault.c", "fill"),
            ("stack-overflow.c", "refine"),
            ("application-abort.c", "advance"),
            ("fp-exception.f90", "statistics::mean"),
        ] {
            let flags: &[&str] =
                if sample.ends_with("f90") { &["-ffpe-trap=invalid,zero,overflow"] } else { &[] };
            let verdict = diagnose(stack, sample, flags);
            let cause = sample.split('.').next().unwrap();
            let expected = json!({"cause": cause, "culprit": "application", "ranks": [1], "facts": {"function": function}});
            assert_includes(&verdict, &expected, &format!("{stack:?}"));
            assert!(verdict["facts"]["file"].as_str().unwrap().ends_with(sample), "{verdict:#}");
        }
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn the_rank_is_known_under_every_launcher() {
    for stack in [Stack::OpenMpi5, Stack::Mpich5, Stack::Intel] {
        let expected = json!({"cause": "memory-fault", "ranks": [1], "facts": {"line": 6}});
        assert_includes(&diagnose(stack, "memory-fault.c", &[]), &expected, &format!("{stack:?}"));
    }
}

#[test]
fn a_sent_signal_is_unknown() {
    assert_eq!(diagnose(Stack::Mpich4, "unknown.c", &[])["cause"], "unknown");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_crash_in_a_provider_is_a_library_bug() {
    let lab = Lab::new();
    std::fs::rename(lab.compile("samples/library-bug.c", &["-shared", "-fPIC"]), lab.path("libbroken-fi.so"))
        .unwrap();
    let program = lab.compile_mpi(Stack::OpenMpi5, "samples/no-failure.c", &[]);
    let outcome =
        lab.mpirun(Stack::OpenMpi5, 2).arg(program).env("FI_PROVIDER_PATH", lab.path("")).preloaded().fails();
    let expected =
        json!({"cause": "library-bug", "culprit": "libbroken-fi.so", "facts": {"call": "fi_getinfo"}});
    assert_includes(&verdict_of(&lab, &outcome), &expected, "");
}

#[test]
fn a_healthy_job_is_no_failure() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "samples/no-failure.c", &[]);
    lab.mpirun(Stack::Mpich4, 2).arg(program).env("FABTRACE_TRACE", "1").preloaded().succeeds();
    assert_eq!(lab.triage()["verdict"]["cause"], "no-failure");
}
