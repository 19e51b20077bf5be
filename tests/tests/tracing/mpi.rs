//! Real MPI jobs under a bare `LD_PRELOAD`.

use fabtrace_tests::{Lab, Stack, test_under};

use crate::{assert_says, first, ranks, trace, verdict};

const RECORDS: &str = "fabtrace-records";
const OPEN_MPI_OFI: [&str; 6] = ["--mca", "pml", "cm", "--mca", "mtl", "ofi"];

test_under!(every_mpi_is_traced_from_start_to_end);
fn every_mpi_is_traced_from_start_to_end(stack: Stack) {
    let (name, variables) = match stack {
        Stack::OpenMpi4 => (
            "Open MPI v",
            vec![
                ("OMPI_MCA_pml", "cm"),
                ("OMPI_MCA_mtl", "ofi"),
                ("OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm"),
            ],
        ),
        Stack::Mpich4 => ("MPICH Version: 4", vec![]),
        Stack::OpenMpi5 => (
            "Open MPI v5",
            vec![("OMPI_MCA_pml", "cm"), ("OMPI_MCA_opal_common_ofi_provider_include", "tcp")],
        ),
        Stack::Mpich5 => ("MPICH Version: 5", vec![("MPIR_CVAR_CH4_NETMOD", "ofi")]),
        Stack::Intel => ("Intel(R) MPI", vec![("I_MPI_FABRICS", "ofi")]),
    };
    let lab = Lab::new();
    let job = lab.mpirun(stack, 2).arg(ranks(&lab, stack)).arg("works").envs(variables);
    assert!(!job.env("FABTRACE_TRACE", "1").preloaded().succeeds().stderr.contains("fabtrace"));
    let mut calls = trace(&lab, RECORDS);
    calls.retain(|call| call["rank"] == 1);
    assert_eq!(calls.iter().filter(|call| call["call"] == "MPI_Init").count(), 1);
    assert_says(&calls[0]["arguments"]["library"], name);
    assert_eq!(
        (&calls[0]["details"]["world_size"], &calls[0]["caller"]["function"]),
        (&2.into(), &"main".into())
    );
    assert_eq!(first(&calls, "MPI_Finalize")["result"], 0);
    if stack != Stack::Mpich4 {
        assert_eq!(first(&calls, "fi_domain")["result"], 0, "{stack:?}");
    }
    assert_eq!(lab.triage()["verdict"]["cause"], "no-failure");
}

#[test]
fn libfabric_is_found_under_mpi4py() {
    let lab = Lab::new();
    let job = lab.mpirun(Stack::OpenMpi4, 1).args(OPEN_MPI_OFI).args([
        "/usr/bin/python3",
        "-c",
        "from mpi4py import MPI",
    ]);
    job.env("OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm")
        .env("FABTRACE_TRACE", "1")
        .preloaded()
        .succeeds();
    let calls = trace(&lab, RECORDS);
    for name in ["MPI_Init_thread", "fi_endpoint", "MPI_Finalize"] {
        assert_eq!(first(&calls, name)["result"], 0);
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_provider_that_is_not_there_is_named_though_hydra_kills_at_once() {
    let lab = Lab::new();
    let job = lab.mpirun(Stack::Intel, 2).arg(ranks(&lab, Stack::Intel)).arg("works");
    let job = job.env("FI_PROVIDER", "mlx").env("I_MPI_FABRICS", "ofi").preloaded().fails();
    assert_eq!(verdict(&lab, &job, "provider-unavailable")["culprit"], "FI_PROVIDER");

    let job =
        lab.mpirun(Stack::OpenMpi5, 2).args(OPEN_MPI_OFI).arg(ranks(&lab, Stack::OpenMpi5)).arg("works");
    let job = job.env("OMPI_MCA_opal_common_ofi_provider_include", "psm2").preloaded().fails();
    assert_says(&verdict(&lab, &job, "provider-unavailable")["summary"], "provider_include=psm2");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn probes_are_not_blamed_for_another_failure() {
    let lab = Lab::new();
    let program = ranks(&lab, Stack::OpenMpi5);
    let job = lab.mpirun(Stack::OpenMpi5, 2).arg(&program).arg("aborts").preloaded().fails();
    assert_eq!(verdict(&lab, &job, "application-abort")["ranks"], serde_json::json!([0]));
    lab.mpirun(Stack::OpenMpi5, 1)
        .args(["--mca", "coll", "sync"])
        .arg(&program)
        .arg("works")
        .preloaded()
        .fails();
    assert!(trace(&lab, RECORDS).iter().any(|call| call["errno"] == "ENODATA"));
    assert_eq!(lab.triage()["verdict"]["cause"], "unknown");
}

test_under!(denied_cross_memory_attach_is_the_cause_where_it_kills, Mpich4, Mpich5);
fn denied_cross_memory_attach_is_the_cause_where_it_kills(stack: Stack) {
    let lab = Lab::new();
    let job = lab.mpirun(stack, 2).arg(ranks(&lab, stack)).arg("denied").preloaded().fails();
    let verdict = verdict(&lab, &job, "cma-denied");
    assert_eq!(verdict["facts"]["errno"], "EPERM");
    assert_says(&verdict["summary"], "seccomp");
}

#[test]
fn denied_cross_memory_attach_is_not_the_cause_where_it_is_survived() {
    let lab = Lab::new();
    let job = lab
        .mpirun(Stack::OpenMpi4, 2)
        .arg(ranks(&lab, Stack::OpenMpi4))
        .arg("denied,aborts")
        .preloaded()
        .fails();
    assert_eq!(first(&trace(&lab, RECORDS), "process_vm_readv")["errno"], "EPERM");
    assert_eq!(lab.triage_text(&job.stderr)["verdict"]["cause"], "application-abort");
    verdict(&lab, &job, "application-abort");
}

#[test]
#[ignore = "needs Debian 12's UCX, which loads no GPU runtime"]
fn a_buffer_on_a_stand_in_gpu_is_told_from_a_bad_one() {
    let lab = Lab::new();
    let runtime = lab.compile("tests/programs/tracing/gpu-runtime.c", &["-shared", "-fPIC"]);
    let program = ranks(&lab, Stack::Mpich4);
    for (name, cause) in [("libcudart.so.12", "gpu-buffer-unsupported"), ("libother.so", "memory-fault")] {
        std::fs::copy(&runtime, lab.path(name)).unwrap();
        // The first faults in the peer's cross-memory read, and the second in MPI's own copy.
        for way in ["gpu", "gpu,small"] {
            verdict(
                &lab,
                &lab.mpirun(Stack::Mpich4, 2).arg(&program).arg(way).arg(lab.path(name)).preloaded().fails(),
                cause,
            );
        }
    }
}

#[test]
fn an_abort_from_a_crash_handler_is_the_crash() {
    let lab = Lab::new();
    let job = lab
        .mpirun(Stack::Mpich4, 2)
        .arg(ranks(&lab, Stack::Mpich4))
        .arg("handler,crashes")
        .preloaded()
        .fails();
    assert!(verdict(&lab, &job, "memory-fault")["facts"]["call"].is_null());
}

test_under!(a_refused_argument_shows_in_the_record);
fn a_refused_argument_shows_in_the_record(stack: Stack) {
    let lab = Lab::new();
    let job = lab.mpirun(stack, 2).arg(ranks(&lab, stack)).arg("misuses").preloaded().fails();
    assert_eq!(lab.triage_text(&job.stderr)["verdict"]["cause"], "mpi-usage-error");
    assert_eq!(verdict(&lab, &job, "mpi-usage-error")["culprit"], "application");
}

#[test]
fn a_failed_check_of_bounds_shows_in_the_record() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/out_of_bounds.f90", &["-fcheck=bounds"]);
    lab.mpirun(Stack::Mpich4, 1).arg(program).preloaded().fails();
    assert_eq!(lab.triage()["verdict"]["cause"], "memory-fault");
}

#[test]
fn a_bare_sigkill_is_unknown() {
    let lab = Lab::new();
    lab.mpirun(Stack::Mpich4, 2).arg(ranks(&lab, Stack::Mpich4)).arg("killed").preloaded().fails();
    assert_eq!(lab.record_files().len(), 1);
    assert!(lab.records().iter().all(|record| record["ending"]["kind"] == "vanished"));
    assert_eq!(lab.triage()["verdict"]["cause"], "unknown");
}

#[test]
fn the_wrong_launcher_is_pointed_out_though_the_job_exits_0() {
    let lab = Lab::new();
    let job = lab
        .fabtrace_run(&[], Stack::Mpich4, 2)
        .envs(Stack::OpenMpi4.variables())
        // Each process starts its own daemon, and those race to make one folder under TMPDIR.
        .args(["sh", "-c", r#"TMPDIR=$(mktemp -d) exec "$0" "$@""#])
        .arg(ranks(&lab, Stack::OpenMpi4));
    let job = job.arg("works").succeeds();
    assert!(job.stderr.contains("launcher-mismatch"), "{}", job.stderr);
    verdict(&lab, &job, "launcher-mismatch");
}

#[test]
fn two_mpis_in_one_process_are_named() {
    let lab = Lab::new();
    let program = lab.compile_mpi(
        Stack::Mpich4,
        "tests/programs/tracing/ranks.c",
        &["-Wl,--no-as-needed", "-l:libmpi.so.40"],
    );
    let job = lab.mpirun(Stack::OpenMpi4, 1).arg(program).arg("works").preloaded().fails();
    assert_eq!(verdict(&lab, &job, "abi-mismatch")["culprit"], "libmpich.so.12");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_full_dev_shm_is_named() {
    let lab = Lab::new();
    let script = r#"mount -t tmpfs -o size=64k tmpfs /dev/shm && exec "$@""#;
    let job = lab
        .isolated("sh")
        .args(["-c", script, "sh"])
        .arg(Stack::Intel.launcher())
        .args(["-n", "2"])
        .envs(Stack::Intel.variables());
    verdict(&lab, &job.arg(ranks(&lab, Stack::Intel)).arg("works").preloaded().fails(), "shm-exhausted");
}

#[test]
fn a_refusal_that_open_mpi_survives_does_not_explain_a_later_error() {
    let lab = Lab::new();
    let program = ranks(&lab, Stack::OpenMpi4);
    lab.mpirun(Stack::OpenMpi4, 2).arg(program).arg("denied,errs-late").preloaded().fails();
    assert_eq!(first(&trace(&lab, RECORDS), "process_vm_readv")["errno"], "EPERM");
    assert_ne!(lab.triage()["verdict"]["cause"], "cma-denied");
}

test_under!(a_ranks_command_line_is_left_alone_whatever_it_mentions);
fn a_ranks_command_line_is_left_alone_whatever_it_mentions(stack: Stack) {
    let lab = Lab::new();
    let job = lab.mpirun(stack, 1).args(["sh", "-c", "echo ps -C orted -o pid"]).preloaded();
    assert_eq!(job.succeeds().stdout, "ps -C orted -o pid\n", "{stack:?}");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn the_standard_abi_has_its_own_constants() {
    let (lab, stack) = (Lab::new(), Stack::Mpich5);
    let flags = ["-DMPI_ABI", "-Wl,--as-needed", "-lmpi_abi"];
    let program = lab.compile_mpi(stack, "tests/programs/transport/exercise.c", &flags);
    let job = lab.mpirun(stack, 2).arg(program).arg("threads").env("FABTRACE_TRANSPORT", "shim");
    job.env("FABTRACE_TRACE", "1").preloaded().succeeds();
    let calls = trace(&lab, RECORDS);
    let start_up = first(&calls, "MPI_Init_thread");
    assert_says(&start_up["arguments"]["path"], "libmpi_abi");
    assert_eq!(start_up["arguments"]["required"], "MPI_THREAD_MULTIPLE");
    assert_eq!(start_up["details"]["world_size"], 2);
    assert_eq!(first(&calls, "fi_fabric")["arguments"]["provider"], "fabtrace");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_session_is_a_start_up_too() {
    for stack in [Stack::OpenMpi5, Stack::Mpich5] {
        let lab = Lab::new();
        let program = lab.compile_mpi(stack, "tests/programs/tracing/sessions.c", &[]);
        let job = || lab.mpirun(stack, 2).arg(&program).env("FABTRACE_TRANSPORT", "shim").preloaded();
        job().env("FABTRACE_TRACE", "1").succeeds();
        let calls = trace(&lab, RECORDS);
        assert_eq!(first(&calls, "fi_endpoint")["arguments"]["provider"], "fabtrace");
        for name in ["MPI_Session_init", "MPI_Session_finalize"] {
            assert_eq!(calls.iter().filter(|call| call["call"] == name && call["result"] == 0).count(), 4);
        }
        assert_eq!(lab.triage()["verdict"]["cause"], "no-failure");

        lab.forget_records();
        let job = job().arg("aborts").fails();
        assert!(lab.records().iter().all(|record| record["process"]["phase"] == "running"));
        verdict(&lab, &job, "application-abort");
    }
}
