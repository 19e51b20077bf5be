//! Short reports, each of which turns on one piece of reasoning.

use fabtrace_triage::cause::Cause::{self, *};
use fabtrace_triage::finding::Confidence::{self, *};

use crate::{diagnose, fixture};

pub const SEGV: &str =
    "mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 11 (Segmentation fault).";
pub const ABORT: &str = "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 12";
pub const TRUNCATE: &str = "*** MPI_ERR_TRUNCATE: message truncated";
pub const CMA: &str = "[3f2a1b:00041] Read -1, expected 40000, errno = 1";
pub const MEMLOCK: &str = "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.";

/// Each report is given as its lines.
#[track_caller]
pub fn check(reports: &[(&[&str], Cause, Confidence)]) {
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
        (&[CMA, "No IB devices found"], ProviderUnavailable, High),
        (&[CMA, ABORT], ApplicationAbort, Medium),
        (&[CMA, &fixture("fp-exception/gfortran")], FpException, Medium),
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
        (&["$ mpirun -n 2 osu_bw D D", SEGV], GpuBufferUnsupported, Low),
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
        (&["tide: can't read the harbour's depth", exit, ended], ApplicationAbort, Low),
    ]);
}

pub const LIMIT: &str =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2024-01-01T00:00:00 DUE TO TIME LIMIT ***";

#[test]
fn a_job_that_stalled_did_not_just_lack_time() {
    let port = "ib_device.c:468  UCX  WARN  IB Async event on mlx5_1: port error on port 1";
    let waits = "srun: Job 7 step creation temporarily disabled, retrying";
    let stopped = "forrtl: error (78): process killed (SIGTERM)";
    let frame = "libmpi.so.12  00007F0000001000  PMPI_Recv  Unknown  Unknown";
    check(&[
        (&[port, LIMIT], FabricLinkError, Medium),
        (&[port, "tide 12 of 90", LIMIT], TimeLimit, High),
        (&[waits, LIMIT], LaunchConfig, Medium),
        (&[waits, "srun: Step created for job 7", LIMIT], TimeLimit, High),
        (&[LIMIT, stopped, frame, stopped, frame], TimeLimit, Medium),
    ]);
}

#[test]
fn the_schedulers_account_explains_a_kill() {
    let ended = |signal| {
        format!("mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal {signal}.")
    };
    let (term, kill) = (ended("15 (Terminated)"), ended("9 (Killed)"));
    let asked = "Resource List: nodes=2,walltime=01:00:00";
    let retries = "ib_mlx5_log.c:145  Transport retry count exceeded on mlx5_0:1/IB";
    check(&[
        (&[&term, asked, "Resources Used: mem=90kb,walltime=01:00:09"], TimeLimit, Low),
        (&[&term, asked, "Resources Used: mem=90kb,walltime=00:20:00"], Unknown, Low),
        (&[&kill, "Memory Requested: 2.0TB  Memory Used: 2.0TB"], OutOfMemory, Low),
        (&[&kill, "Memory Requested: 2.0TB  Memory Used: 900.0GB"], Unknown, Low),
        (&[retries, "$ seff 7", "State: OUT_OF_MEMORY (exit code 0)"], OutOfMemory, High),
    ]);
}

#[test]
fn a_debugger_can_show_a_full_stack() {
    let signal = "Program received signal SIGSEGV, Segmentation fault.";
    let top = "#0  0x0000000000401000 in walk (n=3) at tree.c:9";
    check(&[
        (&[signal, top, "#90000 0x0000000000402000 in main () at tree.c:30"], StackOverflow, High),
        (&[signal, top, "#1  0x0000000000402000 in main () at tree.c:30"], MemoryFault, Medium),
        (&[signal, top, "=> 0x401000 <walk+4>: push %rbx"], StackOverflow, High),
        (&[signal, top, "=> 0x401000 <walk+4>: mov %edi,0xc(%rsp)"], StackOverflow, High),
        (&[signal, top, "=> 0x401000 <walk+4>: mov %edi,(%rsp,%rax,4)"], MemoryFault, Medium),
        (&[signal, top, "=> 0x401000 <walk+4>: call *0x8(%rax)"], MemoryFault, Medium),
    ]);
}

#[test]
fn an_error_that_the_job_expects_is_no_failure() {
    let passed = "100% tests passed, 0 tests failed out of 4";
    let refused = "E cuda_driver.cc:700] failed to allocate 2.00G from device: CUDA_ERROR_OUT_OF_MEMORY";
    check(&[
        (&[ABORT, passed], NoFailure, Medium),
        (&[passed, ABORT], ApplicationAbort, High),
        (&[SEGV, passed], Unknown, Low),
        (&[refused, "Epoch 2/9", "50/50 - 1s - loss: 0.31"], NoFailure, Medium),
    ]);
}

#[test]
fn lone_ranks_are_the_launchers_doing() {
    let refused = "MPI_Recv(99): Invalid rank has value 3 but must be nonnegative and less than 1";
    let alone = "tide starts with 1 process(es)";
    check(&[
        (&["$ mpirun -n 4 ./tide", refused], LauncherMismatch, Medium),
        (&["$ mpirun -n 1 ./tide", refused], MpiUsageError, High),
        (&["$ mpirun -n 2 ./tide", alone, alone], LauncherMismatch, High),
    ]);
}

#[test]
fn a_bad_handle_is_sure_without_a_rival() {
    let handle = "Fatal error in PMPI_Bcast: Invalid datatype, error stack:";
    check(&[
        (&[handle], MpiUsageError, High),
        (&["I wrote a minimal reproducer, and it fails too.", handle], MpiUsageError, Medium),
    ]);
}

#[test]
fn faults_in_other_words_and_other_libraries() {
    let trap = "Program received signal SIGFPE, Arithmetic exception.";
    let segv = "Program received signal SIGSEGV, Segmentation fault.";
    let writev = "mca_btl_tcp_frag_send: writev error (0x7f10, 8192) Bad address(1)";
    check(&[
        (
            &[
                trap,
                "#0  0x00007f0000001000 in __ieee754_log ()",
                "#1  0x0000000000401000 in main () at tide.c:9",
            ],
            FpException,
            High,
        ),
        (&["*** caught illegal operation ***"], IsaMismatch, Medium),
        (
            &["Erroneous arithmetic operation", "0: /lib/libmpi.so.12(MPIR_Wtick+0x12) [0x7f0000001000]"],
            FpTrapInLibrary,
            Medium,
        ),
        (&[trap, "#0  0x00007f0000001000 in H5T__init_native_float_types ()"], FpTrapInLibrary, High),
        (&[segv, "#0  0x0000000000401000 in main () at src/pm/hydra/ui/mpiexec.c:9"], LibraryBug, Medium),
        (&["The array is in device memory.", writev], GpuBufferUnsupported, High),
    ]);
}

#[test]
fn broken_hardware_is_nobodys_abort() {
    let thrown = "terminate called after throwing an instance of 'std::runtime_error'";
    check(&[
        (&[thrown, "  what():  the mesh has no cells"], ApplicationAbort, High),
        (&[thrown, "  what():  CUDA error: uncorrectable ECC error encountered"], Unknown, Low),
        (&["srun: error: Node failure on n7", ABORT], Unknown, Low),
    ]);
}

#[test]
fn a_grave_warning_is_sure_once_start_up_fails() {
    let killed = "=   KILLED BY SIGNAL: 9 (Killed)";
    check(&[
        (&[MEMLOCK, "*** An error occurred in MPI_Init"], MemlockLimit, High),
        (&[MEMLOCK, "*** An error occurred in MPI_Send"], MemlockLimit, Medium),
        (&[MEMLOCK, killed], MemlockLimit, Low),
    ]);
}

#[test]
fn an_exit_code_that_is_a_signal_is_no_exit() {
    let (complaint, code) = ("The grid must be square!", "=   EXIT CODE: 9");
    check(&[
        (&[complaint, code], ApplicationAbort, Low),
        (
            &[complaint, code, "YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed (signal 9)"],
            Unknown,
            Low,
        ),
    ]);
}

#[test]
fn two_mpis_show_in_who_speaks_and_in_what_the_linker_said() {
    let open_mpi = "mpirun detected that one or more processes exited with non-zero status, thus causing";
    let hydra = "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES";
    let failed = "*** An error occurred in MPI_Barrier";
    let linker = "ld: warning: libmpi.so.40, needed by /usr/lib/libsolver.so, may conflict with libmpi.so.12";
    let invalid = "Fatal error in PMPI_Send: Invalid rank, error stack:";
    check(&[
        (&[ABORT, open_mpi], LauncherMismatch, Medium),
        (&["ERROR: the lattice is singular", ABORT, open_mpi], LauncherMismatch, Medium),
        (&[ABORT, hydra], ApplicationAbort, High),
        (&[failed, hydra], LauncherMismatch, Medium),
        (&[failed, open_mpi], Unknown, Low),
        (&[linker, invalid], AbiMismatch, Medium),
        (&[invalid], MpiUsageError, High),
    ]);
}

#[test]
fn an_error_counts_for_less_the_more_the_job_prints_after_it() {
    let after =
        |first: &str, lines| diagnose(format!("{first}\n{}", "cells moved 12\n".repeat(lines))).verdict;
    let unknown = "Error in loader: the table is empty";
    assert_eq!((after(unknown, 4).cause, after(unknown, 40).cause), (ApplicationAbort, NoFailure));
    let known = "Warning! ***HDF5 library version mismatched error***";
    assert_eq!((after(known, 40).confidence, after(known, 600).confidence), (High, Medium));
}

#[test]
fn an_unknown_error_is_guessed_by_its_words() {
    check(&[
        (&["grid::init: allocate() error, stat = 41"], OutOfMemory, Low),
        (&["relay: error: gave up after 40 retries of a packet"], FabricLinkError, Low),
        (&["ERROR: this build requires AVX-512 instructions"], IsaMismatch, Low),
        (&["relay: No EFA devices found"], ProviderUnavailable, Low),
        (&["driver: error: the wallclock budget has expired"], TimeLimit, Low),
    ]);
}

#[test]
fn fortran_hardly_reaches_a_trap() {
    let signal = "Program received signal SIGILL, Illegal instruction.";
    check(&[
        (&[signal, "#0  0x401136 in step () at tide.f95:12"], IsaMismatch, High),
        (&[signal, "#0  0x401136 in step_ ()"], IsaMismatch, High),
        (&[signal, "#0  0x401136 in step_ () at tide.cpp:12"], IsaMismatch, Medium),
    ]);
}

#[test]
fn a_crash_inside_mpi_is_surer_under_a_benchmark() {
    let stack = [
        "osu_latency runs, and then there is a segmentation fault.",
        "progress_all at /opt/mpi/lib/libmpi.so (unknown line)",
        "MPI_Barrier at /opt/mpi/lib/libmpi.so (unknown line)",
    ];
    let under = |program| [&stack[..], &[program]].concat();
    check(&[
        (&under("main at ./tide (unknown line)"), LibraryBug, Medium),
        (&under("main at ./osu_barrier (unknown line)"), LibraryBug, High),
    ]);
}
