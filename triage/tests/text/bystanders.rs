//! Loud errors that are not why the job failed, or that name the wrong cause.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::diagnose;
use crate::framing::LOADER;
use crate::reports::{ABORT, LIMIT, SEGV, TRUNCATE, check};

const WORK: &str = "Loop time of 2.5 on 4 procs for 200 steps with 32000 atoms";

#[test]
fn a_helper_that_the_loader_could_not_start() {
    let (helper, done) = (LOADER.replace("probe", "/usr/bin/nvidia-smi"), "Total wall time: 0:00:02");
    let git = "git: /conda/lib/libz.so.1: version `ZLIB_1.2.9' not found (required by git)";
    check(&[
        (&[&helper, WORK, done], NoFailure, High),
        (&[git, WORK, LIMIT], TimeLimit, High),
        (&["Failed to initialize NVML: Driver/library version mismatch", WORK, done], NoFailure, High),
        (&[&helper], MissingLibrary, Low),
        (&[LOADER, WORK, LIMIT], MissingLibrary, Medium),
        (&[LOADER, LIMIT], MissingLibrary, High),
        (&[LOADER, TRUNCATE], MissingLibrary, Medium),
    ]);
}

#[test]
fn a_message_that_is_searched_for() {
    check(&[
        (&["+ grep -c 'MPI_ERR_TRUNCATE' old.log", LIMIT], TimeLimit, High),
        (&["$ grep MPI_ERR out.log", "*** MPI_ERR_TRUNCATE: message truncated"], MpiUsageError, High),
        (&["There is no `MPI_ERR_TRUNCATE` line and no `DUE TO TIME LIMIT`.", LOADER], MissingLibrary, High),
    ]);
}

#[test]
fn a_compiler_or_loader_that_met_a_limit() {
    let (crash, request) =
        ("clang: error: clang frontend command failed due to signal", "Please submit a full bug report,");
    let unopened = |reason| format!("{LOADER}: {reason}");
    check(&[
        (&["clang: error: unable to execute command: Killed", crash], OutOfMemory, High),
        (&["clang: error: unable to execute command: Segmentation fault", crash], CompilerBug, High),
        (
            &["g++: internal compiler error: File size limit exceeded signal terminated program as", request],
            ResourceLimit,
            High,
        ),
        (&[&unopened("Error 24")], ResourceLimit, High),
        (&[&unopened("Too many open files")], ResourceLimit, High),
        (&[&unopened("Cannot allocate memory")], OutOfMemory, High),
    ]);
}

#[test]
fn builds_that_differ_for_a_plain_reason() {
    let (gnu, intel) = ("$ gfortran t.f90 && ./a.out", "$ ifort t.f90 && ./a.out");
    let crash = "forrtl: severe (174): SIGSEGV, segmentation fault occurred";
    let is_blamed = |lines: &[&str]| {
        diagnose([&[gnu, "done", intel], lines].concat().join("\n")).verdict.cause == CompilerBug
    };
    assert!(is_blamed(&[crash]));
    assert!(!is_blamed(&["bash: ifort: command not found"]));
    assert!(!is_blamed(&["t.f90:3: undefined reference to `mpi_init_'", "ld: error: link failed"]));
    assert!(!is_blamed(&[crash, "$ ulimit -s unlimited", "$ ./a.out", "done"]));
    assert!(!is_blamed(&[crash, "$ ifort -heap-arrays t.f90 && ./a.out", "done"]));
}

#[test]
fn what_follows_an_exception_or_a_kernels_assertion() {
    let watchdog = "[rank0]:[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=12)";
    let assertion =
        "Indexing.cu:1146: select: block: [12,0,0], thread: [96,0,0] Assertion `index < size` failed.";
    let blas = "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`";
    check(&[
        (&["[rank3]: KeyError: 'labels'", watchdog], ApplicationAbort, High),
        (&[assertion, blas, ABORT], ApplicationAbort, High),
        (&[blas], OutOfMemory, High),
    ]);
}

#[test]
fn an_illegal_instruction_on_purpose() {
    let signal = "Program received signal SIGILL, Illegal instruction.";
    check(&[
        (
            &[signal, "0x0000fffff7a1b2c0 in _armv8_sve_probe () from /lib64/libcrypto.so.3", LIMIT],
            TimeLimit,
            High,
        ),
        (&["Unreachable reached at 0x7f3a1b2c3d4e", "signal (4): Illegal instruction"], CompilerBug, Medium),
    ]);
}

#[test]
fn a_bad_address_is_a_gpus_only_in_a_job_that_has_one() {
    let refused = "process_vm_readv: Bad address";
    check(&[
        (&[refused], GpuBufferUnsupported, Medium),
        (&["It runs on the A100 nodes with CUDA 12.", refused], GpuBufferUnsupported, High),
    ]);
}

#[test]
fn a_modules_whole_name_tells_the_mpi() {
    let unaware = "[0]PETSC ERROR: PETSc is configured with GPU support, but your MPI is not GPU-aware.";
    for (module, variable) in
        [("cray-mpich/8.1.28", "MPICH_GPU_SUPPORT_ENABLED"), ("intel-oneapi-mpi/2021.9.0", "I_MPI_OFFLOAD")]
    {
        let remedies = diagnose(format!("  1) {module}\n{unaware}")).verdict.remedies;
        assert!(remedies.iter().any(|remedy| remedy.env.contains_key(variable)), "{module}");
    }
}

#[test]
fn the_kernel_killed_another_process() {
    let kill = "[1234.5678] Out of memory: Killed process 991 (chrome) total-vm:100kB, anon-rss:10kB";
    let killed = SEGV.replace("11 (Segmentation fault)", "9 (Killed)");
    check(&[
        (&[kill, "$ mpirun -n 4 ./tide", TRUNCATE], MpiUsageError, High),
        (&["$ mpirun -n 4 ./tide", SEGV, kill], OutOfMemory, Medium),
        (&["$ mpirun -n 4 ./tide.sh", SEGV, kill], OutOfMemory, High),
        (&[SEGV, kill], OutOfMemory, High),
        (&["$ mpirun -n 4 ./chrome", SEGV, kill], OutOfMemory, High),
        (&[&killed, kill], OutOfMemory, High),
        (&[kill], OutOfMemory, High),
    ]);
}

#[test]
fn a_lack_of_memory_that_the_program_got_over() {
    let lack = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB";
    let (retry, done) = ("Retrying with batch size 16", "Training completed successfully");
    check(&[
        (&[lack, retry, done], NoFailure, High),
        (&[&lack.replace("RuntimeError", "torch.OutOfMemoryError"), retry, done], NoFailure, High),
        (&[lack, retry, lack], OutOfMemory, High),
        (&["srun: error: n1: task 3: Out Of Memory", "Skipping batch 2", done], OutOfMemory, High),
        (&[lack, retry, lack, done], OutOfMemory, High),
        (&[lack, "Retrying with a smaller batch size does not help."], OutOfMemory, High),
        (&[lack, retry, "srun: error: n1: task 0: Exited with exit code 1"], OutOfMemory, High),
        (&[lack, WORK, LIMIT], OutOfMemory, Medium),
    ]);
}

#[test]
fn a_message_that_a_reply_asks_about() {
    let killed = "srun: error: n4: task 9: Killed";
    check(&[
        (
            &[
                killed,
                "Do you see something like this?",
                "",
                LIMIT,
                "",
                "or",
                "",
                "Out of memory: Killed process 12",
            ],
            Unknown,
            Low,
        ),
        (
            &[killed, "When I look in dmesg I find lines like this:", "", "Out of memory: Killed process 12"],
            OutOfMemory,
            High,
        ),
        (&[r#"Why does it say "Out of memory: Killed process 12"?"#], OutOfMemory, High),
        (&["CUDA error: out of memory. If you see `python` in nvidia-smi, end it."], OutOfMemory, High),
        (&[killed, r#"Do you see "Out of memory: Killed process 12" in dmesg?"#], Unknown, Low),
        (&[killed, "It could be much. If the log says `DUE TO TIME LIMIT`, ask for more."], Unknown, Low),
        (
            &[killed, r#"I did check for that. I see "Out of memory: Killed process 12" in dmesg."#],
            OutOfMemory,
            High,
        ),
    ]);
}

#[test]
fn a_commits_subject_and_a_scripts_comment() {
    let (damage, passed) = ("double free or corruption (out)", "100% tests passed, 0 tests failed out of 2");
    check(&[
        (&[&format!("HEAD is now at 1ab23c4 Fix {damage}"), passed], NoFailure, High),
        (&["$ git log --oneline", "1ab23c4 Fix a segmentation fault", passed], NoFailure, High),
        (&[&format!("c001a02 tide: {damage}")], MemoryFault, High),
        (&["#!/bin/sh", &format!("# fails with: {damage}")], MemoryFault, High),
        (&[&format!("+ echo 'no {damage}'"), passed], NoFailure, High),
        (&["#!/bin/sh", &format!("# against {damage}"), "export MALLOC_CHECK_=0", passed], NoFailure, High),
        (&["#!/bin/sh", "# one node", "mpirun -n 2 ./tide", damage], MemoryFault, High),
    ]);
}

#[test]
fn torchruns_own_traceback_only_tells_of_a_rank() {
    let traceback = "Traceback (most recent call last):\ntorch.distributed.elastic.multiprocessing.errors.ChildFailedError:";
    let killed = "failed (exitcode: -9) local_rank: 0 (pid: 12) of binary: python";
    assert_eq!(diagnose([killed, traceback].join("\n")).verdict.suspects[0], OutOfMemory);
}

#[test]
fn a_crash_in_a_profiler_may_not_be_the_programs() {
    let crash = |library| {
        format!(
            "[n1:7] Signal: Segmentation fault (11)\n[n1:7] Failing at address: 0xb0\n\
         [n1:7] [ 1] /lib/{library}.so(look_up+0x12)[0x7f9d]\n[n1:7] [ 2] ./tide(main+0x12)[0x4012]"
        )
    };
    check(&[(&[&crash("libmesh")], MemoryFault, High), (&[&crash("libdarshan")], MemoryFault, Medium)]);
}
