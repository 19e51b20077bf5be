//! Which lines after a message show that the job went on, and which are the reporter's.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::reports::{MEMLOCK, check};

#[test]
fn a_reporters_lines_after_an_error_are_no_sign_of_life() {
    let form = "Version 3.1\nUbuntu 22.04\nFour nodes\nBuilt from source\nInput attached\nCommit 3fa2";
    let (unknown, petsc) = ("ERROR: no restart file for step 12", "[0]PETSC ERROR: Unknown solver type");
    check(&[
        (&[unknown, form, form], NoFailure, Low),
        (&["```", unknown, "```", form, form], ApplicationAbort, Low),
        (&["```", unknown, form, form, "```"], NoFailure, Low),
        (&["```mpirun -n 2 ./tide```", "```", unknown, "```", form, form], ApplicationAbort, Low),
        (&[petsc, form], Unknown, Low),
        (&["./tide: error while loading shared libraries: libmpi.so.40", form], MissingLibrary, Low),
        (&["p2p.cc:12 NCCL WARN Cuda failure 800 'operation not permitted'"], Unknown, Low),
    ]);
}

#[test]
fn other_output_beneath_an_error_is_not_the_jobs() {
    let error = "[n1:11] PMIX ERROR: BAD-PARAM in file src/dstore/pmix_esh.c at line 996";
    let listing = "CA 'mlx5_0'\nNumber of ports: 1\nPort 1:\nState: Active\nRate: 100\nBase lid: 7";
    let remark = "The same input was used for all of the runs.\n".repeat(6);
    check(&[
        (&[error, listing], NoFailure, Low),
        (&[error, "$ ./tide", listing], NoFailure, Low),
        (&[error, "$ ibstat", listing], LauncherMismatch, Low),
        (&[error, "The state of the ports:", "```", listing, "```"], LauncherMismatch, Low),
        (
            &[error, "Currently Loaded Modules:", &"  1) zlib/1.2   2) git/2.30\n".repeat(6)],
            LauncherMismatch,
            Low,
        ),
        (&[error, &remark], LauncherMismatch, Low),
    ]);
}

#[test]
fn a_table_of_figures_shows_a_job_at_work() {
    check(&[
        (&[MEMLOCK, "0  1.20", "1  1.21", "2  1.22", "4  1.30", "8  1.41"], NoFailure, Low),
        (&[MEMLOCK, "12 0", "13 0", "14 0", "... ...", "- -"], MemlockLimit, Low),
    ]);
}

#[test]
fn harmless_lines_that_sound_like_errors() {
    let unlink = "mm_posix.c:291  UCX  ERROR shm_unlink(/ucx_shm_posix_78) failed: No such file or directory";
    let unknown = "worker.c:291  UCX  ERROR failed to do something";
    check(&[
        (&[unlink], NoFailure, Low),
        (&[unknown], Unknown, Low),
        (&["NCCL WARN NET/IB : mlx5_0:1 Got async error event: port active"], NoFailure, Low),
        (
            &["tide.py:31: RuntimeWarning: invalid value encountered in multiply", "run complete"],
            NoFailure,
            Medium,
        ),
        (
            &["My job exits normally, with this warning:", "[WARNING] yaksa: 2 leaked handle pool objects"],
            NoFailure,
            Low,
        ),
    ]);
}

#[test]
fn a_jobs_steps_are_its_own_wherever_they_stand() {
    let steps: String = (0..12).map(|step| format!("iter {step} residual 2.5e-0{step}\n")).collect();
    check(&[
        (&[MEMLOCK, "*** TIDE version 3.2 ***", &steps], NoFailure, Low),
        (&[MEMLOCK, "### Version 3.2", &steps], NoFailure, Low),
        (&[MEMLOCK, "Currently Loaded Modules:", "  1) zlib/1.2", &steps], NoFailure, Low),
        (&["```", MEMLOCK, "```", "```", &steps, "```"], NoFailure, Low),
        (&["#    the job hangs if this is not set", &steps, "Elapsed time 12 s"], NoFailure, High),
        (&["ERROR: negative density in cell", &"0.12 0.33 -1.2\n".repeat(8)], ApplicationAbort, Low),
    ]);
}

#[test]
fn open_mpi_may_do_without_its_shared_memory() {
    let full = "It appears as if there is not enough space for /dev/shm/vader_segment.n1.0 (the shared-memory backing file).";
    check(&[
        (&[full, "Simulation completed successfully"], NoFailure, Medium),
        (&[full, "Hello from rank 1 of 2"], ShmExhausted, Medium),
        (&[full, "*** An error occurred in MPI_Win_allocate_shared"], ShmExhausted, High),
    ]);
}
