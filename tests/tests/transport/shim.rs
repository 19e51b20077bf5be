//! `FABTRACE_TRANSPORT=shim` on one node.

use std::fs;

use fabtrace_tests::{Lab, Stack, library, on_cpu, test_under};

use crate::{EXERCISE, assert_used_shared_memory, segments, shimmed, shimmed_mpirun};

test_under!(
    #[ignore = "needs Debian 12's Open MPI, or the lab's MPIs"]
    each_mpi_is_steered_and_no_other_provider_starts,
    OpenMpi4,
    OpenMpi5,
    Mpich5,
    Intel
);
fn each_mpi_is_steered_and_no_other_provider_starts(stack: Stack) {
    let lab = Lab::new();
    fs::create_dir(lab.path("providers")).unwrap();
    let trap = lab.compile("tests/programs/transport/trap_provider.c", &["-shared", "-fPIC"]);
    fs::rename(trap, lab.path("providers/libtrap-fi.so")).unwrap();
    let providers = [("FI_PROVIDER_PATH", lab.path("providers"))];
    // The handler of libinfinipath would exit inside libfabric's lock, and hang.
    lab.isolated("fi_info").envs(providers.clone()).env("IPATH_NO_BACKTRACE", "1").fails();
    let program = lab.compile_mpi(stack, EXERCISE, &["-O1"]);
    let job =
        || shimmed_mpirun(&lab, stack, 3).envs(providers.clone()).env("FI_PROVIDER", "verbs").arg(&program);
    assert_used_shared_memory(&job().succeeds());
    assert_used_shared_memory(&job().args(["threads", "segments"]).succeeds());
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn mpich_yields_no_more_after_a_poll_that_brought_its_message() {
    const SOURCE: &str = "tests/programs/transport/yields.c";
    let (lab, stack) = (Lab::new(), Stack::Mpich5);
    let counter = lab.path("counter.so");
    fs::rename(lab.compile(SOURCE, &["-shared", "-fPIC", "-DLIBRARY"]), &counter).unwrap();
    let both = format!("LD_PRELOAD={}:{}", library().display(), counter.display());
    let job = shimmed_mpirun(&lab, stack, 1).args(["env", &both]);
    assert_eq!(job.arg(lab.compile_mpi(stack, SOURCE, &["-D_GNU_SOURCE"])).succeeds().stdout, "0 1000\n");
}

#[test]
fn the_command_has_a_flag_for_it() {
    let lab = Lab::new();
    let job = lab.fabtrace_run(&["--transport", "shim"], Stack::OpenMpi4, 2);
    assert_used_shared_memory(
        &job.arg(lab.compile_mpi(Stack::OpenMpi4, EXERCISE, &[])).arg("segments").succeeds(),
    );
}

test_under!(an_mpi_that_cannot_be_steered_gets_one_line_and_runs_as_before, OpenMpi4, Mpich4, Mpich5);
fn an_mpi_that_cannot_be_steered_gets_one_line_and_runs_as_before(stack: Stack) {
    let cases = [
        (Stack::Mpich4, None, "this MPI was built without a shared libfabric"),
        (Stack::OpenMpi4, Some(("OMPI_MCA_pml", "ob1")), "OMPI_MCA_pml=ob1 chooses otherwise"),
        (Stack::Mpich5, Some(("MPIR_CVAR_CH4_NETMOD", "ucx")), "MPIR_CVAR_CH4_NETMOD=ucx chooses otherwise"),
        (Stack::OpenMpi4, Some(("FABTRACE_TRANSPORT", "shm")), "can only be \"shim\""),
    ];
    for (_, variable, reason) in cases.into_iter().filter(|case| case.0 == stack) {
        let lab = Lab::new();
        let job = shimmed_mpirun(&lab, stack, 2).envs(variable).arg(lab.compile_mpi(stack, EXERCISE, &[]));
        let outcome = job.arg("segments").succeeds();
        let lines: Vec<_> = outcome.stderr.lines().filter(|line| line.starts_with("fabtrace:")).collect();
        assert!(lines.len() == 1 && lines[0].contains(reason), "{outcome:?}");
        assert_eq!(lines[0].contains("providers stay off"), reason.ends_with("chooses otherwise"));
        assert_eq!(segments(&outcome), [0, 0]);
    }
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_bad_interface_is_named() {
    let (lab, stack) = (Lab::new(), Stack::Mpich5);
    let job = shimmed_mpirun(&lab, stack, 1).env("FABTRACE_IFACE", "ib7").arg(lab.compile_mpi(
        stack,
        EXERCISE,
        &[],
    ));
    assert!(job.fails().stderr.contains("FABTRACE_IFACE=ib7 matches none of: lo 127.0.0.1/8"));
}

#[test]
fn a_full_dev_shm_falls_back_to_tcp() {
    let (lab, stack) = (Lab::new(), Stack::OpenMpi4);
    let job =
        lab.isolated("sh").args(["-c", r#"mount -t tmpfs -o size=64k tmpfs /dev/shm && exec "$@""#, "-"]);
    let job = shimmed(job).envs(stack.variables()).arg(stack.launcher()).args(["-n", "3"]);
    let job = job.arg(lab.compile_mpi(stack, EXERCISE, &["-O1"])).args(["sizes", "collectives", "segments"]);
    assert_eq!(segments(&job.succeeds()), [0; 3]);
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_rank_may_be_denied_cross_memory_attach() {
    let (lab, stack) = (Lab::new(), Stack::Mpich5);
    let program = lab.compile_mpi(stack, EXERCISE, &["-O1"]);
    let job = shimmed_mpirun(&lab, stack, 1).arg(&program).args([":", "-n", "1"]);
    assert_used_shared_memory(
        &job.arg(lab.compile("tests/programs/check/without_cma.c", &[])).arg(&program).succeeds(),
    );
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_rank_may_have_an_old_cpu() {
    let (lab, stack) = (Lab::new(), Stack::Mpich5);
    let program = lab.compile_mpi(stack, EXERCISE, &["-O1"]);
    let rank = [program.to_str().unwrap(), "probes", "segments"];
    let job =
        shimmed_mpirun(&lab, stack, 1).args(rank).args([":", "-n", "1"]).args(on_cpu("Nehalem")).args(rank);
    assert_used_shared_memory(&job.succeeds());
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_barrier_passes_a_flood_of_short_sends() {
    let (lab, stack) = (Lab::new(), Stack::Mpich5);
    let program = lab.compile_mpi(stack, "tests/programs/transport/flood.c", &[]);
    for path in [("FABTRACE_CMA", "1"), ("FABTRACE_CMA", "0"), ("FABTRACE_SHM", "0")] {
        let job = shimmed_mpirun(&lab, stack, 2).envs([path, ("FABTRACE_UNEXPECTED_MIB", "1")]);
        let outcome = job.arg(&program).succeeds();
        assert!(outcome.stdout == "4000 intact\n" && !outcome.stderr.contains("fabtrace:"), "{outcome:?}");
    }
}
