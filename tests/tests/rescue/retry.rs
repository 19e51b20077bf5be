//! `run --rescue` applies a setting and tries once more, where that repeats no work.

use std::path::PathBuf;

use fabtrace_tests::{Job, Lab, Stack, built};

fn setup() -> (Lab, PathBuf) {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/stray_cuda_home.c", &[]);
    (lab, program)
}

fn run(lab: &Lab, options: &[&str]) -> Job {
    lab.isolated(built("fabtrace")).arg("run").args(options).arg("--").env("CUDA_HOME", "/opt/cuda-11.7")
}

#[test]
fn a_job_that_never_started_runs_again_with_the_same_input() {
    let (lab, program) = setup();
    let outcome = run(&lab, &["--rescue"]).arg(&program).arg("read").stdin("input").succeeds();
    assert_eq!(outcome.stdout, "worked input\n");
    assert!(outcome.stderr.contains("started once more: env -u CUDA_HOME "), "{}", outcome.stderr);
    let verdict = &lab.triage()["verdict"];
    assert!(verdict["cause"] == "gpu-toolkit-mismatch" && verdict["rescued"] == true, "{verdict:#}");

    let launched =
        run(&lab, &["--rescue"]).args(["mpirun.mpich", "-n", "1"]).arg(&program).arg("early").succeeds();
    assert!(launched.stdout.ends_with("worked \n"), "{launched:?}");
    run(&lab, &[]).arg(&program).arg("early").fails();
}

#[test]
fn otherwise_the_command_is_printed() {
    let (lab, program) = setup();
    for (script, obstacle) in [
        ("mpirun.mpich -n 1 $0 late", "may have done work"),
        ("mpirun.mpich -n 1 $0 session", "may have done work"),
        ("env -u CUDA_HOME $0 early && $0 early", "may have done work"),
        ("mpirun.mpich -n 1 env -u LD_PRELOAD $0 late", "may have done work"),
    ] {
        let outcome = run(&lab, &["--rescue"]).args(["sh", "-c", script]).arg(&program).fails();
        assert_eq!(outcome.stdout.matches("worked").count(), 1, "{script}");
        assert!(
            outcome.stderr.contains(obstacle) && outcome.stderr.contains("run: env -u CUDA_HOME sh"),
            "{}",
            outcome.stderr
        );
    }
    let piped = lab
        .command("sh")
        .args(["-c", "echo input | $0 run --rescue -- $1 read"])
        .arg(built("fabtrace"))
        .arg(&program);
    let outcome = piped.env("CUDA_HOME", "/opt/cuda-11.7").fails();
    assert!(outcome.stderr.contains("its input came through a pipe"), "{}", outcome.stderr);
}
