//! Logs of test suites and builds, in which only some errors are failures.

use fabtrace_triage::cause::Cause::{self, *};
use fabtrace_triage::finding::Confidence::*;

use crate::framing::LOADER;
use crate::reports::{ABORT, LIMIT, TRUNCATE, check};
use crate::{diagnose, fixture};

fn causes(log: &str) -> Vec<Cause> {
    let diagnosis = diagnose(log);
    [diagnosis.verdict].iter().chain(&diagnosis.other_findings).map(|finding| finding.cause).collect()
}

/// A harness's log of one test, from its number, its output and whether it passed.
type Harness = fn(usize, &str, bool) -> String;

fn ctest_result(number: usize, passed: bool) -> String {
    format!(
        "{number}/9 Test #{number}: t{number} ......{}    0.28 sec\n",
        if passed { "   Passed" } else { "***Failed" }
    )
}

const HARNESSES: [(&str, Harness); 4] = [
    ("ctest -V", |number, output, passed| {
        let output: String = output.lines().map(|line| format!("{number}: {line}\n")).collect();
        format!(
            "    Start {number}: t{number}\n\n{number}: Test command: ./t\n{output}{}",
            ctest_result(number, passed)
        )
    }),
    ("ctest -j --output-on-failure", |number, output, passed| {
        format!("{}{}\n", ctest_result(number, passed), if passed { "" } else { output })
    }),
    ("LastTest.log", |number, output, passed| {
        let result = if passed { "Passed" } else { "Failed" };
        format!("{number}/9 Testing: t{number}\nOutput:\n{output}\n<end of output>\nTest {result}.\n")
    }),
    ("test-suite.log", |number, output, passed| {
        let result = if passed { "XFAIL" } else { "FAIL" };
        format!("{result}: t{number}.sh\n===========\n\n{output}\n{result} t{number}.sh (exit status: 1)\n\n")
    }),
];

#[test]
fn each_failed_test_is_a_finding_and_no_passed_one() {
    let (illegal, fault) = (fixture("isa-mismatch/c-library"), fixture("memory-fault/open-mpi"));
    let tests = [(LOADER, true), (TRUNCATE, false), (illegal.as_str(), true), (fault.as_str(), false)];
    for (name, harness) in HARNESSES {
        let log: String =
            (1..).zip(tests).map(|(number, (output, passed))| harness(number, output, passed)).collect();
        assert_eq!(causes(&log), [MpiUsageError, MemoryFault], "{name}");
    }
}

#[test]
fn a_passed_test_is_the_subject_if_nothing_else_failed() {
    assert_eq!(causes(&HARNESSES[0].1(1, LOADER, true)), [MissingLibrary]);
}

#[test]
fn a_tests_number_holds_for_one_run() {
    let verbose = HARNESSES[0].1;
    let (passed, failed) = (verbose(1, "fine", true), verbose(1, LOADER, false));
    let summary = "100% tests passed, 0 tests failed out of 1";
    check(&[
        (&[&passed, &failed], MissingLibrary, High),
        (&[&failed, &passed], MissingLibrary, High),
        (
            &[
                &passed,
                summary,
                &format!("1: {LOADER}"),
                "srun: error: n1: task 1: Exited with exit code 127",
            ],
            MissingLibrary,
            High,
        ),
    ]);
}

#[test]
fn the_probes_of_a_build_that_was_configured() {
    let (probe, done) = ("checking whether CUDA runs... no", "configure: creating ./config.status");
    let (cmake, generated) = ("-- The C compiler identification is GNU 12.2.0", "-- Configuring done (0.4s)");
    let (logged, logged_end) =
        ("configure:310: checking for CUDA", "configure:977: creating ./config.status");
    check(&[
        (&[probe, LOADER, done, TRUNCATE], MpiUsageError, High),
        (&[logged, LOADER, logged_end, TRUNCATE], MpiUsageError, High),
        (&[cmake, LOADER, generated, TRUNCATE], MpiUsageError, High),
        (&[probe, LOADER, done, "make: *** [Makefile:9: all] Error 2"], Unknown, Low),
        (&[probe, LOADER, "configure: error: cannot run C programs", done, ABORT], MissingLibrary, High),
        (&[cmake, LOADER, "CMake Error at CMakeLists.txt:4 (message):", generated], MissingLibrary, High),
        (&["Checking input files...", LOADER, probe, done, ABORT], MissingLibrary, High),
        (&[probe, LOADER, done], MissingLibrary, High),
    ]);
}

#[test]
fn an_error_that_the_reporter_does_not_have() {
    check(&[
        (&["I don't see any \"MPI_ERR_TRUNCATE: message truncated\" in the log.", LIMIT], TimeLimit, High),
        (&["This is not the usual `MPI_ERR_TRUNCATE`.", LIMIT], TimeLimit, High),
        (&["I do not get `MPI_ERR_TRUNCATE` on one node."], MpiUsageError, High),
        (&["I don't see `MPI_ERR_TRUNCATE` in serial runs."], MpiUsageError, High),
        (&["I do not see why I get `MPI_ERR_TRUNCATE`."], MpiUsageError, High),
    ]);
}

#[test]
fn tests_that_run_side_by_side() {
    let log = format!(
        "Start 1: a\nStart 2: b\n1: Test command: ./a\n2: Test command: ./b\n2: {TRUNCATE}\n1: {LOADER}\n2: ssh: connect to host n2 port 22: Connection refused"
    );
    assert_eq!(causes(&log), [MpiUsageError, MissingLibrary]);
}

#[test]
fn errors_in_a_suite_that_passed_in_the_end() {
    let (start, passed) = ("==== test session starts ====", "==== 2 passed, 1 skipped in 3.05s ====");
    let launcher = "mpirun detected that one or more processes exited with non-zero status";
    check(&[
        (&[start, TRUNCATE, passed], NoFailure, Medium),
        (&[start, ABORT, passed], NoFailure, Medium),
        (&[TRUNCATE, start, passed], MpiUsageError, High),
        (&[start, passed, TRUNCATE], MpiUsageError, High),
        (&[start, TRUNCATE, launcher, passed], MpiUsageError, High),
        (&[start, LIMIT, passed], TimeLimit, High),
        (&[start, TRUNCATE, "1 failed, 2 passed in 3.05s", passed], MpiUsageError, High),
        (&[start, TRUNCATE, passed, "ERROR: script returned exit code 1"], MpiUsageError, High),
        (&[start, "test_a.py::test_x PASSEDfree(): double free detected in tcache 2"], MemoryFault, High),
    ]);
}

#[test]
fn pytest_gives_a_finding_for_each_failure_and_none_for_names_or_source() {
    let log = format!(
        r#"tests/test_gpu.py::test_cuda SKIPPED (CUDA driver version is insufficient for CUDA runtime version)
tests/test_retry.py::test_kind[Segmentation fault] PASSED
______ test_ring ______

    def test_ring():
        if "CUDA out of memory" in log:
            pytest.skip()
>       comm.Recv(buffer)
E       mpi4py.MPI.Exception: MPI_ERR_TRUNCATE: message truncated
______ test_io ______
{LOADER}"#
    );
    assert_eq!(causes(&log), [MpiUsageError, MissingLibrary]);
}

#[test]
fn a_test_that_passed_when_it_was_run_again() {
    let crash = fixture("memory-fault/open-mpi");
    let flaky = format!(
        "Test project /b\n    Start 1: t1\n{}{crash}\n    Start 1: t1\n    Test #1: t1 ......   Passed    0.6 sec\n",
        ctest_result(1, false)
    );
    let passed = format!("{flaky}100% tests passed, 0 tests failed out of 1\n");
    assert_eq!(causes(&passed), [NoFailure, MemoryFault]);
    assert_eq!(causes(&passed.replace("    Test #1: t1", "On my laptop")), [MemoryFault]);
    assert_eq!(causes(&format!("{passed}$ mpirun -n 2 ./demo\n{TRUNCATE}")), [MpiUsageError]);
    assert_eq!(causes(&format!("{passed}Finished: FAILURE")), [MemoryFault]);
    let failed =
        format!("{flaky}{}{TRUNCATE}\n50% tests passed, 1 tests failed out of 2", ctest_result(2, false));
    assert_eq!(causes(&failed), [MpiUsageError]);
}

#[test]
fn google_tests_errors_count_where_a_test_failed() {
    let test =
        |name, output, result| format!("[ RUN      ] A.{name}\n{output}\n[{result}] A.{name} (1 ms)\n");
    let end = "[==========] 3 tests from 1 test suite ran. (5 ms total)\n[  PASSED  ] 1 test.";
    let expected = format!("[==========] Running 3 tests.\n{}", test("Bad", TRUNCATE, "       OK "));
    assert_eq!(causes(&format!("{expected}{end}")), [NoFailure]);
    let failed = test("Gpu", "CUDA error: out of memory", "  FAILED  ") + &test("Plug", LOADER, "  FAILED  ");
    assert_eq!(causes(&format!("{expected}{failed}{end}")), [OutOfMemory, MpiUsageError, MissingLibrary]);
    // The second rank starts once the first is in the test that fails.
    let both = format!("{expected}[ RUN      ] A.Gpu\n{expected}{failed}[  FAILED  ] A.Gpu (2 ms)\n{end}");
    assert_eq!(causes(&both), [OutOfMemory, MpiUsageError, MissingLibrary]);
    assert_eq!(causes(&format!("{expected}{expected}{end}\n{end}")), [NoFailure]);
    assert_eq!(causes(&format!("{expected}{end}\n{expected}{end}")), [NoFailure]);
    assert_ne!(causes(&format!("{expected}{end}\n{LOADER}\n{expected}{end}"))[0], NoFailure);
    // The other rank has not come to the end, or has printed the error and ended the job.
    assert_eq!(causes(&format!("{expected}{expected}{end}")), [MpiUsageError]);
    assert_eq!(causes(&format!("{expected}{ABORT}")), [MpiUsageError]);
}

#[test]
fn an_error_in_a_ci_job_that_passed_is_not_sure() {
    let red = "##[error]Process completed with exit code 1.";
    check(&[
        (&[TRUNCATE, "Job succeeded"], MpiUsageError, Medium),
        (&[TRUNCATE, "Finished: SUCCESS"], MpiUsageError, Medium),
        (&[TRUNCATE, "Cleaning up orphan processes"], MpiUsageError, Medium),
        (&[TRUNCATE, red, "Cleaning up orphan processes"], MpiUsageError, High),
        (&[TRUNCATE, "Finished: FAILURE", "Finished: SUCCESS"], MpiUsageError, High),
    ]);
}
