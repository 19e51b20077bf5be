//! Faults of real libraries, diagnosed from the record alone.

use fabtrace_tests::{Lab, Stack, on_cpu};
use serde_json::json;

use crate::{assert_includes, verdict_of};

const TRAPS: &str = "-ffpe-trap=invalid,zero,overflow";

#[test]
#[ignore = "needs Debian 12's UCX"]
fn ucx_trips_the_applications_traps_early_and_late() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "samples/fp-trap-in-library.c", &["-DTRAPS=FE_INVALID"]);
    for (when, call) in [("early", Some("MPI_Init")), ("late", None)] {
        let outcome = lab
            .mpirun(Stack::Mpich4, 2)
            .arg(&program)
            .arg(when)
            .env("UCX_PROTO_ENABLE", "y")
            .preloaded()
            .fails();
        let verdict = verdict_of(&lab, &outcome);
        let facts = json!({"fp_exception": "invalid", "function": "ucp_proto_perf_envelope_make"});
        let expected = json!({"cause": "fp-trap-in-library", "confidence": "high", "culprit": "libucp.so.0", "facts": facts});
        assert_includes(&verdict, &expected, when);
        let calls = call.map_or(vec!["MPI_Send", "MPI_Recv"], |call| vec![call]);
        assert!(calls.iter().any(|call| verdict["facts"]["call"] == *call), "{verdict:#}");
        assert!(outcome.stderr.contains("computing 0.0 / 0.0"), "{}", outcome.stderr);
        assert!(
            outcome.stderr.contains("Caught signal 8"),
            "UCX's handler must still run: {}",
            outcome.stderr
        );
        lab.forget_records();
    }
}

#[test]
#[ignore = "needs Debian 12's UCX"]
fn every_fortran_binding_counts_as_one_start_up() {
    for binding in ["-DF08", "-DMODULE", "-DHEADER"] {
        for (flag, call) in [("-DPLAIN", "MPI_Init"), ("-DTHREAD", "MPI_Init_thread")] {
            let lab = Lab::new();
            let program =
                lab.compile_mpi(Stack::Mpich4, "tests/programs/start_up.F90", &[TRAPS, binding, flag]);
            let outcome =
                lab.mpirun(Stack::Mpich4, 2).arg(program).env("UCX_PROTO_ENABLE", "y").preloaded().fails();
            assert_eq!(lab.records()[0]["active_calls"], json!([call]), "{binding}");
            assert_eq!(verdict_of(&lab, &outcome)["cause"], "fp-trap-in-library");
            assert!(outcome.stderr.contains("Backtrace for this error"), "gfortran's handler must still run");
        }
    }
}

#[test]
fn open_mpis_fortran_bindings_are_seen_too() {
    for (flags, call) in [(["-DF08", "-DPLAIN"], "MPI_Init"), (["-DMODULE", "-DTHREAD"], "MPI_Init_thread")] {
        let lab = Lab::new();
        std::fs::rename(
            lab.compile("samples/library-bug.c", &["-shared", "-fPIC"]),
            lab.path("libbroken-fi.so"),
        )
        .unwrap();
        let program = lab.compile_mpi(Stack::OpenMpi4, "tests/programs/start_up.F90", &flags);
        let job =
            lab.mpirun(Stack::OpenMpi4, 1).args(["--mca", "pml", "cm", "--mca", "mtl", "ofi"]).arg(program);
        job.env("FI_PROVIDER_PATH", lab.path("")).preloaded().fails();
        assert_eq!(lab.records()[0]["active_calls"], json!([call, "fi_getinfo"]));
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn libpsm2_needs_avx2_inside_fi_getinfo() {
    let lab = Lab::new();
    let provider = lab.compile("samples/isa-mismatch-provider.c", &["-shared", "-fPIC", "-lpsm2"]);
    std::fs::rename(provider, lab.path("libopa-fi.so")).unwrap();
    let program = lab.compile_mpi(Stack::OpenMpi5, "samples/no-failure.c", &[]);
    for (cpu, instruction, missing) in [("SandyBridge", "vinserti128", "avx2"), ("Nehalem", "vpxor", "avx")] {
        let job = lab.mpirun(Stack::OpenMpi5, 1).args(on_cpu(cpu)).arg(&program);
        let outcome = job.env("FI_PROVIDER_PATH", lab.path("")).env("PSM2_DEVICES", "self,shm").fails();
        let facts = json!({"signal": "SIGILL", "instruction": instruction, "missing_isa": [missing], "call": "fi_getinfo"});
        let expected = json!({"cause": "isa-mismatch", "confidence": "high", "culprit": "libpsm2.so.2", "ranks": [0], "facts": facts});
        assert_includes(&verdict_of(&lab, &outcome), &expected, cpu);
        lab.forget_records();
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn intel_mpi_needs_rdtscp() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Intel, "samples/no-failure.c", &[]);
    let outcome = lab.mpirun(Stack::Intel, 1).args(on_cpu("Nehalem")).arg(program).fails();
    let expected =
        json!({"cause": "isa-mismatch", "culprit": "libmpi.so.12", "facts": {"missing_isa": ["rdtscp"]}});
    assert_includes(&verdict_of(&lab, &outcome), &expected, "");
}

#[test]
fn a_double_free_under_open_mpis_handler_does_not_hang() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::OpenMpi4, "tests/programs/double_free.c", &[]);
    let outcome = lab.mpirun(Stack::OpenMpi4, 1).arg(program).env("FABTRACE_DEADLINE", "2").preloaded().run();
    assert_eq!(outcome.status.code(), Some(128 + libc::SIGABRT), "{outcome:?}");
    assert_eq!(verdict_of(&lab, &outcome)["cause"], "memory-fault");
}
