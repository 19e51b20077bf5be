//! A libfabric provider that can't run, and none that can.

use std::fs;
use std::path::{Path, PathBuf};

use fabtrace_tests::{Job, Lab, Stack, built, library, on_cpu, project, test_under};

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

/// As [`on_cpu`], on this machine's.
fn native() -> Vec<String> {
    vec!["env".to_owned(), format!("LD_PRELOAD={}", library().display())]
}

test_under!(libpsm2_on_sandy_bridge, OpenMpi5, Mpich5);
fn libpsm2_on_sandy_bridge(stack: Stack) {
    let lab = Lab::new();
    let folder = provider(&lab, "samples/isa-mismatch-provider.c", &["-lpsm2"]);
    let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
    for first in [on_cpu("SandyBridge"), native()] {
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

test_under!(
    #[ignore = "needs Debian 12's Open MPI, or the lab's MPIs"]
    one_rank_whose_libfabric_cannot_start_moves_all_to_our_transport,
    OpenMpi4,
    OpenMpi5,
    Mpich5
);
/// No plug-in is on the stack, so none can be left out. The healthy rank must follow to our transport.
fn one_rank_whose_libfabric_cannot_start_moves_all_to_our_transport(stack: Stack) {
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

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_provider_that_crashes_as_it_starts() {
    let lab = Lab::new();
    let folder = provider(&lab, "samples/library-bug.c", &[]);
    let program = lab.compile_mpi(Stack::OpenMpi5, "samples/no-failure.c", &[]);
    let job = || lab.mpirun(Stack::OpenMpi5, 2).arg(&program).env("FI_PROVIDER_PATH", &folder).preloaded();
    assert_rescued(&lab, job, "library-bug", HEALTHY);
}

#[test]
#[ignore = "needs the lab's MPIs"]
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

fn opening_provider(lab: &Lab) -> PathBuf {
    let base = format!("-DBASE={:?}", built("libfabtrace_fi.so"));
    provider(lab, "tests/programs/opening_provider.c", &[&base, "-lpsm2"])
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn libpsm2_on_one_sandy_bridge_as_an_object_is_opened() {
    let lab = Lab::new();
    let folder = opening_provider(&lab);
    for (stack, object, chosen, plan) in [
        (Stack::OpenMpi5, "fabric", None, "all ranks leave out psm2"),
        (Stack::Mpich5, "domain", Some("FI_PROVIDER"), "all ranks get fabtrace's provider"),
        (Stack::OpenMpi5, "endpoint", None, "all ranks leave out psm2"),
    ] {
        let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
        let job = || {
            let job = through_libfabric(&lab, stack).args(native()).arg(&program);
            let job = job.args([":", "-n", "1"]).args(on_cpu("SandyBridge")).arg(&program);
            let job =
                job.envs([("OPENS", object), ("PSM2_DEVICES", "self,shm")]).env("FI_PROVIDER_PATH", &folder);
            job.envs(chosen.map(|name| (name, "psm2")))
        };
        let outcome = assert_rescued(&lab, job, "isa-mismatch", HEALTHY);
        assert!(outcome.stderr.contains(plan), "{}", outcome.stderr);
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_provider_that_exits_in_the_trial_repeats_none_of_the_programs_output() {
    let (lab, stack) = (Lab::new(), Stack::OpenMpi5);
    let job = through_libfabric(&lab, stack).args(native()).arg(lab.compile_mpi(
        stack,
        "tests/programs/buffering.c",
        &[],
    ));
    let job = job.envs([("OPENS", "exit"), ("FABTRACE_RESCUE", "1")]);
    job.env("FI_PROVIDER_PATH", opening_provider(&lab)).succeeds();
    assert_eq!(fs::read_to_string(lab.path("out.txt")).unwrap(), "once\n");
}

test_under!(open_mpi_held_to_a_provider_that_is_not_there, OpenMpi4, OpenMpi5);
fn open_mpi_held_to_a_provider_that_is_not_there(stack: Stack) {
    // With no list, Open MPI 5 leaves out all that this machine has.
    let list = if stack == Stack::OpenMpi4 { " --mca mtl_ofi_provider_include opx" } else { "" };
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
    let options = format!("--mca pml cm --mca mtl ofi{list}");
    let job = || lab.mpirun(stack, 2).args(options.split(' ')).arg(&program).preloaded();
    assert_rescued(&lab, job, "provider-unavailable", HEALTHY);
}

fn with_intels_tcp(lab: &Lab, folder: &Path) -> PathBuf {
    let (both, intels) = (lab.path("intel"), Stack::Intel.prefix().join("lib/libfabric/prov"));
    fs::create_dir(&both).unwrap();
    for file in [folder.join("libopa-fi.so"), intels.join("libtcp-fi.so"), intels.join("librxm-fi.so")] {
        std::os::unix::fs::symlink(&file, both.join(file.file_name().unwrap())).unwrap();
    }
    both
}

/// Slurm holds an MPI to the version of PMI that it begins with: MPICH to the first, and Intel MPI to the second.
#[test]
#[ignore = "needs the lab's MPIs, Slurm, and root"]
fn one_rank_on_sandy_bridge_under_slurms_pmi2() {
    let lab = Lab::new();
    let folder = provider(&lab, "samples/isa-mismatch-provider.c", &["-lpsm2"]);
    // On different CPUs, Intel MPI's ranks would choose different algorithms.
    let intel = "I_MPI_PMI_LIBRARY=libpmi2.so.0 I_MPI_ADJUST_ALLREDUCE=1";
    for (stack, more) in [(Stack::Mpich5, "MPIR_CVAR_NOLOCAL=1"), (Stack::Intel, intel)] {
        let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]).display().to_string();
        // Intel's providers are all plug-ins, and it takes only one folder.
        let folder = if stack == Stack::Intel { with_intels_tcp(&lab, &folder) } else { folder.clone() };
        let variables = stack.variables().into_iter().map(|(name, value)| format!("'{name}={value}' "));
        let script = format!(
            "[ $SLURM_PROCID = 0 ] && cpu='{}' || cpu='{}'\nexec env {} {more} FI_PROVIDER_PATH={folder:?} $cpu {program}",
            native().join(" "),
            on_cpu("SandyBridge").join(" "),
            String::from_iter(variables),
        );
        fs::write(lab.path(&format!("{stack:?}")), script).unwrap();
    }
    let script = "for mpi in Mpich5 Intel; do
        srun --mpi=pmi2 -n 2 -K sh $mpi 2>$mpi.err || FABTRACE_RESCUE=1 srun --mpi=pmi2 -n 2 -K sh $mpi
    done";
    let job = lab.isolated(project("tests/programs/tracing/slurm")).args(["sh", "-c", script]);
    let job =
        job.envs([("MPIR_CVAR_CH4_NETMOD", "ofi"), ("I_MPI_FABRICS", "ofi"), ("PSM2_DEVICES", "self,shm")]);
    let outcome = job.succeeds();
    assert_eq!(outcome.stdout, HEALTHY.repeat(2), "{}", outcome.stderr);
    assert_eq!(outcome.stderr.matches("all ranks leave out libopa-fi.so").count(), 2, "{}", outcome.stderr);
    for log in ["Mpich5.err", "Intel.err"] {
        let report = lab.triage_text(&fs::read_to_string(lab.path(log)).unwrap());
        assert_eq!(report["verdict"]["cause"], "isa-mismatch", "{log}");
    }
}
