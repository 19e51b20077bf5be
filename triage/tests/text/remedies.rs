//! Remedies fit what the text shows of the job.

use crate::diagnose;
use crate::reports::MEMLOCK;

const UNAWARE: &str = "[0]PETSC ERROR: PETSc is configured with GPU support, but your MPI is not GPU-aware.";

fn assert_advice(lines: &[&str], wanted: &str, unwanted: &str) {
    let advice = serde_json::to_string(&diagnose(lines.join("\n")).verdict.remedies).unwrap();
    assert!(advice.contains(wanted) && !advice.contains(unwanted), "{lines:?}: {advice}");
}

#[test]
fn the_gpu_and_its_switch() {
    assert_advice(&["$ module load rocm/6.0.0 openmpi/5.0.3", UNAWARE], "--with-rocm", "cuda");
    assert_advice(
        &["export MPICH_GPU_SUPPORT_ENABLED=0", UNAWARE],
        "MPICH_GPU_SUPPORT_ENABLED",
        "Use an MPI",
    );
    let spectrum = "$ module load spectrum-mpi";
    assert_advice(&[spectrum, "$ jsrun -n 6 ./tide", UNAWARE], "--smpiargs", "already");
    assert_advice(&[spectrum, "$ jsrun --smpiargs=-gpu -n 6 ./tide", UNAWARE], "already", "--smpiargs");
}

#[test]
fn the_way_to_tcp() {
    let refusal = "The OpenIB BTL failed to initialize while trying to allocate some locked memory.";
    assert_advice(&[refusal], "OMPI_MCA_btl", "FI_PROVIDER");
    assert_advice(&["  1) mvapich2/2.3.7", MEMLOCK], "ch3:nemesis:tcp", "FI_PROVIDER");
}

#[test]
fn a_preempted_job_needs_no_more_time() {
    let stop = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2024-03-01T10:00:00 DUE TO PREEMPTION ***";
    assert_advice(&[stop], "--requeue", "more time");
}

#[test]
fn a_check_that_has_fired_is_not_asked_for() {
    let report = [
        "forrtl: severe (408): fort: (2): Subscript #1 of the array T has value 9 which is greater than the upper bound of 8",
        "Image    PC                Routine   Line     Source",
        "tide     000000000041A2BF  Unknown   Unknown  Unknown",
        "tide     0000000000405D12  step_     212      step.f90",
    ];
    assert_advice(&report, "the check reports", "-check bounds");
    assert_eq!(diagnose(report.join("\n")).verdict.facts.line, Some(212));
}
