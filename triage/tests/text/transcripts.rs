//! Commands with their output: builds and their runs, a debugger, and limits asked of several hosts.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;
use fabtrace_triage::finding::Finding;

use crate::reports::check;
use crate::{READER, diagnose};

const ERROR: &str = "error reading the port's attributes: Cannot allocate memory";
const SIGILL: &str = "Program received signal SIGILL, Illegal instruction.";
const OLD_CPU: &str = "flags : fpu sse sse2 ssse3 sse4_1 sse4_2 avx lahf_lm";
const NEW_CPU: &str = "flags : fpu sse sse2 ssse3 sse4_1 sse4_2 avx lahf_lm fma avx2 avx512f avx512vl";

fn verdict(lines: &[&str]) -> Finding {
    diagnose(lines.join("\n")).verdict
}

#[test]
fn a_run_is_put_down_to_the_build_of_its_program() {
    let blamed = |lines: &[&str]| Some(verdict(lines)).filter(|found| found.cause == CompilerBug)?.culprit;
    let good = "$ gcc port.c -o port && ./port\nport 1 is up";
    let both = "$ icx port.c -o p1\n$ gcc port.c -o p2";
    assert_eq!(blamed(&[both, "$ ./p2", "port 1 is up", "$ ./p1", ERROR]).as_deref(), Some("icx"));
    assert_eq!(blamed(&[good, "$ make CC=icx port && ./port", ERROR]).as_deref(), Some("icx"));
    assert_eq!(blamed(&[good, "$ clang17 port.c -o port && ./port", ERROR]).as_deref(), Some("clang17"));

    let other = "$ icx port.c -o port && ./port\nport 1 is up";
    assert_eq!(blamed(&[good, other, "$ $CC port.c -o port && ./port", ERROR]), None);
    assert_eq!(blamed(&[good, other, "$ make && ./port", ERROR]), None);
    assert_eq!(blamed(&[good, other, "$ ./port", ERROR]), None);
    assert_eq!(
        blamed(&[good, "$ icx port.c -o port && ./port -h", "usage", "$ ./port", ERROR]).as_deref(),
        Some("icx")
    );
    assert_eq!(
        blamed(&["$ make CC=gcc", "$ mpirun -n 2 ring", "ok", "$ make CC=icx", "$ mpirun -n 2 port", ERROR]),
        None
    );
    assert_eq!(blamed(&[good, "$ icx port.c -o port && ./port other.cfg", ERROR]), None);
}

#[test]
fn the_failing_run_is_quoted() {
    let found = verdict(&["$ gcc port.c && ./a.out", "port 1 is up", "$ icx port.c && ./a.out", ERROR]);
    assert_eq!(found.evidence.last().unwrap().text, ERROR);
}

#[test]
fn a_small_stack_goes_before_the_compiler() {
    let runs = "$ gfortran big.f90 && ./a.out\ndone\n$ ifort big.f90 && ./a.out";
    let crash = "forrtl: severe (174): SIGSEGV, segmentation fault occurred";
    check(&[(&[runs, crash, "$ ulimit -s", "8192"], StackOverflow, Low)]);
}

#[test]
fn the_lowest_limit_of_several_hosts_counts() {
    let crash = "forrtl: severe (174): SIGSEGV, segmentation fault occurred";
    let ask = "$ mpirun -ppn 1 -l sh -c 'ulimit -s'";
    check(&[
        (&[crash, ask, "[0] unlimited", "[1] 8192", "[2] unlimited"], StackOverflow, Low),
        (&[crash, "$ pdsh -a ulimit -s", "n1: 8192", "n2: unlimited"], StackOverflow, Low),
        (&[crash, ask, "[0] unlimited", "[1] unlimited"], Unknown, Low),
        (&["+ ulimit -s", "unlimited", "threads: 4", "4", crash], Unknown, Low),
    ]);
}

#[test]
fn an_instructions_operands_tell_its_extension() {
    for (instruction, missing) in [
        ("vbroadcastsd %xmm0,%ymm0", &["avx2"][..]),
        ("vbroadcastsd (%rax),%ymm0", &[]),
        ("vpbroadcastd %xmm1,%ymm0", &["avx2"]),
        ("vpbroadcastd %eax,%ymm0", &["avx512vl", "avx512f"]),
        ("shlx %rax,%rbx,%rcx", &["bmi2"]),
    ] {
        let found = verdict(&[SIGILL, &format!("=> 0x401136 <dot+32>: {instruction}"), OLD_CPU]);
        assert_eq!(found.facts.missing_isa, missing, "{instruction}");
    }
}

#[test]
fn the_instruction_after_the_signal_and_the_cpu_that_lacks_it() {
    let fused = "=> 0x401136 <dot+32>: vfmadd231pd %ymm1,%ymm2,%ymm0";
    let missing = |lines: &[&str]| verdict(lines).facts.missing_isa;
    assert_eq!(missing(&["=> 0x401100 <main+8>: mov $0x64,%edi", SIGILL, fused, OLD_CPU]), ["fma"]);
    assert_eq!(missing(&[SIGILL, fused, NEW_CPU, "On the node:", OLD_CPU]), ["fma"]);
    let bytes = "0x401136 <dot+32>:\t0xc4\t0xe3\t0x7d\t0x38\t0xc1\t0x01";
    assert_eq!(missing(&[SIGILL, "(gdb) x/6xb $pc", bytes, OLD_CPU]), ["avx2"]);
    assert!(missing(&[SIGILL, "(gdb) x/6xb $rsp", bytes, OLD_CPU]).is_empty());

    let log = format!("{SIGILL}\n{fused}");
    for texts in [[log.as_str(), OLD_CPU], [OLD_CPU, log.as_str()]] {
        let mut evidence = Default::default();
        for (name, text) in ["one", "other"].into_iter().zip(texts) {
            READER.read(name, text.as_bytes(), &mut evidence).unwrap();
        }
        assert_eq!(fabtrace_triage::verdict::diagnose(&evidence).verdict.facts.missing_isa, ["fma"]);
    }
}

#[test]
fn valgrind_lacks_an_instruction_whatever_the_cpu_has() {
    let refusal = "vex amd64->IR: unhandled instruction bytes: 0x62 0xF1 0x7D 0x48 0xEF 0xC0\n\
                   ==7== Process terminating with default action of signal 4 (SIGILL)";
    let found = verdict(&[refusal, NEW_CPU]);
    assert!(found.summary.contains("Valgrind cannot run"), "{}", found.summary);
    assert!(found.remedies.iter().all(|remedy| !remedy.text.contains("nodes")));
    assert!(!verdict(&[SIGILL, "$ valgrind ./tide", refusal]).summary.contains("Valgrind"));
    assert_eq!(verdict(&[refusal, OLD_CPU]).facts.missing_isa, ["avx512f"]);
}

#[test]
fn a_warning_that_is_all_there_is_gets_quoted() {
    let warning = "error obtaining device attributes for mlx4_0 errno says Cannot allocate memory";
    let found = verdict(&["$ ./port", warning]);
    assert_eq!((found.cause, found.evidence[0].text.as_str()), (Unknown, warning));
    assert!(found.suspects.contains(&CompilerBug));
}

#[test]
fn a_crash_that_more_stack_cures() {
    let crash = "forrtl: severe (174): SIGSEGV, segmentation fault occurred";
    let (lift, again) = ("$ ulimit -s unlimited", "$ mpirun -n 2 ./tide");
    check(&[
        (&[again, crash, lift, again, "JOB DONE."], StackOverflow, Medium),
        (
            &["$ ./a.out", crash, "$ ifx -heap-arrays big.f90 && ./a.out", "Total time 3 s"],
            StackOverflow,
            Medium,
        ),
        (&[again, crash, "$ ulimit -s", "unlimited", "$ mpirun -n 1 ./tide", "JOB DONE."], Unknown, Low),
        (&[again, crash, lift, "$ mpirun -n 2 ./hello", "JOB DONE."], Unknown, Low),
        (&[again, crash, lift, again, "Same thing."], Unknown, Low),
        (&[crash, "Update: after ulimit -s unlimited it works."], StackOverflow, Medium),
        (&[crash, lift, again, "step 1", crash], Unknown, Low),
        (&[crash, lift], Unknown, Low),
    ]);
}

#[test]
fn a_test_that_fails_under_one_compiler() {
    let (one, other) = ("$ gcc t.c && ./a.out", "$ icx t.c && ./a.out");
    check(&[
        (&[one, "test passed", other, "test FAILED"], CompilerBug, Medium),
        (&[one, "PASS", other, "FAIL: expected 42, got 0"], CompilerBug, Medium),
        (&[one, "ok", other, "a.out: t.c:9: main: Assertion `x == 42' failed."], CompilerBug, Medium),
        (&[one, "test passed", other, "test passed"], NoFailure, High),
    ]);
}

#[test]
fn a_known_defects_message_beside_its_release() {
    let error = "error obtaining device attributes for mlx4_0 errno says Cannot allocate memory";
    let found = verdict(&["pgcc 16.9-0 64-bit target", "$ mpirun -n 2 ./ring", error]);
    assert_eq!((found.cause, found.confidence), (CompilerBug, Medium));
    assert!(found.remedies[0].text.contains("17.7"));
    assert_ne!(verdict(&["pgcc 19.4-0 64-bit target", error]).cause, CompilerBug);
    assert_ne!(
        verdict(&["pgcc 16.9-0", &error.replace("Cannot allocate memory", "Invalid argument")]).cause,
        CompilerBug
    );
}

#[test]
fn a_refused_queue_where_locked_memory_has_no_limit() {
    let refusal = "n4:311:340 [2] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_create_qp failed with error Cannot allocate memory";
    check(&[
        (&["$ srun -n 1 sh -c 'ulimit -l'", "unlimited", refusal], ResourceLimit, Low),
        (&["$ ulimit -l", "unlimited", refusal], MemlockLimit, Medium),
        (&["$ srun -n 1 sh -c 'ulimit -l'", "64", "$ ulimit -l", "unlimited", refusal], MemlockLimit, High),
        (&["ulimit -l unlimited", refusal], MemlockLimit, High),
    ]);
    let remedies = verdict(&["$ ulimit -l", "unlimited", refusal]).remedies;
    assert!(remedies.iter().all(|remedy| remedy.command.as_deref() != Some("ulimit -l unlimited")));
    assert!(remedies.iter().any(|remedy| remedy.env.contains_key("NCCL_NET")));
}
