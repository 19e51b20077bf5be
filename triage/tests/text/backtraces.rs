use fabtrace_record::{FpException, Signal};
use fabtrace_triage::cause::Cause;

use crate::{diagnose, read, verdict_of};

/// For each process, the functions of its stack.
fn stacks(text: &str) -> Vec<Vec<String>> {
    let names = |stack: Vec<fabtrace_record::Frame>| {
        stack.into_iter().map(|frame| frame.function.unwrap_or_default()).collect()
    };
    read(text).witnesses.into_iter().map(|witness| names(witness.record.stack)).collect()
}

#[test]
fn each_format_blames_the_frame_beneath_the_handlers() {
    for (name, function, line) in [
        ("integer-divide/not-fp-exception", "split_rows", None),
        ("shm-exhausted/bus-error", "uct_mm_iface_recv_desc_init", Some(602)),
        ("fp-trap-in-library/intel-fortran", "hwloc_distances_a", None),
        ("fp-exception/not-fp-trap-in-library", "energy_", Some(88)),
        ("memory-fault/not-library-bug", "add_pairs_", Some(17)),
        ("fp-exception/not-integer-divide", "viscosity_", None),
        ("application-abort/not-isa-mismatch", "pick_scheme", Some(14)),
        ("deadlock/debugger", "norm", Some(22)),
        ("library-bug/not-memory-fault", "vrb_getinfo", None),
        ("memory-fault/petsc", "FormFunction", Some(120)),
        ("fp-exception/openfoam", "Foam::divide", None),
        ("unknown/python", "gather_all", Some(31)),
        ("gpu-buffer-unsupported/julia", "opal_convertor_pack", None),
        ("memory-fault/not-stack-overflow", "read_mesh", Some(41)),
        ("stack-overflow/sanitizer", "refine", Some(31)),
        ("memory-fault/gdb-stop-line", "fill_halo", Some(44)),
        ("memory-fault/lldb", "update", Some(31)),
        ("library-bug/mvapich", "rdma_open_hca", None),
        ("library-bug/macos", "opal_hwloc_base_get_topology", None),
        ("library-bug/raised-again", "hwloc_topology_load", None),
        ("shm-exhausted/nearest-symbols", "ncclShmOpen", Some(52)),
    ] {
        let facts = verdict_of(name).facts;
        assert_eq!((facts.function.as_deref(), facts.line), (Some(function), line), "{name}");
    }
}

#[test]
fn a_trap_gives_its_facts() {
    let verdict = verdict_of("fp-trap-in-library/mpich-ucx");
    assert_eq!(verdict.culprit.as_deref(), Some("libucp.so.0"));
    assert_eq!(
        (verdict.facts.signal, verdict.facts.fp_exception),
        (Some(Signal::FPE), Some(FpException::Invalid))
    );
    assert_eq!(verdict_of("fp-exception/openfoam").ranks, [1, 3]);
}

#[test]
fn an_instruction_and_the_cpus_flags_name_the_extension() {
    let verdict = verdict_of("isa-mismatch/gdb-instruction-and-flags");
    assert_eq!(verdict.facts.instruction.as_deref(), Some("vinserti128"));
    assert_eq!(
        (verdict.facts.missing_isa, verdict.facts.call.as_deref()),
        (vec!["avx2".to_owned()], Some("fi_getinfo"))
    );

    let without_flags = verdict_of("isa-mismatch/kernel-trap");
    assert!(without_flags.summary.contains("AVX512F") && without_flags.facts.missing_isa.is_empty());
}

#[test]
fn open_mpis_pieces_go_to_their_own_processes() {
    let log = "\
[a:1] Signal: Segmentation fault (11)
[a:2] Signal: Segmentation fault (11)
[a:1] [ 0] [a:2] /lib/libc.so.6(+0x3c050)[0x7f1100000050]
[a:1] [ 1] [ 0] ./app(first+0x1)[0x551100000001]
[a:1] [ 2] /lib/libc.so.6(+0x3c050)[0x7f2200000050]
./app(one+0x1)[0x551100000002]
[a:1] [ 3] [a:2] [ 1] ./app(second+0x1)[0x552200000001]
./app(main+0x1)[0x551100000003]
[a:1] *** End of error message ***
[a:2] [ 2] ./app(main+0x1)[0x552200000003]
[a:2] *** End of error message ***";
    assert_eq!(stacks(log), [vec!["first", "one", "main"], vec!["second", "main"]]);
}

#[test]
fn untagged_stacks_are_told_apart_by_their_numbers() {
    let heading = "Program received signal SIGSEGV: Segmentation fault - invalid memory reference.\n";
    let log = format!(
        "{heading}{heading}#0  0x401 in a\n#0  0x402 in b\n#1  0x403 in c\n#2  0x404 in main\n#1  0x405 in main\n"
    );
    assert_eq!(stacks(&log), [vec!["a", "c", "main"], vec!["b", "main"]]);
}

#[test]
fn a_frame_that_mail_cut_in_the_middle_is_whole() {
    let log = "> [a:1] Signal: Aborted (6)\n> [a:1] [ 0]\n> /opt/lib/mca_pml_p\n> ami.so(process_r\n> ndv+0x46c)\n> [0x2000a80159ac]\n";
    let frame = &read(log).witnesses[0].record.stack[0];
    assert_eq!(
        (frame.module.as_deref(), frame.function.as_deref()),
        (Some("/opt/lib/mca_pml_pami.so"), Some("process_rndv"))
    );
}

#[test]
fn a_cores_stack_is_read_beneath_the_signal_frame() {
    let log = "\
Program terminated with signal SIGSEGV, Segmentation fault.
#0  0x00007f10 in raise () from /lib64/libpthread.so.0
#1  0x00007f20 in ucs_error_signal_handler () from /lib64/libucs.so.0
#2  <signal handler called>
#3  0x00000401 in relax (grid=0x0,
    n=64) at relax.c:8";
    let verdict = diagnose(log).verdict;
    assert_eq!((verdict.cause, verdict.facts.line), (Cause::MemoryFault, Some(8)));
}

#[test]
fn open_mpis_frames_without_addresses_and_on_macos() {
    let heading = "*** Process received signal ***\nSignal: Segmentation fault (11)\n";
    for frames in [
        "[ 0] /lib/libc.so.6(+0x42520)\n[ 1] ./tide(step(int)+0x49)\n[ 2] ./tide(step_with_signal_handler(int)+0xaf)",
        "[ 0] 0 libsystem_platform.dylib 0x00007fff20428d7d _sigtramp + 29\n[ 1] 0 tide 0x0000000105bdbdc0 step + 128",
    ] {
        let verdict = diagnose(format!("{heading}{frames}")).verdict;
        assert_eq!(verdict.cause, Cause::MemoryFault, "{frames}");
        assert!(verdict.facts.function.unwrap().starts_with("step") && !verdict.summary.contains("handler"));
    }
}

#[test]
fn a_stack_takes_no_frames_from_a_deeper_one_after_it() {
    let shown = |names: &[&str]| {
        let frames = names.iter().enumerate().map(|(at, name)| format!("#{at}  0x40{at} in {name} ()\n"));
        frames.collect::<String>()
    };
    let (first, second) = (["a", "b", "c", "main"], ["d", "e", "f", "g", "h", "main"]);
    assert_eq!(stacks(&(shown(&first) + "\n" + &shown(&second))), [first.to_vec(), second.to_vec()]);

    let paused =
        shown(&["a", "b", "c"]) + &shown(&["d", "e", "f"]) + "#3  0x403 in g ()\n#3  0x403 in h ()\n";
    assert_eq!(stacks(&paused), [["a", "b", "c", "g"], ["d", "e", "f", "h"]]);
}

#[test]
fn the_innermost_function_in_further_formats() {
    let ucx = "[n1:7:0:7] Caught signal 4 (Illegal instruction: illegal operand)
 0  /lib/libucs.so.0(ucs_handle_error+0x2e4) [0x7f3c1c1a6b14]
 1  /lib/libc.so.6(+0x42520) [0x7f3c2a442520]
 2  ./tide(step+0x99) [0x40b2a9]";
    let inlined = r#"Stack trace (most recent call last):
#1    Source "grid.cpp", line 77, in fill [0x55ab01]
#0  | Source "grid.hpp", line 12, in step
Segmentation fault (Address not mapped to object [0x8])"#;
    let import = r#"Fatal Python error: Illegal instruction
  File "<frozen importlib._bootstrap>", line 241 in _call_with_frames_removed
  File "tide.py", line 62 in step"#;
    let charm = "Reason: Segmentation fault
[2] Stack Traceback:
  [2:0] libc.so.6 0x7f11a0e3ef20
  [2:1] tide 0x51b0cb step(int)
  [2:2] tide 0x4e7a12 main";
    let java = "#  SIGSEGV (0xb) at pc=0x00007f6dc0429125, pid=15124, tid=15128
# Problematic frame:
# C  [libtide.so+0x1125]  step+0xc";
    let whole = java.replace("libtide.so", "libc.so.6").replace("step", "memcpy")
        + &"\n#".repeat(30)
        + "\nNative frames: (C=native code)\nC  [libc.so.6+0x12]  memcpy+0x1\nC  [libtide.so+0x1125]  step+0xc";
    let core = "#0  0x4011 in step () at tide.c:6\n#1  0x4022 in main () at tide.c:9\nProgram terminated with signal SIGSEGV, Segmentation fault.";
    for report in [ucx, inlined, import, charm, java, &whole, core] {
        let verdict = diagnose(report).verdict;
        assert_eq!(verdict.facts.function.as_deref(), Some("step"), "{report}");
        assert_ne!(verdict.culprit.as_deref(), Some("libc.so.6"));
    }
    let excerpt = "\nNative frames: (C=native code)\nC  [libmpi.so.40+0x12]  MPI_Send+0x1";
    assert_eq!(diagnose(core.to_owned() + excerpt).verdict.facts.function.as_deref(), Some("step"));
    let divide = java.replace("SIGSEGV (0xb)", "SIGFPE (0x8)")
        + "\nsiginfo: si_signo: 8 (SIGFPE), si_code: 1 (FPE_INTDIV)";
    assert_eq!(diagnose(divide).verdict.cause, Cause::IntegerDivide);
}

#[test]
fn a_pages_lines_keep_the_files_numbers() {
    let page = "<html>\n<tr>\n<td>step 1<br>step 2</td>\n</tr>\n<tr>\n<td>*** MPI_ERR_TRUNCATE: message truncated</td>";
    assert_eq!(diagnose(page).verdict.evidence[0].line, Some(6));
}
