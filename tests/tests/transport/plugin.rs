//! `libfabtrace_fi.so` as an ordinary provider, with no preload.

use fabtrace_tests::{Job, Lab, Stack, built, test_under};

use crate::{EXERCISE, assert_used_shared_memory};

fn plugged(job: Job) -> Job {
    job.env("FI_PROVIDER_PATH", built("libfabtrace_fi.so").parent().unwrap()).env("FI_PROVIDER", "fabtrace")
}

#[test]
fn fi_info_lists_it() {
    let listing = plugged(Lab::new().isolated("fi_info")).succeeds().stdout;
    assert!(listing.starts_with("provider: fabtrace\n") && listing.contains("FI_EP_RDM"), "{listing}");
}

#[test]
fn fi_pingpong_checks_its_data() {
    let pair = r#"fi_pingpong "$@" & until ss -ltnH sport 47592 | grep -q .; do sleep 0.05; done; fi_pingpong "$@" 127.0.0.1 && wait $!"#;
    for (mode, shared_memory) in [("msg", "1"), ("tagged", "0")] {
        let lab = Lab::new();
        let job = lab
            .isolated("bash")
            .args(["-c", pair, "-", "-p", "fabtrace", "-e", "rdm", "-c", "-I", "3", "-m", mode]);
        let table = plugged(job).env("FABTRACE_SHM", shared_memory).succeeds().stdout;
        assert_eq!(table.lines().filter(|line| line.starts_with("1m ")).count(), 2, "{table}");
    }
}

test_under!(
    #[ignore = "needs Debian 12's Open MPI, or the lab's MPIs"]
    each_mpi_runs_on_it,
    OpenMpi4,
    OpenMpi5,
    Mpich5,
    Intel
);
fn each_mpi_runs_on_it(stack: Stack) {
    let choices = [
        ("OMPI_MCA_pml", "cm"),
        ("OMPI_MCA_mtl", "ofi"),
        ("OMPI_MCA_osc", "^ucx"),
        ("MPIR_CVAR_CH4_NETMOD", "ofi"),
        ("I_MPI_FABRICS", "ofi"),
    ];
    let lab = Lab::new();
    let own_memory_off = (stack == Stack::Mpich5).then_some(("MPIR_CVAR_NOLOCAL", "1"));
    let job = plugged(lab.mpirun(stack, 2)).envs(choices).envs(own_memory_off);
    assert_used_shared_memory(&job.arg(lab.compile_mpi(stack, EXERCISE, &["-O1"])).succeeds());
}
