//! Cores of real MPI jobs.

use std::fs;
use std::path::{Path, PathBuf};

use fabtrace_tests::{Job, Lab, Stack};
use serde_json::{Value, json};

use crate::{DIES, DUMPING, answer, core_of, dumping, report_on, triage, warnings};

fn job(lab: &Lab, stack: Stack, ranks: u32, program: &Path) -> Job {
    lab.mpirun(stack, ranks).args([DUMPING[0], DUMPING[1]]).arg(program)
}

fn ucx_trap(lab: &Lab, source: &str, flags: &[&str]) -> (PathBuf, PathBuf) {
    let program = lab.compile_mpi(Stack::Mpich4, source, flags);
    (core_of(lab, job(lab, Stack::Mpich4, 1, &program).env("UCX_PROTO_ENABLE", "y"), "core"), program)
}

fn evidence(report: &Value) -> String {
    report["verdict"]["evidence"].to_string()
}

#[test]
#[ignore = "needs the kernel's cores"]
fn ucxs_trap_from_under_ucxs_and_gfortrans_handlers() {
    for (source, flags) in [
        ("samples/fp-trap-in-library.c", &[][..]),
        ("samples/fp-trap-in-library.f90", &["-ffpe-trap=invalid,zero,overflow"]),
    ] {
        let lab = Lab::new();
        let (core, program) = ucx_trap(&lab, source, flags);
        let report = report_on(&lab, &core);
        let verdict = &report["verdict"];
        assert_eq!(
            [&verdict["cause"], &verdict["culprit"], &verdict["facts"]["fp_exception"]],
            ["fp-trap-in-library", "libucp.so.0", "invalid"]
        );
        assert!(
            evidence(&report).contains("0.0 / 0.0") && evidence(&report).contains("under a signal handler")
        );

        lab.mpirun(Stack::Mpich4, 1).arg(program).env("UCX_PROTO_ENABLE", "y").preloaded().fails();
        assert_eq!(answer(&report), answer(&lab.triage()), "{source}");
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn every_threads_return_addresses_are_those_of_elfutils() {
    let lab = Lab::new();
    let (core, program) = ucx_trap(&lab, "samples/fp-trap-in-library.c", &[]);
    let peer = lab.command("eu-stack").args(["-q", "--core"]).arg(&core).arg("-e").arg(program).succeeds();
    let addresses = |thread: &str| -> Vec<u64> {
        let words = thread.split_whitespace().filter_map(|word| word.strip_prefix("0x"));
        words.map(|digits| u64::from_str_radix(digits, 16).unwrap()).collect()
    };
    let expected: Vec<_> = peer.stdout.split("TID").skip(1).map(addresses).collect();

    let report = report_on(&lab, &core);
    let others = report["other_threads"].as_array().unwrap().iter().map(|thread| &thread["frames"]);
    let ours = [&report["stack"]].into_iter().chain(others).map(|stack| {
        let real = stack.as_array().unwrap().iter().filter(|frame| frame["found_by"] != "inlined");
        real.flat_map(|frame| addresses(frame["address"].as_str().unwrap())).collect::<Vec<_>>()
    });
    assert!(expected.len() > 1 && expected[0].len() > 15, "{}", peer.stdout);
    assert_eq!(ours.collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs the kernel's cores, and the lab's MPIs"]
fn a_core_names_its_rank_under_every_mpi() {
    for stack in [Stack::OpenMpi4, Stack::Mpich4, Stack::OpenMpi5, Stack::Mpich5, Stack::Intel] {
        let lab = Lab::new();
        let program = lab.compile_mpi(stack, "samples/memory-fault.c", &[]);
        let verdict = &report_on(&lab, &core_of(&lab, job(&lab, stack, 2, &program), "core"))["verdict"];
        assert_eq!(
            [&verdict["cause"], &verdict["ranks"], &verdict["facts"]["function"]],
            [&json!("memory-fault"), &json!([1]), &json!("fill")],
            "{stack:?}"
        );
        assert!(verdict["evidence"].to_string().contains("cannot write 0x10"), "{stack:?}: {verdict}");
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_record_a_core_and_a_log_make_one_verdict() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::OpenMpi4, "samples/integer-divide.c", &[]);
    let outcome = job(&lab, Stack::OpenMpi4, 2, &program).preloaded().env("SECRET_WORD", "swordfish").fails();
    fs::write(lab.path("job.log"), outcome.stderr).unwrap();
    fs::remove_dir_all(lab.path("tmp")).unwrap();

    let all = triage(&lab).arg(".").succeeds();
    let report = all.json();
    assert_eq!(answer(&report), answer(&lab.triage()));
    assert_eq!(
        [&report["verdict"]["cause"], &report["other_findings"]],
        [&json!("integer-divide"), &json!([])]
    );
    assert!(report["other_threads"].is_array(), "the core was not used: {report}");
    assert!(!all.stdout.contains("swordfish"));
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_core_left_by_another_job_is_pointed_out() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &[]);
    for (name, job) in [("a", "monday"), ("b", "monday"), ("c", "friday")] {
        let core = core_of(&lab, dumping(&lab).arg(&program).arg("write").env("FABTRACE_JOB", job), "core");
        fs::rename(core, lab.path(name)).unwrap();
    }
    assert_eq!(warnings(&triage(&lab).args(["a", "b"]).succeeds().json()), "");
    assert!(
        warnings(&triage(&lab).args(["a", "c"]).succeeds().json())
            .contains("c is from job friday, not monday")
    );
}
