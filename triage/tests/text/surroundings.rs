//! What reporters put around an error must not change what it means.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::reports::{ABORT, CMA, LIMIT, MEMLOCK, SEGV, TRUNCATE, check};

const LOADER: &str =
    "./tide: error while loading shared libraries: libmpi.so.40: cannot open shared object file";
const INIT: &str = "Fatal error in PMPI_Init: Other MPI error, error stack:";
const OWN: &str = "ERROR: the lattice is singular";

#[test]
fn words_of_success_about_something_else() {
    check(&[
        (&["I checked that the paths are correct.", LOADER], MissingLibrary, High),
        (&["The build passes, but the job prints this:", LOADER], MissingLibrary, High),
        (&["The OSU benchmarks run fine.", TRUNCATE], MpiUsageError, High),
        (&["With gcc it compiles without problems.", SEGV], Unknown, Low),
        (&["It works on my laptop with gfortran.", SEGV], Unknown, Low),
        (&["With ulimit -s unlimited the problem continues.", SEGV], Unknown, Low),
    ]);
}

#[test]
fn circumstances_that_make_no_difference() {
    check(&[
        (&["Each node has 40 GB of GPU memory.", SEGV], Unknown, Low),
        (&["My job fails on 2 nodes of a large cluster.", OWN, ABORT], ApplicationAbort, High),
        (&["My job hangs on a single node."], Deadlock, Low),
        (&["I am stuck, please help.", LIMIT], TimeLimit, High),
        (&["flags: -DHAVE_SIGILL=1", SEGV], Unknown, Low),
    ]);
}

#[test]
fn a_hang_as_people_tell_it() {
    let rule = "-".repeat(72);
    check(&[
        (&["The job hangs if I use more than 4 ranks."], Deadlock, Low),
        (&["Problem: the job hangs in MPI_Bcast."], Deadlock, Low),
        (&[&rule, "My job hangs in MPI_Bcast."], Deadlock, Low),
    ]);
}

#[test]
fn aftermath_stays_aftermath() {
    check(&[
        (&[SEGV, "And my job's log ends with:", LIMIT], Unknown, Low),
        (&[INIT, LIMIT], Unknown, Low),
        (&[OWN, ABORT, LIMIT], ApplicationAbort, High),
        (
            &[SEGV, "make: *** [Makefile:12: check] Error 1", "Error: Process completed with exit code 2."],
            Unknown,
            Low,
        ),
        (&[OWN, ABORT, "[unset]: write_line error; fd=-1 buf=:cmd=abort exitcode=1"], ApplicationAbort, High),
        (
            &["MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD", "with errorcode 11.", SEGV],
            Unknown,
            Low,
        ),
    ]);
}

#[test]
fn a_warning_is_only_a_suspect_for_a_crash() {
    check(&[(&[CMA, SEGV], Unknown, Low), (&[MEMLOCK, SEGV], MemlockLimit, Low)]);
}

#[test]
fn an_abort_passes_on_the_error_beside_it() {
    check(&[
        (&["solve: could not allocate the work space", "ERROR: giving up", ABORT], OutOfMemory, Low),
        (&["put.c:21: put: Assertion `wc.status == IBV_WC_SUCCESS' failed.", ABORT], FabricLinkError, Low),
    ]);
}

#[test]
fn source_code_is_no_output() {
    check(&[
        (&[SEGV, r#"if (!cells) printf("Error: out of memory\n");"#], Unknown, Low),
        (&[SEGV, "case CUDA_ERROR_OUT_OF_MEMORY:", r#"return "CUDA_ERROR_OUT_OF_MEMORY";"#], Unknown, Low),
        (&[SEGV, r#"write(*,*) "Error: allocation failed""#], Unknown, Low),
    ]);
}

#[test]
fn what_was_solved_gives_way() {
    check(&[
        (&[LOADER, "I fixed that by loading the module, and now I get:", TRUNCATE], MpiUsageError, High),
        (&["At first I got", LOADER, "so I set the path. Now I get", TRUNCATE], MpiUsageError, High),
        (&[LOADER, "I tried another MPI. Now I get", TRUNCATE], MissingLibrary, High),
    ]);
}

#[test]
fn a_name_before_each_line_hides_no_backtrace() {
    for prefix in ["[rank0]: ", "node01: "] {
        let lines = [
            "Program received signal SIGSEGV: Segmentation fault - invalid memory reference.",
            "Backtrace for this error:",
            "#0  0x401000 in step_",
            "#1  0x402000 in main",
        ]
        .map(|line| format!("{prefix}{line}"));
        check(&[(&lines.each_ref().map(String::as_str), MemoryFault, Medium)]);
    }
}

#[test]
fn an_unknown_error_at_the_end_is_no_success() {
    let (steps, rule) = ("cells moved 12\n".repeat(60), "-".repeat(74));
    check(&[
        (&[&steps, "ERROR: 10 errors found in the input"], ApplicationAbort, Low),
        (&[&steps, &rule, "Open MPI was unable to fold the job, and will now end it.", &rule], Unknown, Low),
    ]);
}

#[test]
fn each_layer_of_a_cascade_has_its_place() {
    let no_pml = "No components were able to be opened in the pml framework.";
    let queue = "UCX  ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory";
    let call = "Open MPI failed an OFI Libfabric library call (fi_domain).";
    let retries = "UCX  ERROR Transport retry count exceeded on mlx5_0:1/IB";
    check(&[
        (&[no_pml], ProviderUnavailable, High),
        (&[queue, no_pml], MemlockLimit, Medium),
        (&[call, "  Error: No space left on device (28)", no_pml], ResourceLimit, High),
        (&[retries], FabricLinkError, High),
        (&[retries, SEGV], FabricLinkError, Medium),
    ]);
}

#[test]
fn a_failed_assertion_is_no_damaged_heap() {
    let report = [
        "tide: tide.c:30: main: Assertion `n < 0' failed.",
        "[n1:11] *** Process received signal ***",
        "[n1:11] Signal: Aborted (6)",
        "[n1:11] [ 0] /lib/libc.so.6(+0x3c050)[0x7fca1c143050]",
        "[n1:11] [ 1] /lib/libc.so.6(abort+0xd3)[0x7fca1c12d472]",
        "[n1:11] [ 2] /lib/libc.so.6(+0x26395)[0x7fca1c12d395]",
        "[n1:11] [ 3] /lib/libc.so.6(+0x34ec2)[0x7fca1c13bec2]",
        "[n1:11] [ 4] ./tide(+0x1234)[0x55ca1c13b234]",
    ];
    check(&[(&report, ApplicationAbort, Medium), (&report[1..], MemoryFault, Medium)]);
}

#[test]
fn a_decisive_message_is_sure_only_alone() {
    let none = "No IB devices found";
    let work = ["step 1 of the tide", "step 2 of the tide", "step 3 of the tide"].repeat(2);
    check(&[
        (&[none, ABORT], ProviderUnavailable, High),
        (&[none, "fatal: could not create the shared memory segment", ABORT], ProviderUnavailable, Medium),
        (&[none, SEGV], ProviderUnavailable, Medium),
        (&[none, "Hello from rank 0 of 2"], ProviderUnavailable, Medium),
        (&[none, work[0]], ProviderUnavailable, Medium),
        (&[&[none], &work[..], &[ABORT]].concat(), ProviderUnavailable, Medium),
    ]);
}

#[test]
fn an_abort_that_may_be_a_signal_handlers() {
    check(&[
        (&[ABORT], ApplicationAbort, High),
        (&["application called MPI_Abort(MPI_COMM_WORLD, 11) - process 12"], ApplicationAbort, Medium),
        (&["application called MPI_Abort(MPI_COMM_WORLD, 0) - process 12"], ApplicationAbort, Medium),
        (&["It works on one node, but fails on two nodes.", OWN, ABORT], ApplicationAbort, Medium),
    ]);
}

#[test]
fn a_bad_handle_beside_other_signs() {
    let handle = "Fatal error in PMPI_Allreduce: Invalid communicator, error stack:";
    let open_mpis = "mpirun detected that one or more processes exited with non-zero status, thus causing";
    check(&[
        (&[handle], MpiUsageError, High),
        (&[handle, "srun: error: n1: task 4: Segmentation fault"], MpiUsageError, Medium),
        (&[handle, open_mpis], AbiMismatch, Medium),
    ]);
}

#[test]
fn counts_of_hardware_are_no_lone_ranks() {
    check(&[
        (&["Rank 0: socket 0 of 1", "Rank 0: socket 0 of 1", SEGV], Unknown, Low),
        (&["Rank 1: node 0 of 1", "Rank 2: node 0 of 1", SEGV], Unknown, Low),
    ]);
}

#[test]
fn a_help_text_without_its_frame_is_not_the_reporter() {
    let report = [
        "WARNING: It appears that your OpenFabrics subsystem is configured to only",
        "allow registering part of your physical memory.  This can cause MPI jobs to",
        "stall or hang.",
    ];
    check(&[(&report, NoFailure, Low)]);
}

#[test]
fn a_failed_make_is_no_healthy_job() {
    let work =
        ["cc -c a.c", "building the tide", "building the wave", "building the sea", "building the bay"];
    let made = [&work[..], &["building the reef", "make: *** [all] Error 2"]].concat();
    check(&[(&made, Unknown, Low)]);
}

#[test]
fn an_abnormal_end_is_no_closing_line() {
    let steps: Vec<_> = (0..20).map(|step| format!("sweep {step} of the lattice")).collect();
    check(&[
        (&[&steps.join("\n"), "Normal termination"], NoFailure, High),
        (&[&steps.join("\n"), "Job exit code 139"], Unknown, Low),
        (&[&steps.join("\n"), "Job exit code 0"], NoFailure, Low),
        (&[&steps.join("\n"), "Premature end of simulation"], Unknown, Low),
        (&[&steps.join("\n"), "Abnormal termination: the tide blew up"], ApplicationAbort, Low),
    ]);
}

#[test]
fn a_peer_that_is_lost_after_the_job_was_cancelled() {
    let lost = "mca_btl_tcp_endpoint_complete_connect] connect() to 192.0.2.7 failed: No route to host (113)";
    check(&[
        (&[lost], NetworkUnreachable, High),
        (
            &["60.021s: job.exception type=cancel severity=0 interrupted by ctrl-C", lost],
            NetworkUnreachable,
            Medium,
        ),
        (
            &["slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-01-01T00:00:00 ***", lost],
            NetworkUnreachable,
            Medium,
        ),
        (
            &["slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2025-01-01T00:00:00 ***", lost],
            NetworkUnreachable,
            High,
        ),
    ]);
}

#[test]
fn a_launcher_without_its_plug_ins() {
    let stale = |name| {
        format!("component_find: unable to open /opt/lib/mca_{name}: perhaps a missing symbol (ignored)")
    };
    let option = "mpirun: Error: unknown option \"--oversubscribe\"";
    let absent = "A requested component was not found, or was unable to be opened.\nFramework: ess";
    check(&[
        (&[&stale("schizo_ompi"), option], AbiMismatch, Medium),
        (&[&stale("btl_mx"), option], LaunchConfig, High),
        (&[&stale("ess_env"), absent], AbiMismatch, Medium),
        (&[&stale("btl_mx"), absent], LauncherMismatch, Medium),
    ]);
}

#[test]
fn the_deeper_line_of_an_error_stack_gives_the_reason() {
    let copy = "MPIDI_CMA_copy_data(84)........: ";
    check(&[
        (&[copy], CmaDenied, Low),
        (
            &[copy, "copy_iovs(419).................: process_vm_readv failed (errno 14)"],
            GpuBufferUnsupported,
            Low,
        ),
    ]);
}

#[test]
fn mpt_aborts_over_its_own_assertion() {
    let abort = "MPT ERROR: Rank 3(g:3) is aborting with error code 0.";
    check(&[
        (&["MPT ERROR: Assertion failed at shmem.c:120: \"n > 0\"", abort], LibraryBug, High),
        (&[abort], ApplicationAbort, Medium),
    ]);
}

#[test]
fn a_full_disk_in_a_programs_words() {
    check(&[
        (&["Fortran runtime error: No space left on device", ABORT], ResourceLimit, High),
        (&["Cannot write the restart file; maybe you are out of disk space?", ABORT], ResourceLimit, Low),
    ]);
}

#[test]
fn lone_ranks_that_give_their_number_in_a_summary() {
    check(&[
        (&["$ mpirun -n 2 ./tide", "mpi_procs: 1", "mpi_procs: 1", "JOB DONE."], LauncherMismatch, High),
        (&["$ mpirun -n 2 ./tide", "mpi_procs: 2", "JOB DONE."], NoFailure, High),
    ]);
}
