//! Jobs whose ranks are stopped or killed.

use std::fs;

use fabtrace_tests::{Lab, Stack};
use serde_json::{Value, json};

use crate::triage;
use crate::whole_job::{differences, multiplied};

const STOPPED: &str = "tests/programs/command/stopped.c";
const TIME_LIMIT: &str =
    "slurmstepd: error: *** JOB 12 ON node01 CANCELLED AT 2024-05-01T10:00:00 DUE TO TIME LIMIT ***\n";

#[test]
fn what_mpi_init_sets_does_not_set_a_killed_rank_apart() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::OpenMpi4, STOPPED, &[]);
    lab.fabtrace_run(&[], Stack::OpenMpi4, 3).arg(program).arg("killed").fails();
    let report = lab.triage();
    assert_eq!(report["verdict"]["cause"], "unknown");
    assert_eq!(report["job"]["unrecorded_ranks"], Value::Null);
    assert_eq!(differences(&report), [""; 0]);
}

#[test]
fn ranks_that_hydra_kills_still_tell_their_cpu_and_an_emulator_is_no_culprit() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/command/mixed_cluster.c", &[]);
    let emulated = [":", "-n", "1", "qemu-x86_64", "-cpu", "SandyBridge"];
    let outcome = lab
        .fabtrace_run(&[], Stack::Mpich4, 1)
        .env("FABTRACE_DEADLINE", "120")
        .arg(&program)
        .args(emulated)
        .arg(&program)
        .fails();
    assert_eq!(differences(&lab.triage())[0], "Only rank 1 fails, and only that rank lacks AVX2.");
    assert_eq!(lab.records().iter().filter(|record| record["ending"]["kind"] == "crashed").count(), 1);
    assert_eq!(lab.triage_text(&outcome.stderr)["verdict"]["cause"], "isa-mismatch");
}

#[test]
fn a_time_limit_counts_though_the_ranks_handle_it() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, STOPPED, &[]);
    lab.fabtrace_run(&[], Stack::Mpich4, 2).arg(program).arg("handled").succeeds();
    assert_eq!(lab.triage()["verdict"]["cause"], "no-failure");
    let records = fs::read(&lab.record_files()[0]).unwrap();
    lab.write("job/records", records);
    lab.write("job/log", TIME_LIMIT);
    assert_eq!(
        triage(&lab, &["--format", "json", "job"]).succeeds().json()["verdict"]["cause"],
        "time-limit"
    );
}

#[test]
fn ranks_in_one_collective_are_no_sure_deadlock() {
    let verdict = &Lab::new().triage_text(&multiplied(4, |_, _| false))["verdict"];
    assert_eq!([&verdict["cause"], &verdict["confidence"]], ["deadlock", "medium"]);
    assert_eq!(verdict["culprit"], Value::Null);
    let quote = verdict["evidence"][0]["text"].as_str().unwrap();
    assert!(quote.starts_with("ranks 0-3 wait in MPI_Barrier"), "{quote}");
}

#[test]
fn a_launcher_that_crashes_as_it_clears_up_hides_no_hang() {
    let lab = Lab::new();
    let mut launcher: Value = serde_json::from_str(&multiplied(1, |_, _| true)).unwrap();
    launcher["process"] = json!({"job": launcher["process"]["job"], "pid": 7});
    launcher["fault"] = json!({"signal": "SIGSEGV"});
    launcher["stack"] = json!([{"module": "libpmix.so.2", "function": "PMIx_server_finalize"}]);
    launcher["ended_ns"] = (1_u64 << 62).into();
    let version = launcher.as_object_mut().unwrap().remove("fabtrace_record").unwrap();
    let launcher = format!("{{\"fabtrace_record\":{version},{}\n", &launcher.to_string()[1..]);
    lab.write("job/records", multiplied(4, |_, _| false) + &launcher);
    lab.write("job/log", TIME_LIMIT);
    assert_eq!(triage(&lab, &["--format", "json", "job"]).succeeds().json()["verdict"]["cause"], "deadlock");
}
