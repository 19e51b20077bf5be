//! Reports that set two runs, builds or readings side by side.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::fixture;
use crate::reports::{CMA, MEMLOCK, SEGV, check};

#[test]
fn a_run_that_works_beside_one_that_stops_at_a_warning() {
    let (one, two, done) = ("$ mpirun -n 1 ./tide", "$ mpirun -n 2 ./tide", "JOB DONE.");
    check(&[
        (&[one, done, two, MEMLOCK], MemlockLimit, Low),
        (&[two, MEMLOCK, one, done], MemlockLimit, Low),
        (&[one, done, two, MEMLOCK, done], NoFailure, High),
        (&[two, MEMLOCK, done, one, done], NoFailure, High),
        (&[two, done, MEMLOCK], NoFailure, High),
    ]);
}

#[test]
fn two_mpis_in_the_listings_of_one_process() {
    let open = "\tlibmpi.so.40 => /opt/ompi/lib/libmpi.so.40 (0x00007f2a10200000)";
    let mpich = "\tlibmpich.so.12 => /usr/lib/libmpich.so.12 (0x00007f2a0fc00000)";
    check(&[
        (&[SEGV, "$ ldd old/tide", open, "$ ldd new/tide", mpich], Unknown, Low),
        (&[SEGV, "$ ldd old/tide", open, "$ ldd new/tide", open, mpich], AbiMismatch, Medium),
        (&[SEGV, "$ ldd tide", open, "$ ldd libpetsc.so", mpich], AbiMismatch, Medium),
        (&[SEGV, "$ ldd libpetsc.so", mpich, "$ ldd tide", open], AbiMismatch, Medium),
    ]);
}

#[test]
fn a_crash_in_a_library_that_was_linked_twice() {
    let warning =
        |name| format!("ld: warning: {name}.so.5, needed by libtm.so, may conflict with {name}.so.15");
    let crash = "[n1:7] Signal: Segmentation fault (11)\n[n1:7] [ 1] /lib64/libhwloc.so.5(hwloc_bitmap_copy+0x12)[0x7f9d]";
    check(&[
        (&[&warning("libhwloc"), crash], AbiMismatch, Medium),
        (&[&warning("libgfortran"), crash], LibraryBug, Medium),
    ]);
}

#[test]
fn a_list_of_builds_that_work() {
    let fault = fixture("memory-fault/open-mpi");
    check(&[
        (&["It passes with 10.3, clang and icc. Valgrind reports nothing.", &fault], CompilerBug, Low),
        (&["It is right with -O1, -check all, 19.1 and gfortran.", &fault], CompilerBug, Low),
        (&["It passes with 10.3, clang and icc.", &fault], MemoryFault, Medium),
        (&["It works with two ranks, but with gcc and valgrind it fails too.", &fault], MemoryFault, High),
    ]);
}

#[test]
fn the_output_goes_before_the_reporters_reading_of_it() {
    let reading = "I think my MPI is not CUDA-aware.";
    check(&[
        (&[reading, "It fails in Docker.", CMA], CmaDenied, High),
        (
            &["I get CUDA driver version is insufficient for CUDA runtime version.", MEMLOCK],
            GpuToolkitMismatch,
            High,
        ),
    ]);
}

#[test]
fn misuse_that_the_launch_explains() {
    let early = "Attempting to use an MPI routine before initializing MPICH";
    let open_mpis = "Primary job  terminated normally, but 1 process returned";
    let abort = "Abort(205112838) on node 0 (rank 0 in comm 0): Fatal error in internal_Send: Invalid rank, error stack:";
    let refusal = |size| {
        format!("internal_Send(78).: Invalid rank has value 2 but must be nonnegative and less than {size}")
    };
    check(&[
        (&[early, open_mpis], AbiMismatch, Medium),
        (&[early], MpiUsageError, High),
        (&["$ mpiexec -n 2 ./ring", abort, &refusal(1)], LauncherMismatch, Medium),
        (&["$ mpiexec -n 2 ./ring", abort, &refusal(2)], MpiUsageError, High),
    ]);
}

#[test]
fn headings_that_name_the_compilers() {
    for (good, bad) in
        [("With gcc 12:", "With pgcc:"), ("### Built with `gcc`", "### Built with `pgcc` 19.4")]
    {
        let verdict = crate::diagnose([good, "Test PASSED", bad, SEGV].join("\n")).verdict;
        assert_eq!((verdict.cause, verdict.culprit.as_deref()), (CompilerBug, Some("pgcc")), "{bad}");
    }
    check(&[
        (&["With gcc:", "CC = gcc", "With pgcc:", "CC = pgcc", SEGV], Unknown, Low),
        (&["With gcc:", SEGV, "With pgcc:", SEGV], Unknown, Low),
        (&["With mpicc:", "Test PASSED", "With mpiicc:", SEGV], Unknown, Low),
        (&["With gcc:", "$ ./sum 10", "Test PASSED", "With pgcc:", "$ ./sum 99999", SEGV], Unknown, Low),
    ]);
}

#[test]
fn modules_that_disagree_are_only_a_guess_beside_another_failure() {
    let modules = "Currently Loaded Modules:\n  1) nvhpc/22.2   2) cuda/11.7.0";
    check(&[
        (&[modules, SEGV], GpuToolkitMismatch, Low),
        (&[modules, "srun: error: n1: task 3: Killed"], Unknown, Low),
    ]);
}

#[test]
fn a_launcher_that_cannot_start_a_thread_has_its_interfaces() {
    let (thread, sequel) = (
        "[n1:7] Unable to start listen thread",
        "No network interfaces were found for out-of-band communications.",
    );
    check(&[(&[thread, sequel], ResourceLimit, High), (&[sequel], NetworkUnreachable, High)]);
}
