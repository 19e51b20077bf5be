use std::fs;
use std::sync::LazyLock;

use fabtrace_tests::{Lab, Stack, project};
use serde_json::{Value, json};

/// A real job of four ranks, two of them on an emulated CPU without AVX2.
struct Mixed {
    report: Value,
    crashed: Value,
    stopped: Value,
}

static MIXED: LazyLock<Mixed> = LazyLock::new(|| {
    let lab = Lab::new();
    // The program outlives this test, since the reports of others name its frames.
    let program = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("mixed_cluster");
    fs::copy(lab.compile_mpi(Stack::OpenMpi4, "tests/programs/command/mixed_cluster.c", &[]), &program)
        .unwrap();
    lab.fabtrace_run(&[], Stack::OpenMpi4, 4)
        .arg(project("tests/programs/command/mixed-rank"))
        .arg(program)
        .fails();
    let ended =
        |kind: &str| lab.records().into_iter().find(|record| record["ending"]["kind"] == kind).unwrap();
    Mixed { report: lab.triage(), crashed: ended("crashed"), stopped: ended("stopped") }
});

/// The records of a job of `size` ranks, 16 to a host. `fails` chooses each one's fate, and may ask for
/// changes to its record, each under its JSON pointer. The highest rank ends first.
pub fn multiplied(size: u64, fails: impl Fn(u64, &mut Value) -> bool) -> String {
    let record = |rank: u64| {
        let mut changes = json!({});
        let mut record = if fails(rank, &mut changes) { &MIXED.crashed } else { &MIXED.stopped }.clone();
        for (pointer, value) in changes.as_object().unwrap() {
            let (parent, name) = pointer.rsplit_once('/').unwrap();
            record.pointer_mut(parent).unwrap()[name] = value.clone();
        }
        let identity =
            json!({"rank": rank, "size": size, "pid": 1000 + rank, "host": format!("node{:03}", rank / 16)});
        record["process"].as_object_mut().unwrap().extend(identity.as_object().unwrap().clone());
        record["environment"]["OMPI_COMM_WORLD_RANK"] = rank.to_string().into();
        record["ended_ns"] = (record["ended_ns"].as_u64().unwrap() + size - rank).into();
        // The marker comes first, as the library writes it.
        let version = record.as_object_mut().unwrap().remove("fabtrace_record").unwrap();
        format!("{{\"fabtrace_record\":{version},{}\n", &record.to_string()[1..])
    };
    (0..size).map(record).collect()
}

pub fn differences(report: &Value) -> Vec<&str> {
    let all = report["job"]["differences"].as_array().into_iter().flatten();
    all.map(|difference| difference["text"].as_str().unwrap()).collect()
}

#[test]
fn a_mixed_cluster_is_told_by_its_cpus() {
    let report = &MIXED.report;
    assert_eq!(report["verdict"]["cause"], "isa-mismatch");
    assert_eq!(differences(report)[0], "Only the ranks on node[07-08] fail, and only those lack AVX2.");
    assert_eq!(report["job"]["differences"][1]["kind"], "cpu-model");
    let group = &report["job"]["groups"][0];
    assert_eq!([&group["role"], &group["ranks"], &group["hosts"]], ["failed", "2-3", "node[07-08]"]);
    assert_eq!(report["job"]["groups"][1]["role"], "aftermath");
}

#[test]
fn a_large_job_is_grouped_and_its_first_failure_found() {
    let report =
        Lab::new().triage_text(&multiplied(2048, |rank, _| rank < 512 || (1536..1552).contains(&rank)));
    let job = &report["job"];
    assert_eq!(report["verdict"]["ranks"].as_array().unwrap().len(), 528);
    let groups: Vec<_> =
        job["groups"].as_array().unwrap().iter().map(|group| [&group["ranks"], &group["hosts"]]).collect();
    assert_eq!(
        groups,
        [["0-511,1536-1551", "node[000-031,096]"], ["512-1535,1552-2047", "node[032-095,097-127]"]]
    );
    assert_eq!(job["first_failure"]["rank"], 1551);
    assert_eq!(job["unrecorded_ranks"], Value::Null);
}

/// The differences of a job on equal CPUs whose ranks 2 and 3 fail, with the value at `pointer` set for each.
fn with(pointer: &str, value: impl Fn(u64) -> Value) -> Vec<String> {
    let records = multiplied(6, |rank, changes| {
        changes["/cpu"] = MIXED.crashed["cpu"].clone();
        changes["/environment"] = json!({});
        changes["/limits"] = json!({});
        changes[pointer] = value(rank);
        (2..4).contains(&rank)
    });
    differences(&Lab::new().triage_text(&records)).into_iter().map(str::to_owned).collect()
}

#[test]
fn a_build_a_limit_or_a_variable_can_set_ranks_apart() {
    let either = |failing: Value, others: Value| {
        move |rank| if (2..4).contains(&rank) { failing.clone() } else { others.clone() }
    };
    assert_eq!(
        with("/environment/UCX_TLS", either(json!("rc"), json!("tcp"))),
        ["Only ranks 2-3 fail, and only those have UCX_TLS set to rc (the others: set to tcp)."]
    );
    assert_eq!(
        with("/limits/memlock", either(json!({"soft": 65536}), json!({}))),
        ["Only ranks 2-3 fail, and only those have the memlock limit at 64 KiB (the others: unlimited)."]
    );
    let built = |id| json!([{"name": "libmpi.so.40", "path": "/opt/libmpi.so.40", "build_id": id}]);
    assert_eq!(
        with("/modules", either(built("aa11"), built("bb22"))),
        ["Only ranks 2-3 fail, and only those load libmpi.so.40 with build id aa11 (the others: bb22)."]
    );
}

#[test]
fn what_some_healthy_rank_shares_sets_nobody_apart() {
    assert_eq!(with("/environment/UCX_TLS", |rank| json!(if rank < 4 { "rc" } else { "tcp" })), [""; 0]);
    assert_eq!(with("/environment/CUDA_VISIBLE_DEVICES", |rank| json!((rank / 2).to_string())), [""; 0]);
}

#[test]
fn ranks_without_a_record_are_named_and_limit_the_claim() {
    let records = multiplied(48, |rank, _| rank < 16);
    let report = Lab::new().triage_text(&records.split_inclusive('\n').take(40).collect::<String>());
    assert_eq!(report["job"]["unrecorded_ranks"], "40-47");
    assert!(differences(&report)[0].starts_with("Of those recorded, only the ranks on node000 fail"));
}
