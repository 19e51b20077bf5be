//! Short reports, each of which turns on one piece of reasoning.

use fabtrace_triage::cause::Cause::{self, *};
use fabtrace_triage::finding::Confidence::{self, *};

use crate::{diagnose, fixture};

const SEGV: &str =
    "mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 11 (Segmentation fault).";
const ABORT: &str = "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 12";
const CMA: &str = "[3f2a1b:00041] Read -1, expected 40000, errno = 1";
const MEMLOCK: &str = "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.";

/// Each report is given as its lines.
#[track_caller]
fn check(reports: &[(&[&str], Cause, Confidence)]) {
    let wrong = reports.iter().filter_map(|(lines, cause, confidence)| {
        let verdict = diagnose(lines.join("\n")).verdict;
        let got = (verdict.cause, verdict.confidence);
        (got != (*cause, *confidence)).then(|| format!("{got:?}, not {cause:?} {confidence:?}: {lines:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn facts_in_prose_alone_give_a_cautious_verdict() {
    check(&[
        (&["I start four, but every process says it is rank 0."], LauncherMismatch, Medium),
        (&["It was built with MPICH, and is run with Open MPI's mpirun."], LauncherMismatch, Low),
        (&["It was built with Open MPI, and is run with Open MPI's mpirun."], Unknown, Low),
        (
            &["MPI_Send works on the host buffer, and crashes with the device buffer."],
            GpuBufferUnsupported,
            Low,
        ),
        (&["The ring is fine on one node. It hangs with 2 nodes."], NetworkUnreachable, Low),
        (&["With the firewall off it works."], NetworkUnreachable, Low),
        (&["The test fails with MPICH 4.2.0; 4.1.2 is fine."], LibraryBug, Low),
        (&["After ulimit -s unlimited it runs.", SEGV], StackOverflow, Medium),
        (&["Raising the stack size does not help.", SEGV], Unknown, Low),
        (&["MPI was upgraded, and I have not recompiled.", SEGV], AbiMismatch, Low),
        (
            &["It dies on the older nodes.", "srun: error: n12: tasks 0-23: Illegal instruction"],
            IsaMismatch,
            High,
        ),
        (&["$ mpirun -n 2 ./ring", "^C"], Deadlock, Low),
    ]);
}

#[test]
fn a_guess_is_no_evidence() {
    check(&[
        (&["Hi all, my nodes have 64 GB each.", "*** An error occurred in MPI_Bcast"], Unknown, Low),
        (&["JOB DONE.", "", "Could it be a segfault?"], NoFailure, High),
        (&["It hangs in the second step. I would be glad of any help."], Deadlock, Low),
    ]);
}

#[test]
fn a_warning_explains_only_what_it_can_lead_to() {
    let work = ["reading", "meshing", "solving", "refining", "solving again"].join("\n");
    check(&[
        (&[CMA, CMA, "sum = 4999950000", "time: 0.31 s"], NoFailure, Low),
        (&["[n1:7] ORTE_ERROR_LOG: Bad parameter in", "file ess_base.c at line 9"], Unknown, Low),
        (&[CMA, "real 0m1.2s", "user 0m0.1s"], CmaDenied, Low),
        (&[CMA, "No IB devices found"], ProviderUnavailable, Medium),
        (&[CMA, ABORT], ApplicationAbort, Medium),
        (&[CMA, &fixture("fp-exception/gfortran")], FpException, Medium),
        (&[MEMLOCK, "*** An error occurred in MPI_Init"], MemlockLimit, Medium),
        (&[MEMLOCK, &work, SEGV], Unknown, Low),
        (&["job.sh: line 9: conda: command not found", SEGV], Unknown, Low),
        (&["WARNING: There was an error initializing an OpenFabrics device."], NoFailure, Low),
    ]);
}

#[test]
fn the_error_before_a_stop_tells_why() {
    let exit = "mpirun has exited due to process rank 3 with PID 41 on node n1 exiting improperly.";
    check(&[
        (&["Error in setup: could not get 48213 MB of memory", ABORT], OutOfMemory, Low),
        (&["STOP: negative density in cell 4121", exit], ApplicationAbort, Medium),
        (&[exit], MpiUsageError, Medium),
    ]);
    let verdict = diagnose(format!("ERROR: the restart file has another grid\n{ABORT}")).verdict;
    assert!(verdict.evidence[0].text.contains("another grid"));
}

#[test]
fn ranks_that_all_call_themselves_zero_are_alone() {
    let (launch, hello) = ("$ mpiexec -n 3 ./hello", "Hello, I am rank 0");
    check(&[
        (&[launch, hello, hello, hello], LauncherMismatch, High),
        (&[launch, "0 1", "0 1", "0 1"], LauncherMismatch, High),
        (&["Hi, I am rank 0 of 1", "Hi, I am rank 0 of 1"], LauncherMismatch, Medium),
    ]);
    assert_ne!(
        diagnose([launch, hello, "Hello, I am rank 1", hello].join("\n")).verdict.cause,
        LauncherMismatch
    );
}

#[test]
fn a_rival_in_the_context_lowers_the_confidence() {
    let (crash, truncated) =
        (fixture("memory-fault/not-stack-overflow"), "*** MPI_ERR_TRUNCATE: message truncated");
    check(&[
        (&[&crash], MemoryFault, High),
        (&["It works with gfortran.", &crash], MemoryFault, Medium),
        (&[truncated], MpiUsageError, High),
        (&["The same program works with Open MPI 4.1.", truncated], MpiUsageError, Medium),
        (&["It works with Open MPI 4.1 on one node.", truncated], MpiUsageError, High),
    ]);
}

#[test]
fn a_plain_message_with_no_rival_is_sure() {
    let heap = "double free or corruption (fasttop)";
    check(&[
        (&[heap], MemoryFault, High),
        (&["The minimal example fails.", heap], MemoryFault, Medium),
        (&["--> FOAM FATAL ERROR:", "no such patch: inlet"], ApplicationAbort, High),
    ]);
}

#[test]
fn a_summary_at_the_end_shows_that_the_job_ran() {
    let steps: Vec<_> = (0..40).map(|step| format!("sweep {step} of the lattice")).collect();
    let (steps, total) = (steps.join("\n"), "Elapsed time 12.5 s");
    let no_adapter = "No IB devices found";
    check(&[
        (&[&steps, total], NoFailure, High),
        (&[total, &steps, total], NoFailure, Low),
        (&[no_adapter, &steps, total], NoFailure, Medium),
    ]);
    assert_ne!(diagnose([&steps, "error: the lattice is torn", total].join("\n")).verdict.confidence, High);
}

#[test]
fn an_unknown_error_is_read_by_its_words_and_its_place() {
    let exit = "srun: error: n07: task 0: Exited with exit code 1";
    check(&[
        (&["error: could not open /data/libfabric-runs/in.txt", exit], ApplicationAbort, Low),
        (&["List is empty in file adio/common/ad_hints.c, line 12", ABORT], LibraryBug, Low),
        (&["Fatal error in PMPI_Finalize: Other MPI error"], LibraryBug, Low),
    ]);
}

#[test]
fn a_label_needs_no_space_after_it() {
    let lines: Vec<_> = fixture("fp-exception/gfortran").lines().map(|line| format!("13:{line}")).collect();
    let verdict = diagnose(lines.join("\n")).verdict;
    assert!(verdict.facts.line.is_some() && verdict.ranks.contains(&13));
}

#[test]
fn what_follows_a_ranks_end_is_no_cause() {
    let killed = "srun: error: n5: task 7: Killed";
    let retries = "[n2:11:0:11] ib_mlx5_log.c:171  Transport retry count exceeded on mlx5_0:1/IB";
    let limit = "slurmstepd: error: *** JOB 4 ON n1 CANCELLED AT 2024-01-01T00:00:00 DUE TO TIME LIMIT ***";
    let bounds = "forrtl: severe (408): fort: (2): Subscript #1 of the array Q has value 9";
    let unreachable = "cma_ep.c:81 process_vm_readv(pid=12 length=4096) returned -1: Bad address";
    check(&[
        (&[retries, killed], FabricLinkError, High),
        (&[killed, retries], Unknown, Low),
        (
            &["mpirun has exited due to process rank 3 with PID 41 on node n1 exiting improperly.", SEGV],
            Unknown,
            Low,
        ),
        (&[unreachable, killed], Unknown, Low),
        (&[retries, bounds], MemoryFault, Medium),
        (&[limit, "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=4.0"], OutOfMemory, Medium),
        (&["Segmentation violation in the solver", "ERROR STOP 1"], Unknown, Low),
        (&["application called MPI_Abort(MPI_COMM_WORLD, 59) - process 0", killed], Unknown, Low),
    ]);
}

#[test]
fn the_program_and_its_settings_narrow_a_bare_failure() {
    let truncated = "*** MPI_ERR_TRUNCATE: message truncated";
    check(&[
        (&["$ mpirun -n 2 osu_bw", SEGV], LibraryBug, Low),
        (&["$ mpirun -n 2 osu_bw D D", SEGV], GpuBufferUnsupported, Medium),
        (&["$ mpirun -n 2 test/mpi/coll/allred", truncated], LibraryBug, Low),
        (
            &["$ export FI_PROVIDER=verbs", "Fatal error in PMPI_Init: Other MPI error"],
            ProviderUnavailable,
            Low,
        ),
        (&["Nothing crashes, but I cannot get rid of this.", "UCX  WARN  unused variable"], NoFailure, Low),
    ]);
}

#[test]
fn a_stop_is_put_down_to_what_the_program_said() {
    let thrown = "terminate called after throwing an instance of 'comm::Error'";
    let (exit, ended) = ("n1: rank 0 exited with code 2", "n1: rank 1 died from signal 15");
    check(&[
        (&[thrown, "  what():  Watchdog caught collective operation timeout"], Deadlock, Medium),
        (&["ERROR: the density is negative", ABORT], ApplicationAbort, High),
        (&[ABORT], ApplicationAbort, Medium),
        (&["tide: can't read the harbour's depth", exit, ended], ApplicationAbort, Low),
    ]);
}
