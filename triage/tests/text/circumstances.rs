//! What a reporter has tried, or quotes from the source, tells causes with one symptom apart.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::reports::{ABORT, LIMIT, SEGV, check};

const KILL: &str = "mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 9 (Killed).";
const FPE: &str = "Program received signal SIGFPE, Arithmetic exception.";
const IN_FORTRAN: &str = "#0  0x0000000000401000 in split () at tide.f90:9";

#[test]
fn a_kill_that_comes_with_size() {
    check(&[
        (&["The 200x200 bay works, but the 900x900 bay ends early.", KILL], OutOfMemory, Low),
        (&["The 2x2 layout works, but the other layout ends early.", KILL], Unknown, Low),
        (&["The whole desktop freezes for a minute, and then I get this.", KILL], OutOfMemory, Low),
        (&["The job freezes for a minute, and then I get this.", KILL], Deadlock, Low),
    ]);
}

#[test]
fn arrays_on_the_stack() {
    let (sizes, local) = ("With N=100 it works, and with N=4000 it does not.", "double depth[N][N];");
    check(&[
        (&[sizes, local, SEGV], StackOverflow, Low),
        (&[sizes, "static double depth[N][N];", SEGV], Unknown, Low),
        (&[local, SEGV], Unknown, Low),
        (&["With one thread it works. The loop has large automatic arrays.", SEGV], StackOverflow, Low),
    ]);
}

#[test]
fn a_sigfpe_of_no_stated_kind() {
    let in_c = "#0  0x0000000000401000 in split () at tide.c:9";
    check(&[
        (&[FPE, IN_FORTRAN], FpException, Medium),
        (&[FPE, IN_FORTRAN, "9    rows = height / (nproc - 1)"], IntegerDivide, Low),
        (&[FPE, IN_FORTRAN, "9    speed = flux / depth"], FpException, Medium),
        (&["$ gfortran -ffpe-trap=zero tide.f90", FPE, IN_FORTRAN], FpException, Medium),
        (&[FPE, IN_FORTRAN, "WORKDIR = /numbers", "Progress = 45 % (step 9)"], FpException, Medium),
        (&[FPE, in_c], IntegerDivide, Low),
        (&["feenableexcept(FE_INVALID);", FPE, in_c], FpException, Medium),
        (&["It dies in MPI_Init with SIGFPE."], FpTrapInLibrary, Low),
    ]);
}

#[test]
fn a_compiler_is_blamed_only_for_code_that_is_well_tried() {
    let (other, segv) =
        ("Built with gfortran 12 it works.", "Program received signal SIGSEGV, Segmentation fault.");
    let in_library = "#0  0x00007f0000001000 in opal_hash_table_get () from /lib/libopen-pal.so.40";
    check(&[
        (&[other, segv, IN_FORTRAN], MemoryFault, Medium),
        (&[other, "And valgrind finds nothing there.", segv, IN_FORTRAN], CompilerBug, Low),
        (&[other, segv, in_library], CompilerBug, Low),
        (&["checking whether the gcc linker works... yes", SEGV], Unknown, Low),
    ]);
}

#[test]
fn a_part_of_mpi_that_makes_the_difference() {
    let (error, alias) =
        ("ERROR: the file holds other values than were written", "Buffers must not be aliased");
    check(&[
        (&["With --mca io romio321 the test passes.", error, ABORT], LibraryBug, Low),
        (&["With a coarser mesh the test passes.", error, ABORT], ApplicationAbort, High),
        (&["The same program works with Open MPI 4.1.", alias], MpiUsageError, High),
        (&["It hangs whenever the VPN is up."], NetworkUnreachable, Low),
    ]);
}

#[test]
fn time_that_should_have_been_enough() {
    check(&[
        (&["This run normally takes a minute.", LIMIT], Deadlock, Low),
        (&["My run never finishes.", LIMIT], TimeLimit, High),
        (&["My run is stuck and never finishes.", LIMIT], Deadlock, Medium),
        (&["My run never printed its result.", LIMIT], TimeLimit, High),
        (&["Monitoring the tide. Press Ctrl+C to stop.", LIMIT], TimeLimit, High),
        (
            &[
                "mpirun noticed that process rank 0 with PID 0 on node n1 exited on signal 12 (User defined signal 2).",
            ],
            TimeLimit,
            Low,
        ),
    ]);
}

#[test]
fn settings_that_explain_a_crash() {
    let (wide, queue) = (
        "LIBS = -lmkl_intel_ilp64 -lmkl_core",
        "UCX  ERROR failed to create RC QP TX wr:256: Cannot allocate memory",
    );
    let lifted = "$ ulimit -l unlimited";
    check(&[
        (&["call MPI_BCAST(n, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)", SEGV], MpiUsageError, Low),
        (&["call MPI_BCAST(n, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)", SEGV], Unknown, Low),
        (&[wide, SEGV], AbiMismatch, Low),
        (&[wide, "FFLAGS = -O2 -i8", SEGV], Unknown, Low),
        (&["export MPICH_GPU_SUPPORT_ENABLED=0", "Running on four GPUs", SEGV], GpuBufferUnsupported, Medium),
        (&[lifted, queue, "*** An error occurred in MPI_Alltoall"], ResourceLimit, Low),
    ]);
}

#[test]
fn ranks_that_miss_their_company() {
    let (two, four) = ("$ mpiexec -n 2 ./ping", "$ mpiexec -n 4 ./ping");
    let (wish, no_line) = (
        "This test needs exactly two processes",
        "[unset]: write_line error; fd=-1 buf=:cmd=abort exitcode=1",
    );
    let (size, setting) = ("Total number of message passing processes   1", "trial: processes=1 cores=8");
    check(&[
        (&[two, wish, wish], LauncherMismatch, High),
        (&[four, "ERROR: no restart file", ABORT, no_line], LauncherMismatch, High),
        (&["ERROR: no restart file", ABORT, no_line], ApplicationAbort, High),
        (&[four, "Each rank needs at least 2 GB", "Each rank needs at least 2 GB", LIMIT], TimeLimit, High),
        (&[size, size], LauncherMismatch, Medium),
        (&[setting, setting, SEGV], Unknown, Low),
    ]);
    assert_ne!(crate::diagnose([four, wish, wish].join("\n")).verdict.cause, LauncherMismatch);
}

#[test]
fn a_heading_is_the_reporters_too() {
    let bus = "srun: error: n1: task 0: Bus error (core dumped)";
    check(&[
        (&["### The job hangs in the second step"], Deadlock, Low),
        (&["The table lies in a window from MPI_Win_allocate_shared.", bus], ShmExhausted, Low),
    ]);
}

#[test]
fn ordinary_words_and_rows_are_no_evidence() {
    let (four, done) = ("$ mpirun -np 4 ./tide", "Simulation completed successfully");
    let (writers, abort) = (
        "Number of I/O tasks: 1",
        "Abort(1) on node 0 (rank 0 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 1) - process 0",
    );
    check(&[
        (&[four, writers, writers, done], NoFailure, High),
        (&[four, abort, abort], ApplicationAbort, High),
        (&["I still run into the same problem:", "xyz: bad magic number"], Unknown, Low),
        (
            &["The first results look fine, but later I get this:", "connect: No route to host"],
            NetworkUnreachable,
            Medium,
        ),
        (&["It normally takes 30 hours, but the limit is 24.", LIMIT], TimeLimit, High),
    ]);
}

#[test]
fn shared_memory_that_a_limited_address_space_cannot_take() {
    let refusal = "MPIDU_Init_shm_alloc(151).............: unable to allocate shared memory";
    check(&[(&[refusal], ShmExhausted, Medium), (&["$ ulimit -v 600000", refusal], OutOfMemory, Low)]);
}

#[test]
fn signs_of_tight_memory_and_of_a_size_that_is_none() {
    let (failed, killed) = (
        "State: FAILED (exit code 137)",
        "mpirun noticed that process rank 3 with PID 0 on node n1 exited on signal 9 (Killed).",
    );
    let refused = |bytes| format!("Error allocating {bytes} bytes: Cannot allocate memory");
    check(&[
        (&[failed, "Memory Efficiency: 99.87% of 16.00 GB"], OutOfMemory, Low),
        (&[failed, "Memory Efficiency: 9.87% of 16.00 GB"], Unknown, Low),
        (&["I see it climbing to 8 GB before that.", killed], OutOfMemory, Low),
        (&[&refused(68_719_476_736_u64)], OutOfMemory, High),
        (&[&refused(18_446_744_056_529_682_448)], OutOfMemory, Medium),
    ]);
}

#[test]
fn a_bad_access_beside_an_mpi_without_gpu_support() {
    let shown = |value| format!("mca:mpi:base:param:mpi_built_with_cuda_support:value:{value}");
    check(&[
        (&[&shown(false), SEGV], GpuBufferUnsupported, Low),
        (&[&shown(true), SEGV], Unknown, Low),
        (&["tide+rocm ^mpich@4.0.2~cuda~rocm", SEGV], GpuBufferUnsupported, Low),
        (&["tide~rocm ^mpich@4.0.2~cuda~rocm", SEGV], Unknown, Low),
    ]);
}

#[test]
fn a_lost_message_may_have_told_why_no_transport_is_left() {
    let lost = "[n1:6] [[1,0],0] ORTE_ERROR_LOG: Out of resource in file orte/util/show_help.c at line 501";
    let none = "BTLs attempted: self\n\nYour MPI job is now going to abort; sorry.";
    let end = "*** An error occurred in MPI_Init";
    check(&[
        (&[lost, none, end], ProviderUnavailable, Medium),
        (&[none, lost, end], ProviderUnavailable, High),
    ]);
}
