//! The crash path needs nothing of the program's, and little of the system's.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use fabtrace_tests::{Lab, library};

use crate::only_record;

fn setup() -> (Lab, PathBuf) {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/hardships.c", &["-pthread", "-w"]);
    (lab, program)
}

fn assert_recorded(scenarios: &[&str]) {
    let (lab, program) = setup();
    for scenario in scenarios {
        let outcome = lab.command(&program).arg(scenario).env("FABTRACE_DEADLINE", "60").preloaded().run();
        assert_eq!(outcome.status.signal(), Some(libc::SIGSEGV), "{scenario}: {outcome:?}");
        let record = only_record(&lab);
        assert_eq!(record["fault"]["kind"], "bad-access", "{scenario}");
        assert!(record["stack"][0]["module"].is_string(), "{scenario}");
        lab.forget_records();
    }
}

#[test]
fn it_never_calls_malloc() {
    let (lab, program) = setup();
    assert_eq!(lab.command(&program).arg("calls_malloc").preloaded().run().status.code(), Some(97));
    let outcome = lab.command(&program).arg("without_malloc_or_folder").preloaded().run();
    assert_eq!(outcome.status.signal(), Some(libc::SIGSEGV));
    assert_recorded(&["without_malloc"]);
}

#[test]
fn it_takes_no_lock_of_the_loader_or_stdio() {
    assert_recorded(&["with_locks_held"]);
}

/// The library has no known panic, so gdb sends it into one.
#[test]
fn a_panic_of_its_own_changes_nothing() {
    let (lab, program) = setup();
    let symbols = lab.command("nm").arg("-j").arg(library()).succeeds().stdout;
    let panic = symbols.lines().find(|name| name.ends_with("7raw_vec17capacity_overflow")).unwrap();
    let script = format!(
        "set startup-with-shell off\nset environment LD_PRELOAD={}\nhandle SIGSEGV stop pass\nrun without_malloc\n\
         handle SIGSEGV nostop\ntbreak gethostname\ncontinue\nset $pc = {panic}\ncontinue\n",
        library().display()
    );
    let gdb = lab.command("gdb").args(["-nx", "-batch", "-x"]).arg(lab.write("script", script)).arg(program);
    let outcome = gdb.env("RUST_BACKTRACE", "1").succeeds();
    assert!(outcome.stderr.contains("capacity overflow"), "{outcome:?}");
    assert!(outcome.stdout.contains("terminated with signal SIGSEGV"), "{outcome:?}");
}

/// Or the lines of different ranks would mix.
#[test]
fn each_line_is_one_write() {
    let (lab, program) = setup();
    let strace = lab.command("strace").args([
        "-qq",
        "-s",
        "4096",
        "-e",
        "write",
        "-e",
        "signal=none",
        "-o",
        "calls",
        "-E",
    ]);
    let outcome =
        strace.arg(format!("LD_PRELOAD={}", library().display())).arg(program).arg("without_malloc").fails();
    let calls = std::fs::read_to_string(lab.path("calls")).unwrap();
    let writes: Vec<_> = calls.lines().filter(|call| call.starts_with("write(2, ")).collect();
    assert!(writes.len() > 2 && writes.len() == outcome.stderr.lines().count(), "{calls}");
    assert!(
        writes.iter().all(|write| write.starts_with("write(2, \"fabtrace: ") && write.contains("\\n\", ")),
        "{calls}"
    );
}

#[test]
fn many_threads_that_fault_at_once_leave_one_record() {
    assert_recorded(&["on_many_threads"; 10]);
}

#[test]
fn it_copes_with_exhausted_limits() {
    assert_recorded(&[
        "without_descriptors",
        "without_descriptors_for_good",
        "without_address_space",
        "with_many_mappings",
    ]);
}

#[test]
fn it_copes_with_a_useless_stderr() {
    assert_recorded(&["without_stderr", "with_stderr_unread", "with_stderr_full"]);
}

#[test]
fn it_copes_with_a_damaged_or_changed_process() {
    assert_recorded(&[
        "with_a_wrecked_stack",
        "with_a_wrecked_environment",
        "in_another_directory",
        "after_exec",
        "inside_a_hook",
    ]);
}

#[test]
fn two_hundred_crashes_leave_two_hundred_records() {
    let (lab, program) = setup();
    for scenario in ["in_200_forks", "in_200_forks_amid_hooks"] {
        lab.command(&program).arg(scenario).env("FABTRACE_JOB", "one").preloaded().succeeds();
        assert_eq!((lab.record_files().len(), lab.records().len()), (1, 200), "{scenario}");
        lab.forget_records();
    }
}

#[test]
fn the_file_size_limit_does_not_change_the_signal() {
    let (lab, program) = setup();
    let outcome = lab.command(program).arg("at_the_file_size_limit").preloaded().run();
    assert_eq!(outcome.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn without_a_writable_folder_the_lines_give_the_verdict() {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/faults.c", &[]);
    for prepare in [
        "mount -t tmpfs -o ro tmpfs /dev/shm",
        "mount -t tmpfs -o size=4k tmpfs /dev/shm && echo >/dev/shm/full",
    ] {
        let script = format!("{prepare} && FABTRACE_DIR=/dev/shm/records LD_PRELOAD=$0 $1 xop");
        let outcome = lab.isolated("sh").args(["-c", &script]).arg(library()).arg(&program).run();
        assert_eq!(outcome.status.code(), Some(128 + libc::SIGILL), "{outcome:?}");
        assert!(outcome.stderr.contains("no record was written"), "{}", outcome.stderr);
        assert_eq!(lab.triage_text(&outcome.stderr)["verdict"]["facts"]["missing_isa"][0], "xop");
    }
}
