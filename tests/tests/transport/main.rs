//! The transport under real MPIs and libfabric's own tools.

mod hosts;
mod plugin;
mod shim;
mod workloads;

use fabtrace_tests::{Job, Lab, Outcome, Stack};

const EXERCISE: &str = "tests/programs/transport/exercise.c";

fn shimmed(job: Job) -> Job {
    job.preloaded().env("FABTRACE_TRANSPORT", "shim")
}

fn shimmed_mpirun(lab: &Lab, stack: Stack, ranks: u32) -> Job {
    shimmed(lab.mpirun(stack, ranks))
}

/// How many of our segments each rank of a finished exercise had, in rising order.
#[track_caller]
fn segments(outcome: &Outcome) -> Vec<u32> {
    assert!(outcome.stdout.lines().any(|line| line == "ok"), "{outcome:?}");
    let mut counts: Vec<_> =
        outcome.stdout.lines().filter_map(|line| line.strip_prefix("segments ")?.parse().ok()).collect();
    counts.sort();
    counts
}

#[track_caller]
fn assert_used_shared_memory(outcome: &Outcome) {
    assert!(segments(outcome).first() > Some(&0) && !outcome.stderr.contains("fabtrace:"), "{outcome:?}");
}
