//! Jobs over hosts that are network namespaces.

use fabtrace_tests::{Job, Lab, Stack, project};

use crate::{EXERCISE, STACKS, assert_used_shared_memory, shimmed};

fn launcher(lab: &Lab, stack: Stack) -> Job {
    shimmed(lab.isolated(project("tests/programs/transport/hosts")))
        .envs(stack.variables())
        .arg(stack.launcher())
}

#[test]
fn eight_ranks_mix_shared_memory_and_tcp() {
    let agent = project("tests/programs/transport/hosts");
    let hosts = "10.77.0.11:3,10.77.0.12:3,10.77.0.13:3";
    for stack in STACKS {
        let lab = Lab::new();
        let job = match stack {
            // The second variable is for the MPI's own emulation of one-sided calls.
            Stack::OpenMpi4 | Stack::OpenMpi5 => launcher(&lab, stack)
                .envs(["OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"].map(|name| (name, &agent)))
                .envs(
                    ["OMPI_MCA_oob_tcp", "OMPI_MCA_btl_tcp", "PRTE_MCA_oob_tcp", "PRTE_MCA_prte"]
                        .map(|part| (format!("{part}_if_include"), "10.77.0.0/24")),
                )
                .args(["--bind-to", "none", "--host", hosts]),
            _ => launcher(&lab, stack)
                .args(["-bootstrap", "ssh", "-bootstrap-exec"])
                .arg(&agent)
                .args(["-ppn", "3", "-iface", "switch", "-hosts", hosts]),
        };
        let outcome = job.args(["-n", "8"]).arg(lab.compile_mpi(stack, EXERCISE, &["-O1"])).succeeds();
        assert_used_shared_memory(&outcome);
        let ranks_on = |host| outcome.stdout.matches(&format!("host node{host}\n")).count();
        assert_eq!([11, 12, 13].map(ranks_on), [3, 3, 2], "{stack:?}");
    }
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
fn a_cut_link_is_an_error() {
    let outcome = stall(&Lab::new(), Some("ip -netns 10.77.0.12 link set eth0 down")).fails();
    assert!(
        outcome.stderr.contains("fabtrace: transport: no answer any more from fabtrace://"),
        "{outcome:?}"
    );
}

#[test]
fn a_peer_that_computes_for_long_is_not_given_up() {
    assert_eq!(stall(&Lab::new(), None).succeeds().stdout, "ok\n");
}
