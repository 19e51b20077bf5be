//! Whether a job failed, when errors and its end both show, and which error counts.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::reports::{ABORT, MEMLOCK, SEGV, check};

const DONE: &str = "Total wall time: 0:41:07";
const FLUSH: &str = "flush.c:27  UCX  ERROR req 0x1f8e2c0: error during flush: Endpoint timeout";
const RETRIES: &str = "ib_mlx5_log.c:145  Transport retry count exceeded on mlx5_0:1/IB";
const ASSERTION: &str = "[n1:11:0:11]  rc_ep.c:388  Assertion `ep->credits > 0' failed";

#[test]
fn errors_after_the_end_are_those_of_leaving() {
    check(&[
        (&[DONE, FLUSH], NoFailure, Medium),
        (&[DONE, "ssh: connect to host archive port 22: No route to host"], NoFailure, Medium),
        (&[DONE, "$ mpirun -n 2 ./second", RETRIES], FabricLinkError, High),
        (
            &[
                DONE,
                "./plot: error while loading shared libraries: libz.so.1: cannot open shared object file",
            ],
            MissingLibrary,
            High,
        ),
    ]);
}

#[test]
fn a_closing_banner_does_not_undo_a_fatal_error() {
    check(&[(&["MAIN: Abnormal termination: BLOWUP.", "ROMS/TOMS: DONE"], ApplicationAbort, High)]);
}

#[test]
fn the_reporter_vouches_for_the_run() {
    check(&[
        (&["I get this at the end, though the output matches the reference.", FLUSH], NoFailure, Medium),
        (&["The output matches on one node.", RETRIES], FabricLinkError, High),
        (&["The output matches the serial run.", SEGV], Unknown, Low),
        (&["Every run prints this warning.", "relay: could not pin the helper thread"], NoFailure, Low),
        (&["Did the calculation fail?", DONE], NoFailure, High),
        (&["Why did the calculation fail?", DONE], Unknown, Low),
        (&["Jobs on one node print this and carry on running.", MEMLOCK], NoFailure, High),
        (
            &[
                "Note: The following floating-point exceptions are signalling: IEEE_DENORMAL",
                "Are these floating point exceptions bad?",
            ],
            NoFailure,
            Low,
        ),
    ]);
}

#[test]
fn a_librarys_assertion_is_sure_only_alone() {
    check(&[
        (&[ASSERTION], LibraryBug, High),
        (&[ASSERTION, RETRIES], LibraryBug, High),
        (
            &["Assertion failed in file src/mpi/comm/comm.c at line 31: MPIR_Object_get_ref(comm) >= 0"],
            LibraryBug,
            Medium,
        ),
        (&["tide: MPI_Halo.cpp:88: void exchange(): Assertion `n > 0' failed."], ApplicationAbort, Medium),
        (&[MEMLOCK, ASSERTION], MemlockLimit, Medium),
        (&["With one thread it works.", ASSERTION], LibraryBug, Medium),
        (
            &["Assertion failed: (refs == 0), function finish, file pmix_relay.c, line 58."],
            LibraryBug,
            Medium,
        ),
        (
            &["Assertion failed: (refs == 0), function finish, file relay.c, line 58."],
            ApplicationAbort,
            Medium,
        ),
    ]);
}

#[test]
fn a_loggers_line_hides_no_error_after_it() {
    let info = "n1:21:21 [0] NCCL INFO Bootstrap : Using ib0:10.2.0.1<0> for rank 0";
    let loader =
        "./tide: error while loading shared libraries: libcudart.so.12: cannot open shared object file";
    let short = "a: error while loading shared libraries: libz.so: cannot open shared object";
    check(&[(&[info, loader], MissingLibrary, High), (&[info, short], MissingLibrary, High)]);
}

#[test]
fn an_unknown_error_that_was_outlived_casts_no_doubt() {
    let (early, stop) = ("warm-up: could not allocate a huge page", "ERROR: the density is negative");
    let work = "cells moved 12\n".repeat(40);
    check(&[
        (&[early, &work, stop, ABORT], ApplicationAbort, High),
        (&[early, stop, ABORT], OutOfMemory, Low),
    ]);
}

#[test]
fn no_transport_is_left_for_a_reason() {
    let none = "No components were able to be opened in the pml framework.";
    let stale = "mca_base_component_repository_open: unable to open mca_pml_ucx: /lib/mca_pml_ucx.so: undefined symbol: ucp_init_version (ignored)";
    check(&[(&[MEMLOCK, none], MemlockLimit, High), (&[stale, none], AbiMismatch, Medium)]);
}

#[test]
fn a_handlers_code_is_no_sure_abort() {
    check(&[(
        &["Error in the last system call", "application called MPI_Abort(MPI_COMM_WORLD, 11) - process 0"],
        ApplicationAbort,
        Medium,
    )]);
}

#[test]
fn a_program_stops_in_its_own_words() {
    let (reason, killed) =
        ("*** Error 40: negative volume in element 44", "=   KILLED BY SIGNAL: 9 (Killed)");
    let banner = "WallClock: 41.2  CPUTime: 40.1";
    check(&[
        (&[reason, "writing the last state", "closing the files"], ApplicationAbort, Low),
        (&[reason, killed], ApplicationAbort, Low),
        (&[reason, banner], ApplicationAbort, Low),
        (&[reason, "Action: refine the mesh", banner], ApplicationAbort, Low),
        (&[reason, &"the next step went well\n".repeat(9), banner], NoFailure, High),
        (&[reason, SEGV], Unknown, Low),
        (&["solver(): not converged. Cannot continue."], ApplicationAbort, Low),
        (&["ERROR: could not find the qpoints for the transport step"], ApplicationAbort, Low),
        (&["! step(): dt is too small. Cannot continue."], ApplicationAbort, Low),
        (&["STOP the mesh has no cells"], ApplicationAbort, Low),
        (&["STOP NORMAL END OF THE RUN", DONE], NoFailure, High),
        (&["STOP the simulation became unstable and blew up"], ApplicationAbort, Low),
        (&["Error running the calculation.", "error: the command failed"], Unknown, Low),
    ]);
}

#[test]
fn the_loader_says_why_start_up_failed() {
    let init = "Fatal error in PMPI_Init: Other MPI error, error stack:";
    let missing =
        "failed to load libfabric: libfabric.so.1: cannot open shared object file: No such file or directory";
    let layer = "MPIDI_OFI_mpi_init_hook(1480):";
    check(&[(&[missing, init, layer], MissingLibrary, Medium), (&[init, layer], ProviderUnavailable, Low)]);
}

#[test]
fn a_port_fails_and_a_collective_times_out() {
    let port = "net_ib.cc:115 NCCL WARN NET/IB : mlx5_6:1 Got async event : port error";
    let timeout = "[Rank 6] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=8, OpType=ALLREDUCE, NumelIn=1)";
    check(&[
        (&[port, timeout], FabricLinkError, Medium),
        (&[port, "", "step 12 of the tide", timeout], Deadlock, Medium),
    ]);
}

#[test]
fn any_wrappers_exit_status_can_stand_for_a_fault() {
    check(&[
        (&["flux-job: task(s) exited with exit code 132"], IsaMismatch, Medium),
        (&["driver: the solver exited with status 136"], FpException, Low),
        (&["flux-job: task(s) exited with exit code 13"], Unknown, Low),
    ]);
}

#[test]
fn words_of_success_do_not_outweigh_a_fatal_error() {
    let slots = "There are not enough slots available in the system to satisfy the 8 slots";
    check(&[
        (&["The output of ldd looks fine to me.", slots], LaunchConfig, High),
        (&["Error: could not open mesh.dat", "Closing files", "Exit code: 0"], ApplicationAbort, Low),
        (&[DONE, "second stage on two nodes", RETRIES], FabricLinkError, High),
        (
            &["# TOTAL: 4", "# PASS:  3", "# FAIL:  1", "# XPASS: 0", "# ERROR: 0", "Making check in util"],
            Unknown,
            Low,
        ),
        (&["Calculation halted: convergence reached", DONE], NoFailure, High),
    ]);
}

#[test]
fn a_failed_unlink_is_no_shortage() {
    let help = "A system call failed during shared memory initialization that should\nnot have.";
    check(&[
        (&[help, "  System call: unlink(2) /tmp/vader_segment.n1.1"], NoFailure, Low),
        (&[help, "  System call: open(2) /tmp/vader_segment.n1.1", ABORT], ShmExhausted, Medium),
    ]);
}

#[test]
fn an_exit_status_needs_the_programs_own_error() {
    let exit = "srun: error: n01: task 0: Exited with exit code 1";
    check(&[
        (&["cannot parse the mesh", exit], ApplicationAbort, Low),
        (&["rm: cannot remove 'old.dat': No such file or directory", exit], Unknown, Low),
        (&["-- Performing Test HAVE_X - Failed", exit], Unknown, Low),
        (
            &["The following tests FAILED:", "  3 - ring (Failed)", "Errors while running CTest", exit],
            Unknown,
            Low,
        ),
        (&["Signal: Segmentation fault (11)", "*** End of error message ***", exit], Unknown, Low),
    ]);
}

#[test]
fn a_later_kill_is_the_launchers() {
    let (full, kill) = ("Fortran runtime error: No space left on device", "=   KILLED BY SIGNAL: 9 (Killed)");
    check(&[
        (&[full, kill], ResourceLimit, High),
        (&[kill, full], ResourceLimit, Medium),
        (&[full, "srun: error: n2: task 3: Killed"], ResourceLimit, Medium),
    ]);
}

#[test]
fn a_failed_node_outweighs_a_guess() {
    let warning = "ucp_context.c:1234 UCX  WARN  network device 'mlx5_0:1' is not available, please use one or more of: 'lo'";
    let node = "srun: error: Node failure on n02";
    check(&[(&[warning, "It fails."], ProviderUnavailable, Low), (&[warning, node], Unknown, Low)]);
}

#[test]
fn a_run_that_ends_with_something_after_its_closing_line() {
    let (told, warning) =
        ("Every run ends with these lines.", "[WARNING] yaksa: 6 leaked handle pool objects");
    check(&[
        (&[told, "JOB DONE.", warning], NoFailure, High),
        (&[told, "It crashes on two nodes.", "JOB DONE.", warning], Unknown, Low),
        (&["The run ends with NaN in all the energies.", "JOB DONE."], Unknown, Low),
        (&["Every run crashes and ends with these lines.", "JOB DONE.", warning], Unknown, Low),
        (
            &["Received the TERM signal, stopping within 100 steps", "Finished mdrun on rank 0"],
            TimeLimit,
            Low,
        ),
    ]);
}

#[test]
fn a_log_stops_when_its_job_dies_too() {
    let lost = "ORTE has lost communication with a remote daemon.";
    check(&[
        (&["The log stops in the middle of a step.", lost], Unknown, Low),
        (
            &[
                "It never finishes, so I kill it.",
                "mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 15 (Terminated).",
            ],
            Deadlock,
            Low,
        ),
        (&["The log stops in the middle of a step."], Deadlock, Low),
    ]);
}
