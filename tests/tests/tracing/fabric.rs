//! Plain libfabric programs, and the recorder itself.

use std::path::PathBuf;

use fabtrace_tests::{Lab, Stack, built, library};

use crate::{assert_says, first, trace, verdict};

const RECORDS: &str = "fabtrace-records";

fn program(lab: &Lab, flags: &[&str]) -> PathBuf {
    lab.compile("tests/programs/tracing/fabric.c", &[flags, &["-lfabric"]].concat())
}

#[test]
fn the_hint_that_no_provider_meets_is_named() {
    let lab = Lab::new();
    let job = lab.isolated(program(&lab, &[])).arg("unmet").preloaded().fails();
    let verdict = verdict(&lab, &job, "provider-unavailable");
    assert_says(&verdict["summary"], "meets caps=FI_MULTICAST;");
    assert_eq!(
        (&verdict["facts"]["errno"], &verdict["facts"]["function"]),
        (&"ENODATA".into(), &"main".into())
    );
}

#[test]
fn a_failure_that_was_made_good_is_no_evidence() {
    let lab = Lab::new();
    let program = program(&lab, &[]);
    let healthy = lab
        .isolated("sh")
        .args(["-c", r#""$0" recovers && ls /dev/shm"#])
        .arg(&program)
        .preloaded()
        .succeeds();
    assert_eq!((healthy.stdout + &healthy.stderr, lab.path(RECORDS).exists()), (String::new(), false));
    assert_eq!(lab.isolated(&program).args(["recovers", "4"]).preloaded().fails().stderr, "");
    assert_eq!(lab.triage()["verdict"]["cause"], "application-abort");
}

#[test]
fn each_symbol_version_reaches_its_own_function() {
    let newest = Stack::Mpich5.prefix().join("lib");
    for version in [0, 1, 2, 3, 7, 8, 9].map(|minor| format!("FABRIC_1.{minor}")) {
        let lab = Lab::new();
        let flags = [
            format!("-DBOUND=\"{version}\""),
            format!("-L{}", newest.display()),
            format!("-Wl,-rpath,{}", newest.display()),
        ];
        // The loader says which definition each lookup found.
        let job = lab
            .isolated("env")
            .args(["LD_DEBUG=bindings", "FI_PROVIDER=tcp"])
            .arg(program(&lab, &flags.each_ref().map(String::as_str)))
            .arg("too-new");
        let ours = |line: &&str| line.contains("libfabtrace.so [0] to") && line.contains("`fi_getinfo' [");
        let stderr = job.preloaded().fails().stderr;
        let bound = stderr.lines().find(ours).unwrap_or_else(|| {
            stderr
                .lines()
                .find(|line| line.contains("libfabric.so.1 [0]: normal symbol `fi_getinfo' ["))
                .unwrap()
        });
        assert!(bound.ends_with(&format!("[{version}]")), "{bound}");
        assert_eq!(first(&trace(&lab, RECORDS), "fi_getinfo")["arguments"]["symbol_version"], version);
        assert_says(&lab.triage()["verdict"]["summary"], "built for libfabric 9.0, and runs with 2.");
    }
}

#[test]
fn inline_calls_and_error_completions_are_listed() {
    let lab = Lab::new();
    lab.isolated(program(&lab, &[])).arg("truncates").preloaded().fails();
    let calls = trace(&lab, RECORDS);
    for name in
        ["fi_fabric", "fi_domain", "fi_cq_open", "fi_av_open", "fi_endpoint", "fi_enable", "fi_mr_reg"]
    {
        assert_eq!(first(&calls, name)["result"], 0);
    }
    assert_eq!(first(&calls, "fi_getinfo")["details"]["providers"], "tcp;ofi_rxm");
    assert_eq!(first(&calls, "fi_mr_reg")["arguments"]["access"], "FI_RECV|FI_SEND");
    assert!(calls.iter().any(|call| call["call"] == "fi_cq_readerr" && call["errno"] == "FI_ETRUNC"));
    assert!(lab.fabtrace().arg("trace").succeeds().stdout.contains("type=FI_EP_RDM) = 0"));
}

#[test]
fn the_recorder_survives_sigkill() {
    let lab = Lab::new();
    let script = r#"LD_PRELOAD=$1 "$0" killed; "$2" trace >&2 && ls /dev/shm"#;
    let job = lab
        .isolated("sh")
        .args(["-c", script])
        .args([program(&lab, &[]), library(), built("fabtrace")])
        .succeeds();
    assert!(job.stderr.contains("= -61 ENODATA") && job.stdout.is_empty(), "{job:?}");
    assert_eq!(lab.triage()["verdict"]["cause"], "unknown");
}

#[test]
fn a_flood_of_failures_is_counted_and_not_kept() {
    let lab = Lab::new();
    lab.isolated(program(&lab, &[])).args(["flood", "5000"]).preloaded().fails();
    let record = &lab.records()[0];
    let calls = record["calls"].as_array().unwrap();
    assert!(calls.len() <= 120);
    let kept = calls.iter().filter(|call| call["call"] == "fi_getinfo").count() as u64;
    assert_eq!(kept + record["calls_dropped"].as_u64().unwrap(), 5000);
    assert!(lab.fabtrace().arg("trace").succeeds().stdout.contains("the recorder dropped"));
}

#[test]
fn a_provider_that_cannot_load_is_the_cause_only_if_it_was_chosen() {
    let lab = Lab::new();
    let source = "tests/programs/tracing/gpu-runtime.c";
    let needed = lab.compile(source, &["-shared", "-fPIC", "-Wl,-soname,libgone.so.1"]);
    std::fs::rename(needed, lab.path("gone")).unwrap();
    let provider = lab.compile(source, &["-shared", "-fPIC", "-Wl,--no-as-needed", "./gone"]);
    std::fs::rename(provider, lab.path("libfast-fi.so")).unwrap();
    let program = program(&lab, &[]);
    let run = |chosen| {
        lab.isolated(&program)
            .arg("unmet")
            .env("FI_PROVIDER_PATH", lab.path(""))
            .env("FI_PROVIDER", chosen)
            .preloaded()
            .fails()
    };
    assert_eq!(verdict(&lab, &run("fast"), "missing-library")["culprit"], "libgone.so.1");
    verdict(&lab, &run("tcp,ofi_rxm"), "provider-unavailable");
}
