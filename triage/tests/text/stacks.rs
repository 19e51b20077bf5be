//! What the frames of another tool's stack tell beyond whose they are.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::reports::{LIMIT, check};

const SEGV: &str = "Program received signal SIGSEGV, Segmentation fault.";
const MAIN: &str = "#1  0x0000000000401000 in main () at tide.c:9";

#[test]
fn a_format_of_its_own_still_shows_mpi() {
    let signal = "SIGFPE signal intercepted!";
    check(&[
        (&[signal, "  1: 0x2b41a2c1 <ucp_ep_create+0x1a0>  (libucp.so.0)"], FpTrapInLibrary, Medium),
        (&["Signal: Segmentation fault (11)", "opal_progress", "PMPI_Barrier", "tide"], LibraryBug, Medium),
        (&["Segmentation fault", "MPIR_Bcast_impl(1369).......: Failure"], Unknown, Low),
        (&["Segmentation fault", "MPI_Barrier(MPI_COMM_WORLD);"], Unknown, Low),
        (&["Segmentation fault", "MPI_Init 0.52 1", "MPI_Allreduce 12.1 400"], Unknown, Low),
        (&["opal_progress", "PMPI_Barrier"], Unknown, Low),
    ]);
}

#[test]
fn a_signals_code_in_other_words() {
    let frame = "[n1:7] [ 1] ./tide(main+0x96) [0x400c2a]";
    let table = [
        "forrtl: severe (174): SIGBUS, bus error occurred",
        "tide  00000000006B21C7  _intel_fast_memset  Unknown  Unknown",
    ];
    check(&[
        (
            &["[n1:7] Signal: Floating point exception (8)", "[n1:7] Signal code:  (1)", frame],
            IntegerDivide,
            High,
        ),
        (&table, ShmExhausted, Low),
        (
            &["*** Caught a fatal signal (proc 2): SIGSEGV(11)", "#0  walk ()", "#1  main ()"],
            MemoryFault,
            Medium,
        ),
    ]);
}

#[test]
fn a_warning_takes_no_frames_from_the_signal_after_it() {
    let report = [
        "forrtl: warning (406): fort: (1): In call to STEP, an array temporary was created for argument #1",
        "forrtl: severe (174): SIGSEGV, segmentation fault occurred",
        "Image              PC                Routine            Line        Source",
        "tide               0000000001637AC7  halo_                      88  halo.f90",
    ];
    check(&[(&report, MemoryFault, Medium)]);
}

#[test]
fn the_innermost_frame_names_the_mistake() {
    let top = |function: &str| format!("#0  0x00007f0000001000 in {function}");
    let (old, new) = (
        "hwloc_bitmap_copy () from /lib/libhwloc.so.5",
        "#1  0x00007f0000002000 in hwloc_adopt () from /opt/libhwloc.so.15",
    );
    let from_mpi = "#1  0x00007f0000002000 in MPL_gpu_finalize () from /lib/libmpi.so.12";
    check(&[
        (&[SEGV, &top("pmpi_send_ ()"), MAIN], MpiUsageError, Medium),
        (&[SEGV, &top("PMPI_Send ()"), MAIN], MemoryFault, Medium),
        (&[SEGV, &top(old), new], AbiMismatch, Medium),
        (
            &[SEGV, &top("PMPI_Comm_size ()"), "#1  0x0000000000402000 in MKLMPI_Comm_size ()"],
            AbiMismatch,
            Medium,
        ),
        (&[SEGV, &top("?? () from /lib/libcuda.so.1"), from_mpi], LibraryBug, Low),
        (
            &[
                "Program received signal SIGABRT, Aborted.",
                &top("__fortify_fail () from /lib/libc.so.6"),
                MAIN,
            ],
            MemoryFault,
            High,
        ),
        (
            &[
                "Program received signal SIGFPE, Arithmetic exception.",
                &top("ieeeck_ () from /lib/liblapack.so.3"),
            ],
            FpTrapInLibrary,
            High,
        ),
    ]);
}

#[test]
fn a_threads_guard_page() {
    let signal = "[n1:7:1:9] Caught signal 11 (Segmentation fault: invalid permissions for mapped object at address 0x2b91c7dffff8)";
    let unmapped = "[n1:7:1:9] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x7f8a22289898)";
    let under = |function| [signal, " 0 0x000000000041d2a7 flux_()  flux.f90:88", function];
    check(&[
        (&under(" 1 0x000000000041f0b3 rhs_._omp_fn.0()  rhs.f90:40"), StackOverflow, Medium),
        (&under(" 1 0x000000000041f0b3 rhs_()  rhs.f90:40"), MemoryFault, Medium),
        (&[unmapped, " 0 0x000000000041f0b3 rhs_._omp_fn.0()  rhs.f90:40"], MemoryFault, Medium),
        (&[unmapped, " 0 0x000000000041f0b3 rhs_()  rhs.f90:40"], MemoryFault, High),
    ]);
}

#[test]
fn an_interpreters_frames_blame_nobody() {
    let frame = r#"  File "tide.py", line 14 in <module>"#;
    check(&[
        (
            &["It sends CuPy arrays.", "Fatal Python error: Segmentation fault", frame],
            GpuBufferUnsupported,
            Low,
        ),
        (&["Fatal Python error: Floating point exception", frame], FpException, Low),
        (&["Fatal Python error: Illegal instruction", frame], IsaMismatch, Medium),
    ]);
}

#[test]
fn a_frame_that_the_debugger_cannot_read() {
    let top = |address| {
        format!(
            "#0  0x0000000000401000 in put (h=<error reading variable: Cannot access memory at address {address}>) at tide.c:52"
        )
    };
    check(&[
        (&[SEGV, &top("0x7fffe77ff0a8"), MAIN], StackOverflow, Low),
        (&[SEGV, &top("0x10"), MAIN], MemoryFault, Medium),
    ]);
}

#[test]
fn crays_walkback_starts_at_the_outermost_frame() {
    let report = [
        "ATP Stack walkback for Rank 12 starting:",
        "  MPI_Barrier@0x2b1c4a1",
        "  combine$tide_@tide.f90:141",
        "ATP Stack walkback for Rank 12 done",
        "Process died with signal 11: 'Segmentation fault'",
    ];
    let verdict = crate::diagnose(report.join("\n")).verdict;
    assert_eq!((verdict.cause, verdict.ranks, verdict.facts.line), (MemoryFault, vec![12], Some(141)));
}

#[test]
fn an_abort_in_a_handler_of_failed_transfers() {
    let (abort, top) =
        ("Program received signal SIGABRT, Aborted.", "#0  0x7f10 in ucs_fatal_error_message ()");
    check(&[
        (&[abort, top, "#1  0x7f20 in uct_ib_mlx5_completion_with_err ()"], FabricLinkError, Low),
        (&[abort, top, "#1  0x7f20 in uct_mm_iface_progress ()"], LibraryBug, Low),
    ]);
}

#[test]
fn gfortrans_frames_without_names() {
    let under = |signal: &str, caller: &str| {
        let nameless: String = (0..8).map(|at| format!("#{at}  0x7f3a64a2b3c{at} in ???\n")).collect();
        format!("Program received signal {signal}\nBacktrace for this error:\n{nameless}{caller}")
    };
    let bus = "SIGBUS: Access to an undefined portion of a memory object.";
    check(&[
        (&[&under(bus, "#8  0x401000 in __comms_MOD_my_mpi_start")], ShmExhausted, Low),
        (&[&under(bus, "#8  0x401000 in __solver_MOD_step")], MemoryFault, Low),
    ]);
}

#[test]
fn a_debuggers_stack_before_the_time_limit() {
    let waiting = "#0  0x00007f10 in PMPI_Recv () from /lib/libmpi.so.12";
    check(&[
        (&[waiting, MAIN, LIMIT], Deadlock, Medium),
        (&[waiting, MAIN, &"step 12 done\n".repeat(9), LIMIT], TimeLimit, Medium),
        (&["#0  0x00401100 in relax () at tide.c:4", MAIN, LIMIT], TimeLimit, High),
    ]);
}

#[test]
fn gfortran_prints_no_stack_after_an_overflow() {
    let frames = "#0  0x401100 in step\n\tat tide.f90:4\n#1  0x401000 in main\n\tat tide.f90:9";
    let ucx = "[n1:7:0:7] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x7ffd3a1b2ff8)\n\
               ==== backtrace (tid: 7) ====\n 0 0x0000000000401100 step()  tide.f90:4";
    let own = "Program received signal SIGSEGV: Segmentation fault - invalid memory reference.";
    check(&[
        (&[own, frames], MemoryFault, High),
        (&[own, "#0  0x401100 in step\n\tat tide.f90:4"], MemoryFault, Medium),
        (&[SEGV, frames], MemoryFault, Medium),
        (&[ucx, own, frames], StackOverflow, Medium),
    ]);
}

#[test]
fn a_list_of_signals_is_no_crash() {
    check(&[(&["ENV[\"UCX_ERROR_SIGNALS\"] = \"SIGILL,SIGBUS,SIGFPE\""], Unknown, Low)]);
}

#[test]
fn a_fortified_call_blames_its_caller() {
    let stack = |caller| {
        format!(
            "*** buffer overflow detected ***: terminated\n\
             #4  0x00007ffff7c48c16 in __chk_fail () from /lib/libc.so.6\n\
             #5  0x00007ffff7c484d5 in __snprintf_chk () from /lib/libc.so.6\n\
             #6  0x00007ffff7f7d8a1 in {caller}\n#7  0x0000555555557a2c in main ()"
        )
    };
    check(&[
        (&[&stack("uct_tcp_query_devices () from /lib/libuct.so.0")], LibraryBug, Medium),
        (&[&stack("write_title () at tide.c:12")], MemoryFault, High),
    ]);
}

#[test]
fn the_frames_of_dmlc() {
    let verdict = crate::diagnose(
        "Segmentation fault: 11\n[bt] (0) /opt/lib/libtide.so(advance+0x2a) [0x7ff62ff5f29a]",
    )
    .verdict;
    assert_eq!(verdict.facts.function.as_deref(), Some("advance"));
}

#[test]
fn a_fault_in_the_stack_probe() {
    let stop = "* thread #1, stop reason = EXC_BAD_ACCESS (code=2, address=0x16f603ff8)";
    let probe = "  * frame #0: 0x000000018c2a1b50 libsystem_pthread.dylib`___chkstk_darwin + 60";
    check(&[(&[stop, probe, "    frame #1: 0x0000000100003a1c jacobi`main + 36"], StackOverflow, High)]);
}

#[test]
fn a_stack_under_a_reporters_word_for_the_signal() {
    let caller = "#1  0x0000000000402ce0 in main (argc=1) at tide.c:27";
    for top in [
        "in psm2_mq_get_stats () from /usr/lib64/libpsm2.so.2",
        "in c4iw_poll_cq (cq=0x7f00) at src/cq.c:162",
    ] {
        let top = format!("#0  0x00002aaac3e9b13a {top}");
        check(&[(&["The program gets a SEGV when it starts.", &top, caller], LibraryBug, Medium)]);
    }
}
