//! A libfabric provider that can't run, and none that can.

use std::fs;
use std::path::PathBuf;

use fabtrace_tests::{Job, Lab, Stack, library, on_cpu};

use crate::{HEALTHY, assert_rescued};

/// Builds a provider into a folder of its own, and returns the folder.
fn provider(lab: &Lab, source: &str, flags: &[&str]) -> PathBuf {
    let folder = lab.path("providers");
    fs::create_dir(&folder).unwrap();
    fs::rename(lab.compile(source, &[&["-shared", "-fPIC"], flags].concat()), folder.join("libopa-fi.so"))
        .unwrap();
    folder
}

/// The launcher with its first rank, and all traffic sent through libfabric.
fn through_libfabric(lab: &Lab, stack: Stack) -> Job {
    lab.mpirun(stack, 1).envs([
        ("OMPI_MCA_pml", "cm"),
        ("OMPI_MCA_mtl", "ofi"),
        ("OMPI_MCA_opal_common_ofi_provider_exclude", "shm,sockets,udp,rstream,usnic"),
        ("MPIR_CVAR_CH4_NETMOD", "ofi"),
        ("MPIR_CVAR_NOLOCAL", "1"),
    ])
}

fn libpsm2_on_sandy_bridge(stack: Stack) {
    let lab = Lab::new();
    let folder = provider(&lab, "samples/isa-mismatch-provider.c", &["-lpsm2"]);
    let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
    let native = vec!["env".to_owned(), format!("LD_PRELOAD={}", library().display())];
    for first in [on_cpu("SandyBridge"), native] {
        let job = || {
            let job = through_libfabric(&lab, stack).args(&first).arg(&program);
            let job = job.args([":", "-n", "1"]).args(on_cpu("SandyBridge")).arg(&program);
            job.env("FI_PROVIDER_PATH", &folder).env("PSM2_DEVICES", "self,shm")
        };
        let outcome = assert_rescued(&lab, job, "isa-mismatch", HEALTHY);
        assert!(
            outcome.stderr.contains("in libpsm2.so.2: all ranks leave out libopa-fi.so"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn libpsm2_on_sandy_bridge_under_open_mpi() {
    libpsm2_on_sandy_bridge(Stack::OpenMpi5);
}

#[test]
fn libpsm2_on_sandy_bridge_under_mpich() {
    libpsm2_on_sandy_bridge(Stack::Mpich5);
}

/// No plug-in is on the stack, so none can be left out. The healthy rank must follow to our transport.
#[test]
fn one_rank_whose_libfabric_cannot_start_moves_all_to_our_transport() {
    for stack in [Stack::OpenMpi4, Stack::OpenMpi5, Stack::Mpich5] {
        let lab = Lab::new();
        let dependency = lab.path("libpsm3.so");
        fs::rename(lab.compile("tests/programs/crashing_constructor.c", &["-shared", "-fPIC"]), &dependency)
            .unwrap();
        let folder =
            provider(&lab, "samples/library-bug.c", &["-Wl,--no-as-needed", dependency.to_str().unwrap()]);
        let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
        let afflicted =
            [":", "-n", "1", "env", &format!("FI_PROVIDER_PATH={}", folder.display())].map(str::to_owned);
        let job = || through_libfabric(&lab, stack).arg(&program).args(&afflicted).arg(&program).preloaded();
        let outcome = assert_rescued(&lab, job, "isa-mismatch", HEALTHY);
        assert!(outcome.stderr.contains("all ranks get fabtrace's provider"), "{}", outcome.stderr);
    }
}

#[test]
fn a_provider_that_crashes_as_it_starts() {
    let lab = Lab::new();
    let folder = provider(&lab, "samples/library-bug.c", &[]);
    let program = lab.compile_mpi(Stack::OpenMpi5, "samples/no-failure.c", &[]);
    let job = || lab.mpirun(Stack::OpenMpi5, 2).arg(&program).env("FI_PROVIDER_PATH", &folder).preloaded();
    assert_rescued(&lab, job, "library-bug", HEALTHY);
}

#[test]
fn intel_mpi_with_no_provider() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Intel, "samples/no-failure.c", &[]);
    let job = || {
        lab.mpirun(Stack::Intel, 2)
            .arg(&program)
            .envs([("FI_PROVIDER", "mlx"), ("I_MPI_FABRICS", "ofi")])
            .preloaded()
    };
    assert_rescued(&lab, job, "provider-unavailable", HEALTHY);
}

#[test]
fn a_missing_extension_in_the_application_is_not_cured() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "samples/isa-mismatch.c", &[]);
    let outcome = lab.fabtrace_run(&["--rescue"], Stack::Mpich4, 2).arg(program).fails();
    assert!(
        outcome.stderr.contains("no rescue is safe: the fault is in the application's own code"),
        "{}",
        outcome.stderr
    );
    assert!(!outcome.stderr.contains("once more"), "{}", outcome.stderr);
    assert_eq!(lab.triage()["verdict"]["cause"], "isa-mismatch");
}
