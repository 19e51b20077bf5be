//! The program's own handlers work as they do without the library.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use fabtrace_tests::{Lab, Outcome, Stack};
use serde_json::json;

use crate::{assert_includes, only_record};

fn setup() -> (Lab, std::path::PathBuf) {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/handlers.c", &["-pthread", "-w"]);
    (lab, program)
}

/// Runs a scenario with and without the library, and asserts that its output and status are the same.
fn compare(lab: &Lab, program: &Path, scenario: &str, deadline: &str) -> Outcome {
    let plain = lab.command(program).arg(scenario).run();
    assert_ne!(plain.status.code(), Some(99), "no scenario {scenario}");
    let watched = lab.command(program).arg(scenario).env("FABTRACE_DEADLINE", deadline).preloaded().run();
    assert_eq!(
        (&watched.stdout, watched.status),
        (&plain.stdout, plain.status),
        "{scenario}: {}",
        watched.stderr
    );
    watched
}

fn assert_unnoticed(lab: &Lab, program: &Path, scenario: &str) {
    let outcome = compare(lab, program, scenario, "0.2");
    assert!(!outcome.stdout.is_empty(), "{scenario}");
    assert_eq!(outcome.stderr, "", "{scenario}");
    assert!(!lab.path("fabtrace-records").exists(), "{scenario}");
}

#[test]
fn the_program_sees_its_own_dispositions_and_stacks() {
    let (lab, program) = setup();
    for scenario in [
        "dispositions",
        "alternate_stacks",
        "ignoring_outlives_exec",
        "vfork_child_resets_handlers",
        "threads_leak_nothing",
    ] {
        assert_unnoticed(&lab, &program, scenario);
    }
}

#[test]
fn a_fault_that_is_recovered_from_is_no_crash() {
    let (lab, program) = setup();
    for scenario in [
        "probe",
        "probe_then_exit_3",
        "probe_in_a_fork",
        "leaves_by_setcontext",
        "leaves_by_swapcontext",
        "leaves_unseen",
        "edits_its_context",
        "waits_at_a_safepoint",
        "survives_raised_abort",
    ] {
        assert_unnoticed(&lab, &program, scenario);
    }
    for runtime in [&[][..], &["-static-libgcc", "-static-libstdc++"]] {
        let flags = [runtime, &["-fnon-call-exceptions"]].concat();
        assert_unnoticed(&lab, &lab.compile("tests/programs/throwing_handler.cpp", &flags), "");
    }
}

#[test]
fn the_first_fault_is_recorded_however_the_handler_ends() {
    let (lab, program) = setup();
    for scenario in [
        "reraises",
        "reraises_at_once",
        "runs_once",
        "aborts",
        "exits",
        "exits_at_once",
        "exits_quickly",
        "faults_again",
        "after_a_probe",
        "on_a_small_stack",
        "bypasses_the_hook",
    ] {
        compare(&lab, &program, scenario, "60");
        let record = only_record(&lab);
        assert_includes(
            &record["fault"],
            &json!({"code": "SEGV_MAPERR", "address": "0x0", "access": "write"}),
            scenario,
        );
        assert_eq!(record["stack"][0]["module"], "handlers", "{scenario}");
        lab.forget_records();
    }
}

#[test]
fn deaths_that_no_handler_could_stop_are_recorded() {
    let (lab, program) = setup();
    for (scenario, fault) in [
        ("returns_into_abort", json!({"signal": "SIGABRT"})),
        ("has_no_room", json!({"kind": "stack-overflow"})),
    ] {
        compare(&lab, &program, scenario, "60");
        assert_includes(&only_record(&lab)["fault"], &fault, scenario);
        lab.forget_records();
    }
}

#[test]
fn the_deadline_ends_a_handler_that_hangs() {
    let (lab, program) = setup();
    let outcome = lab.command(program).arg("hangs").env("FABTRACE_DEADLINE", "0.5").preloaded().run();
    assert_eq!((outcome.stdout.as_str(), outcome.status.signal()), ("handler\n", Some(libc::SIGSEGV)));
    assert!(outcome.stderr.contains("has not finished in 0.5 s"), "{}", outcome.stderr);
    assert_eq!(only_record(&lab)["fault"]["address"], "0x0");
}

#[test]
fn a_write_to_a_constant_has_the_deadline_too() {
    let (lab, program) = setup();
    let job = lab.command(program).arg("hangs_over_a_constant").env("FABTRACE_DEADLINE", "0.2");
    assert_eq!(job.preloaded().run().status.signal(), Some(libc::SIGSEGV));
    assert_eq!(only_record(&lab)["fault"]["code"], "SEGV_ACCERR");
}

#[test]
fn a_handler_that_calls_mpi_abort_does_not_hide_the_crash() {
    for stack in [Stack::Mpich4, Stack::OpenMpi4] {
        let lab = Lab::new();
        let program = lab.compile_mpi(stack, "tests/programs/mpi_handlers.c", &[]);
        lab.mpirun(stack, 2).arg(program).arg("abort").preloaded().fails();
        assert_eq!(lab.triage()["verdict"]["cause"], "memory-fault", "{stack:?}");
    }
}

#[test]
fn a_job_that_handles_sigterm_or_probes_in_a_fork_has_not_failed() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/mpi_handlers.c", &[]);
    let outcome = lab.fabtrace_run(&[], Stack::Mpich4, 2).arg(&program).arg("term").succeeds();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("handled\nhandled\n", ""));
    assert_eq!(lab.triage()["verdict"]["cause"], "no-failure");
    let outcome = lab.fabtrace_run(&[], Stack::Mpich4, 1).arg(&program).arg("probe").succeeds();
    assert!(!outcome.stderr.contains("What to do"), "{}", outcome.stderr);
}

#[test]
fn a_signal_that_the_kernel_could_not_deliver_still_ends_the_process() {
    let (lab, program) = setup();
    assert_eq!(
        compare(&lab, &program, "no_room_for_another_signal", "5").status.signal(),
        Some(libc::SIGSEGV)
    );
}
