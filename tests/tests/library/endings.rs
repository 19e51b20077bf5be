//! A process dies when it would have without the library, and only then.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use fabtrace_tests::Lab;

use crate::{only_record, verdict_of};

fn setup() -> (Lab, PathBuf) {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/endings.c", &["-pthread", "-w"]);
    (lab, program)
}

fn assert_dies(scenario: &str, signal: i32, name: &str) {
    let (lab, program) = setup();
    // A rank of a larger job lingers after its record.
    let job = lab.command(program).arg(scenario).env("PMI_RANK", "0").env("PMI_SIZE", "2");
    let outcome = job.preloaded().run();
    assert_eq!((outcome.stdout.as_str(), outcome.status.signal()), ("", Some(signal)), "{}", outcome.stderr);
    assert_eq!(only_record(&lab)["fault"]["signal"], name);
}

#[test]
fn a_thread_that_is_being_cancelled_records_its_fault() {
    assert_dies("cancelled_thread", libc::SIGSEGV, "SIGSEGV");
}

#[test]
fn a_signal_that_is_unblocked_only_during_a_wait_kills() {
    assert_dies("unblocked_only_while_waiting", libc::SIGABRT, "SIGABRT");
}

#[test]
fn a_fault_kills_though_its_page_has_appeared_since() {
    assert_dies("page_appears_too_late", libc::SIGSEGV, "SIGSEGV");
}

#[test]
fn a_containers_first_process_survives_a_raise_but_not_an_abort() {
    let (lab, program) = setup();
    let run = |scenario| {
        let job = lab.command("unshare").args(["--map-root-user", "--pid", "--fork"]);
        job.arg(&program).arg(scenario).preloaded()
    };
    let outcome = run("raises").succeeds();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("survived\n", ""));
    assert!(run("aborts").fails().stderr.contains("endings died of SIGABRT"));
}

#[test]
fn the_code_is_not_blamed_for_a_timer_damaged_memory_or_a_lost_file() {
    let (lab, program) = setup();
    for (scenario, words) in [
        ("watchdog", "timers sent SIGABRT"),
        ("damaged_memory", "the hardware could not correct"),
        ("overwritten_library", "libwork.so could not be read"),
    ] {
        let verdict = verdict_of(&lab, &lab.command(&program).arg(scenario).preloaded().fails());
        assert!(verdict["cause"] == "unknown" && verdict["summary"].to_string().contains(words), "{verdict}");
        lab.forget_records();
    }
}
