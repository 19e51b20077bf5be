//! Cross-memory attach is denied, in each of the ways that it can be.

use fabtrace_tests::{Lab, Stack, lab_prefix, test_under};

use crate::{HEALTHY, assert_rescued};

/// Runs a rank without root's right to read any process.
const UNPRIVILEGED: [&str; 3] = ["setpriv", "--bounding-set", "-sys_ptrace"];

#[test]
#[ignore = "needs the lab's MPIs"]
fn from_the_start() {
    let lab = Lab::new();
    let filter = lab.compile("tests/programs/check/without_cma.c", &[]);
    let program = lab.compile_mpi(Stack::Mpich5, "samples/no-failure.c", &[]);
    for transports in ["all", "self,sm", "^tcp"] {
        let job =
            || lab.mpirun(Stack::Mpich5, 2).args([&filter, &program]).env("UCX_TLS", transports).preloaded();
        assert_rescued(&lab, job, "cma-denied", HEALTHY);
    }
    let only_one = || {
        lab.mpirun(Stack::Mpich5, 1)
            .arg(&program)
            .args([":", "-n", "1"])
            .args([&filter, &program])
            .preloaded()
    };
    assert_rescued(&lab, only_one, "cma-denied", HEALTHY);
    let already_cured =
        lab.mpirun(Stack::Mpich5, 2).args([&filter, &program]).env("MPIR_CVAR_CH4_CMA_ENABLE", "0");
    assert_eq!(already_cured.env("FABTRACE_RESCUE", "1").preloaded().succeeds().stderr, "");
}

#[test]
fn nothing_is_claimed_where_ucx_finds_it_out_for_itself() {
    let lab = Lab::new();
    let filter = lab.compile("tests/programs/check/without_cma.c", &[]);
    let program = lab.compile_mpi(Stack::Mpich4, "samples/no-failure.c", &[]);
    let job = lab.mpirun(Stack::Mpich4, 2).args([&filter, &program]).env("FABTRACE_RESCUE", "1").preloaded();
    assert_eq!(job.succeeds().stderr, "");
}

test_under!(
    #[ignore = "needs Debian 12's UCX, or the lab's MPIs"]
    between_ranks_in_containers_of_their_own,
    Mpich4,
    Mpich5
);
fn between_ranks_in_containers_of_their_own(stack: Stack) {
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "samples/no-failure.c", &[]);
    let job = || lab.mpirun(stack, 2).args(["unshare", "--map-root-user"]).arg(&program);
    assert_rescued(&lab, || job().env("UCX_POSIX_USE_PROC_LINK", "n").preloaded(), "cma-denied", HEALTHY);
}

test_under!(
    #[ignore = "needs Debian 12's UCX, or the lab's MPIs"]
    once_the_mpi_has_started,
    Mpich4,
    Mpich5
);
fn once_the_mpi_has_started(stack: Stack) {
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "tests/programs/denied_after_init.c", &[]);
    let job = |lock| lab.mpirun(stack, 2).args(UNPRIVILEGED).arg(&program).env("LOCK", lock).preloaded();
    for lock in ["prctl", "seccomp", "dumpable"] {
        assert_rescued(&lab, || job(lock).env("UCX_POSIX_USE_PROC_LINK", "n"), "cma-denied", HEALTHY);
    }
    assert_eq!(job("harmless").env("FABTRACE_RESCUE", "1").succeeds().stderr, "");
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn under_a_ucx_that_tests_each_peer_again() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/denied_after_init.c", &[]);
    for lock in ["prctl", "seccomp", "dumpable"] {
        let job = || {
            let job = lab.mpirun(Stack::Mpich4, 2).args(UNPRIVILEGED).arg(&program).preloaded();
            job.env("LD_LIBRARY_PATH", lab_prefix("ucx-1.18").join("lib"))
                .envs([("LOCK", lock), ("UCX_POSIX_USE_PROC_LINK", "n")])
        };
        assert_rescued(&lab, job, "cma-denied", HEALTHY);
    }
}

test_under!(
    #[ignore = "needs Debian 12's UCX, or the lab's MPIs"]
    wherever_ucx_carries_a_nodes_messages,
    OpenMpi4,
    Mpich5
);
fn wherever_ucx_carries_a_nodes_messages(stack: Stack) {
    let variables = [
        ("MPIR_CVAR_NOLOCAL", "1"),
        ("OMPI_MCA_pml", "ucx"),
        ("OMPI_MCA_pml_ucx_tls", "any"),
        ("OMPI_MCA_pml_ucx_devices", "any"),
        ("LOCK", "prctl"),
    ];
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "tests/programs/denied_after_init.c", &[]);
    let job = || lab.mpirun(stack, 2).arg(&program).envs(variables).preloaded();
    // Under MPICH it is the program's own check that fails: the receive succeeds, with no data.
    job().fails();
    assert_eq!(lab.triage()["verdict"]["cause"], "cma-denied", "{stack:?}");
    let outcome = job().env("FABTRACE_RESCUE", "1").succeeds();
    assert_eq!(outcome.stdout, HEALTHY);
    assert!(outcome.stderr.contains("rescued from cma-denied: UCX copies"), "{}", outcome.stderr);
}

#[test]
fn a_healthy_job_keeps_its_single_copy() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "samples/no-failure.c", &[]);
    let job =
        lab.mpirun(Stack::Mpich4, 2).arg(program).envs([("FABTRACE_RESCUE", "1"), ("FABTRACE_TRACE", "1")]);
    assert_eq!(job.preloaded().succeeds().stderr, "");
    let variables = &lab.records()[0]["environment"];
    assert!(variables["FABTRACE_RESCUE"] == "1" && variables["UCX_TLS"].is_null(), "{variables}");
}
