//! What a record holds, and how a damaged one is read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use fabtrace_tests::{Lab, library, needs_lab, project};
use serde_json::{Value, json};

use crate::{assert_includes, only_record};

fn crash(lab: &Lab) {
    let program = lab.compile("tests/programs/faults.c", &[]);
    let variables =
        [("UCX_TLS", "self"), ("DATABASE_PASSWORD", "hunter2"), ("OMPI_MCA_api_token", "hunter2")];
    lab.command(program).arg("xop").envs(variables).preloaded().fails();
}

#[test]
fn a_record_is_whole_and_private() {
    let lab = Lab::new();
    crash(&lab);
    let record = only_record(&lab);
    assert_includes(
        &record,
        &json!({"fabtrace_record": 1, "ending": {"kind": "crashed"}, "environment": {"UCX_TLS": "self"}}),
        "",
    );
    assert!(!record.to_string().contains("hunter2"));
    assert_eq!(record["registers"]["rip"], record["stack"][0]["address"]);
    assert!(
        record["limits"]["stack"].is_object()
            && record["cpu"]["flags"].as_array().unwrap().contains(&json!("pni"))
    );

    let notes = lab.command("readelf").arg("-n").arg(lab.path("faults")).succeeds().stdout;
    let module =
        record["modules"].as_array().unwrap().iter().find(|module| module["name"] == "faults").unwrap();
    assert!(notes.contains(&format!("Build ID: {}\n", module["build_id"].as_str().unwrap())));

    for path in [&lab.path("fabtrace-records"), &lab.record_files()[0]] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn the_manual_names_every_field() {
    fn check(value: &Value, manual: &str) {
        for item in value.as_array().into_iter().flatten() {
            check(item, manual);
        }
        for (name, value) in value.as_object().into_iter().flatten() {
            assert!(manual.contains(&format!("`{name}`")), "{name} is not documented");
            if !["environment", "registers", "arguments"].contains(&name.as_str()) {
                check(value, manual);
            }
        }
    }
    let lab = Lab::new();
    let program = lab.compile("tests/programs/faults.c", &[]);
    for scenario in ["xop", "sse_zero", "cut_file", "assertion", "sent"] {
        lab.command(&program).arg(scenario).preloaded().fails();
    }
    check(&Value::Array(lab.records()), &fs::read_to_string(project("docs/records.md")).unwrap());
}

#[test]
fn a_cut_or_damaged_record_gives_its_verdict_and_a_warning() {
    let lab = Lab::new();
    crash(&lab);
    let path = &lab.record_files()[0];
    let whole = fs::read_to_string(path).unwrap();
    let cut = whole[..whole.find("\"modules\"").unwrap() + 40].to_owned();
    for text in [
        cut,
        whole.replacen("\"pid\":", "\"pid\0\0\0", 1),
        whole.replacen("\"start\":\"0x", "\"start\":\"zz", 1),
    ] {
        fs::write(path, text).unwrap();
        let report = lab.triage();
        assert_eq!(report["verdict"]["facts"]["missing_isa"], json!(["xop"]));
        assert!(report["warnings"].to_string().contains("the record is"), "{report:#}");
    }
}

#[test]
fn a_newer_format_or_a_missing_path_is_a_clear_error() {
    let lab = Lab::new();
    fs::write(lab.path("new.jsonl"), "{\"fabtrace_record\":2}\n").unwrap();
    for (path, words) in [("new.jsonl", "use a newer fabtrace"), ("absent", "No such file")] {
        let outcome = lab.fabtrace().args(["triage", path]).run();
        assert_eq!(outcome.status.code(), Some(2));
        assert!(outcome.stderr.contains(path) && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn core_dumps_stay() {
    needs_lab("the kernel's cores");
    let lab = Lab::new();
    let program = lab.compile("tests/programs/faults.c", &[]);
    for scenario in ["null_write", "assertion"] {
        let dumps = |preload: &std::path::Path| {
            let script = "ulimit -c unlimited; LD_PRELOAD=$0 exec $1 $2";
            lab.command("sh")
                .args(["-c", script])
                .arg(preload)
                .arg(&program)
                .arg(scenario)
                .run()
                .status
                .core_dumped()
        };
        assert!(dumps("".as_ref()), "this machine allows no core dumps");
        assert!(dumps(&library()), "{scenario}");
    }
}
