//! Jobs over hosts that are network namespaces.

use fabtrace_tests::{Job, Lab, Stack, project, test_under};

use crate::{EXERCISE, assert_used_shared_memory, shimmed};

fn launcher(lab: &Lab, stack: Stack) -> Job {
    shimmed(lab.isolated(project("tests/programs/transport/hosts")))
        .envs(stack.variables())
        .arg(stack.launcher())
}

/// Three ranks to a host. Open MPI's own TCP is given an interface that leads nowhere.
fn across_hosts(lab: &Lab, stack: Stack, ranks: u32) -> Job {
    let agent = project("tests/programs/transport/hosts");
    let hosts = "10.77.0.11:3,10.77.0.12:3,10.77.0.13:3";
    let job = match stack {
        Stack::OpenMpi4 | Stack::OpenMpi5 => launcher(lab, stack)
            .envs(["OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"].map(|name| (name, &agent)))
            .envs(
                ["OMPI_MCA_oob_tcp", "PRTE_MCA_oob_tcp", "PRTE_MCA_prte"]
                    .map(|part| (format!("{part}_if_include"), "10.77.0.0/24")),
            )
            .env("OMPI_MCA_btl_tcp_if_include", "docker0")
            .args(["--bind-to", "none", "--host", hosts]),
        _ => launcher(lab, stack)
            .args(["-bootstrap", "ssh", "-bootstrap-exec"])
            .arg(&agent)
            .args(["-ppn", "3", "-iface", "switch", "-hosts", hosts]),
    };
    job.args(["-n", &ranks.to_string()]).arg(lab.compile_mpi(stack, EXERCISE, &["-O1"]))
}

test_under!(
    #[ignore = "needs Debian 12's Open MPI, or the lab's MPIs"]
    eight_ranks_mix_shared_memory_and_tcp,
    OpenMpi4,
    OpenMpi5,
    Mpich5,
    Intel
);
fn eight_ranks_mix_shared_memory_and_tcp(stack: Stack) {
    let outcome = across_hosts(&Lab::new(), stack, 8).succeeds();
    assert_used_shared_memory(&outcome);
    let ranks_on = |host| outcome.stdout.matches(&format!("host node{host}\n")).count();
    assert_eq!([11, 12, 13].map(ranks_on), [3, 3, 2], "{stack:?}");
}

#[test]
#[ignore = "needs Debian 12's Open MPI"]
fn open_mpi_4_has_one_sided_calls_for_threads_too() {
    let lab = Lab::new();
    assert_eq!(
        across_hosts(&lab, Stack::OpenMpi4, 4).args(["one_sided", "threads"]).succeeds().stdout,
        "ok\n"
    );
}

/// Two ranks on two hosts. The launcher's own connections aren't on their network.
fn stall(lab: &Lab, command: Option<&str>) -> Job {
    let program = lab.compile_mpi(Stack::Mpich5, "tests/programs/transport/stall.c", &[]);
    let rank =
        |job: Job, host| job.args(["-n", "1", "nsenter", &format!("--net=/run/netns/{host}")]).arg(&program);
    let job = launcher(lab, Stack::Mpich5).env("FABTRACE_LINK_TIMEOUT", "1");
    rank(rank(job, "10.77.0.11").args(command).arg(":"), "10.77.0.12")
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_cut_link_is_an_error() {
    let outcome = stall(&Lab::new(), Some("ip -netns 10.77.0.12 link set eth0 down")).fails();
    assert!(
        outcome.stderr.contains("fabtrace: transport: no answer any more from fabtrace://"),
        "{outcome:?}"
    );
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn a_peer_that_computes_for_long_is_not_given_up() {
    assert_eq!(stall(&Lab::new(), None).succeeds().stdout, "ok\n");
}
