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
#[ignore = "needs the lab's MPIs"]
fn each_symbol_version_reaches_its_own_function() {
    let newest = Stack::Mpich5.prefix().join("lib/libfabric.so.1");
    let run_path = format!("-Wl,-rpath,{}", newest.parent().unwrap().display());
    for version in [0, 1, 2, 3, 7, 8, 9].map(|minor| format!("FABRIC_1.{minor}")) {
        let lab = Lab::new();
        let flags = [&format!("-DBOUND=\"{version}\""), newest.to_str().unwrap(), &run_path];
        let program = lab.compile("tests/programs/tracing/fabric.c", &flags);
        // The loader says which definition each lookup found. The first in libfabric is our hook's.
        let job =
            lab.isolated("env").arg("LD_DEBUG=bindings").arg(program).arg("too-new").preloaded().fails();
        let bound =
            job.stderr.lines().find(|line| line.contains("libfabric.so.1 [0]: normal symbol `fi_getinfo' ["));
        assert!(bound.unwrap().ends_with(&format!("[{version}]")), "{bound:?}");
        assert_eq!(first(&trace(&lab, RECORDS), "fi_getinfo")["arguments"]["symbol_version"], version);
        assert_says(&lab.triage()["verdict"]["summary"], "built for libfabric 9.0, and runs with 2.");
    }
}

#[test]
fn a_library_without_symbol_versions_is_traced_too() {
    let lab = Lab::new();
    let stand_in = lab.compile("tests/programs/tracing/query-enomem.c", &["-shared", "-fPIC"]);
    let program = lab.compile("tests/programs/tracing/query.c", &[stand_in.to_str().unwrap()]);
    assert_eq!(verdict(&lab, &lab.command(program).preloaded().fails(), "compiler-bug")["culprit"], "gcc");
}

#[test]
fn dlopen_still_searches_for_its_caller_and_keeps_its_message() {
    let lab = Lab::new();
    std::fs::create_dir(lab.path("private")).unwrap();
    let plug_in = lab.compile("tests/programs/tracing/gpu-runtime.c", &["-shared", "-fPIC"]);
    std::fs::rename(plug_in, lab.path("private/libfound.so")).unwrap();
    std::fs::write(lab.path("libdamaged-fi.so"), "").unwrap();
    let program = lab.compile("tests/programs/tracing/open.c", &["-Wl,-rpath,$ORIGIN/private", "-lfabric"]);
    let job = || {
        lab.isolated(&program).args([
            "libfound.so",
            "$ORIGIN/private/libfound.so",
            "./libdamaged-fi.so",
            "libabsent-fi.so",
        ])
    };
    let plain = job().succeeds().stdout;
    assert!(plain.starts_with("opened\nopened\n./libdamaged-fi.so: "), "{plain}");
    assert_eq!(job().env("FABTRACE_TRACE", "1").preloaded().succeeds().stdout, plain);
    let calls = trace(&lab, RECORDS);
    let loads: Vec<_> = calls
        .iter()
        .filter(|call| call["caller"]["module"] == "open")
        .filter_map(|call| call["arguments"]["file"].as_str())
        .collect();
    assert_eq!(loads, ["./libdamaged-fi.so", "libabsent-fi.so"]);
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
    assert_eq!(first(&calls, "fi_getinfo")["arguments"]["flags"], "FI_SOURCE");
    assert_eq!(first(&calls, "fi_mr_reg")["arguments"]["access"], "FI_RECV|FI_SEND");
    assert!(calls.iter().any(|call| call["call"] == "fi_cq_readerr" && call["errno"] == "FI_ETRUNC"));
    assert!(lab.fabtrace().arg("trace").succeeds().stdout.contains("type=FI_EP_RDM) = 0"));
}

#[test]
fn a_peek_in_vain_is_no_failure_and_a_refused_address_is_one() {
    let lab = Lab::new();
    let job = lab.isolated(program(&lab, &[])).arg("peeks").env("FABTRACE_TRANSPORT", "shim").preloaded();
    assert_eq!(job.fails().stdout, "peeked\n");
    let calls = trace(&lab, RECORDS);
    let failed: Vec<_> =
        calls.iter().filter(|call| call["failed"] == true).map(|call| &call["call"]).collect();
    assert_eq!(failed, ["fi_av_insert"]);
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn the_second_way_to_open_a_fabric_is_traced_and_starts_no_provider_under_the_shim() {
    let lab = Lab::new();
    let newest = Stack::Mpich5.prefix().join("lib/libfabric.so.1");
    let run_path = format!("-Wl,-rpath,{}", newest.parent().unwrap().display());
    let program = lab
        .compile("tests/programs/tracing/fabric.c", &["-DSECOND_FORM", newest.to_str().unwrap(), &run_path]);
    lab.isolated(&program).arg("truncates").preloaded().fails();
    let calls = trace(&lab, RECORDS);
    assert_eq!(first(&calls, "fi_fabric2")["arguments"]["provider"], "tcp;ofi_rxm");
    assert_eq!(first(&calls, "fi_enable")["result"], 0);

    let trap = lab.compile("tests/programs/transport/trap_provider.c", &["-shared", "-fPIC"]);
    std::fs::rename(trap, lab.path("libtrap-fi.so")).unwrap();
    let job = lab.isolated(&program).arg("peeks").env("FI_PROVIDER_PATH", lab.path("")).preloaded();
    assert_eq!(job.env("FABTRACE_TRANSPORT", "shim").fails().stdout, "peeked\n");
}

#[test]
fn versions_newer_than_the_labs_are_traced_on_a_stand_in() {
    let lab = Lab::new();
    std::fs::write(lab.path("map"), "FABRIC_1.10 { fi_getinfo; }; IBVERBS_1.15 { ibv_reg_mr_ex; };").unwrap();
    let source = "tests/programs/tracing/newest.c";
    let stand_in = lab.compile(source, &["-DLIBRARY", "-shared", "-fPIC", "-Wl,--version-script=map"]);
    std::fs::rename(stand_in, lab.path("libfabric.so.1")).unwrap();
    lab.command(lab.compile(source, &[lab.path("libfabric.so.1").to_str().unwrap()])).preloaded().fails();
    let calls = trace(&lab, RECORDS);
    assert_eq!(first(&calls, "fi_getinfo")["arguments"]["symbol_version"], "FABRIC_1.10");
    assert_eq!(first(&calls, "fi_getinfo")["details"]["unmet"], "caps=FI_HMEM");
    let region = serde_json::json!({"address": "0x5000", "length": 4096, "access": "IBV_ACCESS_LOCAL_WRITE"});
    assert_eq!(first(&calls, "ibv_reg_mr")["arguments"], region);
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

#[test]
fn hooks_disturb_neither_signal_handlers_nor_the_loaders_message() {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/tracing/undisturbed.c", &["-lfabric"]);
    assert_eq!(lab.isolated(&program).preloaded().succeeds().stdout, "libabsent.so\n0 failures\n");

    lab.isolated(&program).arg("probes").preloaded().fails();
    assert_eq!(lab.triage()["verdict"]["confidence"], "low");
}
