//! Short runs of others' programs. `bench/transport-workloads` has the long ones.

use std::fs;

use fabtrace_tests::{Lab, Stack, project, test_under};

use crate::shimmed_mpirun;

test_under!(hpc_challenge_verifies_its_results, OpenMpi4, OpenMpi5);
fn hpc_challenge_verifies_its_results(stack: Stack) {
    let lab = Lab::new();
    fs::copy(project("tests/programs/transport/hpccinf.txt"), lab.path("hpccinf.txt")).unwrap();
    let job = shimmed_mpirun(&lab, stack, 4).env("LD_LIBRARY_PATH", stack.prefix().join("lib"));
    let outcome = job.env("OPENBLAS_NUM_THREADS", "1").arg("hpcc").succeeds();
    let report = fs::read_to_string(lab.path("hpccoutf.txt")).unwrap();
    assert!(
        report.contains("\nSuccess=1\n")
            && report.contains("\nCommWorldProcs=4\n")
            && report.contains("\nHPL_N=400\n")
            && !outcome.stderr.contains("fabtrace:")
    );
}

#[test]
#[ignore = "needs the lab's MPIs"]
fn the_imb_suites_finish() {
    for (stack, suite) in [(Stack::Intel, "IMB-MPI1"), (Stack::Intel, "IMB-RMA"), (Stack::Mpich5, "IMB-NBC")]
    {
        let lab = Lab::new();
        fs::write(lab.path("sizes"), "8\n200000\n").unwrap();
        let job = shimmed_mpirun(&lab, stack, 2).arg(Stack::Intel.prefix().join("bin").join(suite));
        let job =
            if stack == Stack::Intel { job } else { job.env("LD_LIBRARY_PATH", stack.prefix().join("lib")) };
        let outcome = job.args(["-msglen", "sizes", "-iter", "3"]).succeeds();
        assert!(
            outcome.stdout.contains("All processes entering MPI_Finalize")
                && !outcome.stderr.contains("fabtrace:")
        );
    }
}
