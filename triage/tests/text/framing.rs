//! CI steps, issue forms, wrappers and earlier attempts around the failure that a report is about.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::diagnose;
use crate::reports::{ABORT, LIMIT, MEMLOCK, TRUNCATE, check};

pub const LOADER: &str =
    "probe: error while loading shared libraries: libcuda.so.1: cannot open shared object file";
const FAILED: &str = "##[error]Process completed with exit code 1.";

#[test]
fn steps_that_passed_do_not_explain_the_one_that_failed() {
    let (probe, test, upload) =
        ("##[group]Run probe || true", "##[group]Run make check", "##[group]Run upload");
    check(&[
        (&[probe, LOADER, test, TRUNCATE, FAILED], MpiUsageError, High),
        (
            &[test, TRUNCATE, "##[error]The operation was canceled.", probe, LOADER, FAILED],
            MpiUsageError,
            High,
        ),
        (&[probe, LOADER, test, LOADER, ABORT, FAILED], MissingLibrary, High),
        (&[probe, LOADER, test, FAILED], MissingLibrary, High),
        (&[test, TRUNCATE, FAILED, upload, LOADER], MpiUsageError, High),
        (
            &["    Start 1: dies", ABORT, "    Start 2: ring", "100% tests passed, 0 tests failed out of 2"],
            NoFailure,
            Medium,
        ),
        (
            &[test, ABORT, FAILED, upload, "100% tests passed, 0 tests failed out of 12"],
            ApplicationAbort,
            High,
        ),
    ]);
}

#[test]
fn the_error_that_the_reporter_has_now() {
    check(&[
        (&[TRUNCATE, "The error never went away. Now with the GPU build:", LOADER], MpiUsageError, High),
        (&[LOADER, "That went away, and it now stops with this:", ABORT], ApplicationAbort, High),
        (&[TRUNCATE, "I also tried the GPU build, and now I get:", LOADER], MpiUsageError, High),
    ]);
}

#[test]
fn a_forms_own_words_tell_of_nothing() {
    let fails = "My job fails with this:";
    check(&[
        (&["<!-- For a segmentation fault, attach a backtrace. -->", ABORT], ApplicationAbort, High),
        (&["- [ ] The program hangs.", LIMIT], TimeLimit, High),
        (&["- [x] The program hangs.", LIMIT], Deadlock, Medium),
        (&[MEMLOCK, "### Expected behavior", "The simulation runs to completion."], MemlockLimit, Low),
        (&[MEMLOCK, "Expected output:", "JOB DONE."], MemlockLimit, Low),
        (
            &["### Expected behavior", "Silence.", "### Actual behavior", MEMLOCK, "JOB DONE."],
            NoFailure,
            High,
        ),
        (&[MEMLOCK, "### Expected behavior", "No warning. The job runs fine otherwise."], NoFailure, High),
        (&[MEMLOCK, "Expected result: 3.14159", "JOB DONE."], NoFailure, High),
        (&["### Expected behavior", fails, TRUNCATE], MpiUsageError, High),
    ]);
}

#[test]
fn words_that_only_sound_like_a_hang_or_a_success() {
    check(&[
        (&["It is not a hang.", LIMIT], TimeLimit, High),
        (&["All ranks have been stuck at the barrier since step 3.", LIMIT], Deadlock, Medium),
        (&["I have been stuck on this for two days.", ABORT], ApplicationAbort, High),
        (&[MEMLOCK, "I reinstalled everything and it still runs into this."], MemlockLimit, Low),
        (&[MEMLOCK, "The serial version is fine and the results are correct."], MemlockLimit, Low),
    ]);
}

#[test]
fn a_scripts_traceback_over_its_child() {
    let traceback = "Traceback (most recent call last):\n  File \"run.py\", line 8, in <module>";
    let child = "subprocess.CalledProcessError: Command 'mpirun' returned non-zero exit status 1.";
    check(&[
        (&[traceback, child, LIMIT], TimeLimit, High),
        (
            &[traceback, "subprocess.TimeoutExpired: Command 'mpirun' timed out after 600 seconds"],
            TimeLimit,
            Medium,
        ),
        (&[traceback, "KeyError: 'dt'", LIMIT], ApplicationAbort, High),
    ]);
}

#[test]
fn serial_runs_that_are_shown_side_by_side() {
    let alone = "Hello from rank 0 of 1";
    check(&[
        (&["```", alone, "```", "```", alone, "```", TRUNCATE], MpiUsageError, High),
        (&["Start 1: one", alone, "Start 2: two", alone, TRUNCATE], MpiUsageError, High),
        (&["```", alone, alone, "```", TRUNCATE], LauncherMismatch, Medium),
    ]);
}

#[test]
fn a_stack_with_its_host_hidden_or_its_line_ends_escaped() {
    let from = |host| {
        format!(
            "[{host}:7] Signal: Floating point exception (8)\n[{host}:7] Signal code: Integer divide-by-zero (1)\n\
             [{host}:7] [ 1] ./tide(main+0x96) [0x400c2a]"
        )
    };
    check(&[
        (&[&from("<hostname>")], IntegerDivide, High),
        (&[&from("***")], IntegerDivide, High),
        (&[&from("192.0.2.7")], IntegerDivide, High),
        (&[&from("<host>").replace(":7]", ":<pid>]")], IntegerDivide, High),
        (&[&from("n1").replace(":7]", ":xxxxx]")], IntegerDivide, High),
        (&[&from("<ip-redacted>").replace(":7]", "]")], IntegerDivide, High),
    ]);
    let escaped = format!("stderr=b'\\n{}\\n'", from("n1").replace('\n', "\\n"));
    assert_eq!(diagnose(escaped).verdict.facts.function.as_deref(), Some("main"));
    check(&[(&["throw std::runtime_error(\"\\nMPI_ERR_TRUNCATE\\n\");"], Unknown, Low)]);
}

#[test]
fn output_that_stops_with_an_error_is_no_hang() {
    let error = "tide: tide.c:42: step: Assertion `depth > 0' failed.";
    check(&[(&["A run that writes HDF5 output stops with this.", error], ApplicationAbort, Medium)]);
}
