//! CI steps, issue forms, wrappers and earlier attempts around the failure that a report is about.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::reports::{ABORT, LIMIT, MEMLOCK, check};

const TRUNCATE: &str = "*** MPI_ERR_TRUNCATE: message truncated";
const LOADER: &str =
    "probe: error while loading shared libraries: libcuda.so.1: cannot open shared object file";
const FAILED: &str = "##[error]Process completed with exit code 1.";

#[test]
fn steps_that_passed_do_not_explain_the_one_that_failed() {
    let (probe, test, upload) =
        ("##[group]Run probe || true", "##[group]Run make check", "##[group]Run upload");
    let (first, second) = ("    Start 1: probe", "    Start 2: ring");
    let (passed, failed) =
        ("1/2 Test #1: probe ...   Passed  0.1 sec", "2/2 Test #2: ring ...***Failed  0.4 sec");
    check(&[
        (&[probe, LOADER, test, TRUNCATE, FAILED], MpiUsageError, High),
        (&[probe, LOADER, test, TRUNCATE], MpiUsageError, High),
        (&[probe, LOADER, test, FAILED], MissingLibrary, High),
        (&[test, TRUNCATE, FAILED, upload, LOADER], MpiUsageError, High),
        (&[first, LOADER, passed, second, TRUNCATE, failed], MpiUsageError, High),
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
        (&[LOADER, "So I loaded the module, and now I get:", TRUNCATE], MpiUsageError, High),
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
        (&["### Expected behavior", fails, TRUNCATE], MpiUsageError, High),
    ]);
}

#[test]
fn words_that_only_sound_like_a_hang_or_a_success() {
    check(&[
        (&["It is not a hang.", LIMIT], TimeLimit, High),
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
        (&[traceback, "KeyError: 'dt'", LIMIT], ApplicationAbort, High),
    ]);
}

#[test]
fn runs_and_programs_that_are_shown_side_by_side() {
    let alone = "```\nHello from rank 0 of 1\n```";
    let (open, other) =
        ("\tlibmpi.so.40 => /a/libmpi.so.40 (0x7f10)", "\tlibmpich.so.12 => /b/libmpich.so.12 (0x7f20)");
    let handle = "*** MPI_ERR_COMM: invalid communicator";
    check(&[
        (&[alone, alone, TRUNCATE], MpiUsageError, High),
        (&["$ ldd tide", open, other, "$ ./tide", handle], AbiMismatch, Medium),
        (&["$ ldd tide", open, "$ ldd mesher", other, "$ ./tide", handle], MpiUsageError, High),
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
        (&[&format!("stderr=b'\\n{}\\n'", from("n1").replace('\n', "\\n"))], IntegerDivide, High),
        (&["printf(\"\\nMPI_ERR_TRUNCATE\\n\");"], Unknown, Low),
    ]);
}
