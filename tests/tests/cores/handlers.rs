//! The first fault, from under every kind of handler.

use fabtrace_tests::Lab;
use serde_json::Value;

use crate::{DIES, ENDINGS, answer, core_of, dumping, functions, kernel_core, report_on};

const HANDLERS: [&str; 10] = [
    "reraise",
    "reraise-info",
    "reraise-altstack",
    "reraise-at-once",
    "abort",
    "abort-info",
    "crash",
    "hang",
    "thread",
    "timer",
];

/// The evidence that gives the instruction, its operands and the address, without what varies between runs.
fn details(report: &Value) -> Vec<&str> {
    let quotes = report["verdict"]["evidence"].as_array().unwrap().iter();
    let clauses = quotes.flat_map(|quote| quote["text"].as_str().unwrap().split("; "));
    let stable = [
        "instruction `",
        "computing",
        "exception",
        "unit",
        "traps",
        "needs",
        "the CPU lacks",
        "the C library",
    ];
    let is_small_address = |clause: &str| clause.starts_with("cannot") && clause.len() < 24;
    clauses
        .filter(|clause| is_small_address(clause) || stable.iter().any(|start| clause.starts_with(start)))
        .collect()
}

/// The library's record of the bare fault is the reference for the core of each handled one.
fn agrees_with_the_record(faults: &[(&str, &str)]) {
    let lab = Lab::new();
    let program = lab.compile(DIES, &["-O1"]);
    for &(fault, cause) in faults {
        lab.forget_records();
        let with_library = core_of(&lab, dumping(&lab).arg(&program).arg(fault).preloaded(), "core");
        let expected = lab.triage();
        assert_eq!(expected["verdict"]["cause"], cause, "{fault}");
        assert_eq!(answer(&report_on(&lab, &with_library)), answer(&expected), "{fault}, preloaded");
        for handler in ["none"].into_iter().chain(HANDLERS) {
            let report = report_on(&lab, &kernel_core(&lab, &program, &[fault, handler]));
            assert_eq!(answer(&report), answer(&expected), "{fault} under {handler}");
            // Which of a function's first instructions runs off the stack depends on where the stack starts.
            if fault != "overflow" {
                assert_eq!(details(&report), details(&expected), "{fault} under {handler}");
            }
        }
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn bad_accesses() {
    agrees_with_the_record(&["write", "read", "wild", "jump", "bus"].map(|fault| (fault, "memory-fault")));
}

#[test]
#[ignore = "needs the kernel's cores"]
fn arithmetic() {
    agrees_with_the_record(&[("divide", "integer-divide"), ("sse", "fp-exception"), ("x87", "fp-exception")]);
}

#[test]
#[ignore = "needs the kernel's cores"]
fn instructions_and_aborts() {
    agrees_with_the_record(&[
        ("xop", "isa-mismatch"),
        ("trap", "application-abort"),
        ("assert", "application-abort"),
        ("free", "memory-fault"),
    ]);
}

#[test]
#[ignore = "needs the kernel's cores"]
fn an_overflow_is_found_though_the_handler_had_no_room_to_run() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &["-O1"]);
    for handler in ["none", "reraise", "reraise-altstack", "abort", "thread"] {
        let verdict = &report_on(&lab, &kernel_core(&lab, &program, &["overflow", handler]))["verdict"];
        assert_eq!(
            [&verdict["cause"], &verdict["facts"]["function"]],
            ["stack-overflow", "descend"],
            "{handler}"
        );
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_signal_from_outside_is_not_the_programs_fault() {
    let lab = Lab::new();
    let program = lab.compile(DIES, &["-O1"]);
    for handler in ["none", "reraise", "reraise-info", "reraise-altstack", "abort", "abort-info"] {
        let verdict = &report_on(&lab, &kernel_core(&lab, &program, &["sent", handler]))["verdict"];
        assert_eq!([&verdict["cause"], &verdict["facts"]["signal"]], ["unknown", "SIGSEGV"], "{handler}");
    }
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_stack_goes_on_through_a_handler_that_was_the_programs_own_work() {
    let lab = Lab::new();
    let report = report_on(&lab, &kernel_core(&lab, &lab.compile(DIES, &[]), &["write", "timer"]));
    let names = functions(&report["stack"]);
    assert!(names.starts_with(&["fail", "fail_in_handler"]) && names.contains(&"main"), "{names:?}");
}

#[test]
#[ignore = "needs the kernel's cores"]
fn the_other_threads_have_stacks_too() {
    let lab = Lab::new();
    let report = report_on(&lab, &kernel_core(&lab, &lab.compile(DIES, &[]), &["write", "hang"]));
    let names = functions(&report["other_threads"][0]["frames"]);
    assert!(names.windows(2).any(|pair| pair == ["give_up", "main"]), "{names:?}");
}

#[test]
#[ignore = "needs the kernel's cores"]
fn an_x87_trap_is_blamed_on_the_library_that_had_returned() {
    let lab = Lab::new();
    let (source, library) = ("tests/programs/x87_library.c", lab.path("libuct_standin.so"));
    std::fs::rename(lab.compile(source, &["-DLIBRARY", "-O2", "-shared", "-fPIC"]), &library).unwrap();
    let program = lab.compile(source, &["-Wl,--no-as-needed", library.to_str().unwrap()]);
    let verdict = &report_on(&lab, &kernel_core(&lab, &program, &["quotient", "zero"]))["verdict"];
    assert_eq!([&verdict["cause"], &verdict["facts"]["function"]], ["fp-trap-in-library", "quotient"]);
}

#[test]
#[ignore = "needs the kernel's cores"]
fn a_stuck_handlers_fault_is_found_after_the_quit_key() {
    let lab = Lab::new();
    let core =
        kernel_core(&lab, &lab.compile(ENDINGS, &["-pthread", "-w"]), &["quit_key_while_a_handler_hangs"]);
    let verdict = &report_on(&lab, &core)["verdict"];
    assert_eq!([&verdict["cause"], &verdict["facts"]["function"]], ["memory-fault", "fault_when_ready"]);
}
