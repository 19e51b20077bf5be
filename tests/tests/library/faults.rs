//! Each kind of fault, in a program that never uses MPI.

use std::os::unix::process::ExitStatusExt;

use fabtrace_tests::{Lab, on_cpu};
use serde_json::{Value, json};

use crate::{assert_includes, only_record, verdict_of};

/// Takes scenarios, each with its cause and what the record must say of its fault.
fn check(cases: &[(&str, &str, Value)]) {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/faults.c", &["-pthread"]);
    for (scenario, cause, fault) in cases {
        let plain = lab.command(&program).arg(scenario).fails();
        let watched = lab.command(&program).arg(scenario).preloaded().fails();
        assert_eq!(watched.status.signal(), plain.status.signal(), "{scenario}");
        assert_includes(&only_record(&lab)["fault"], fault, scenario);
        assert_includes(&verdict_of(&lab, &watched), &json!({"cause": cause}), scenario);
        lab.forget_records();
    }
}

#[test]
fn a_missing_extension_is_named() {
    let lacking = |name| json!({"kind": "missing-isa", "isa": {"needs": [name], "missing": [name]}});
    check(&[("xop", "isa-mismatch", lacking("xop")), ("generated_xop", "isa-mismatch", lacking("xop"))]);
}

#[test]
#[ignore = "needs Debian 12's qemu"]
fn an_emulated_cpu_is_asked_itself() {
    let lab = Lab::new();
    let program = lab.compile("tests/programs/faults.c", &["-pthread"]);
    for (cpu, scenario, isa) in [
        ("SandyBridge", "avx2", json!({"missing": ["avx2"], "disabled": null})),
        ("Haswell,-xsave", "avx2", json!({"missing": ["avx2"], "disabled": ["avx2"]})),
        ("Haswell", "apx", json!({"missing": ["apx"]})),
    ] {
        let outcome = lab.command("env").args(on_cpu(cpu)).arg(&program).arg(scenario).fails();
        assert_includes(&only_record(&lab)["fault"]["isa"], &isa, cpu);
        assert_eq!(verdict_of(&lab, &outcome)["cause"], "isa-mismatch");
        lab.forget_records();
    }
}

#[test]
fn other_illegal_instructions_are_no_mismatch() {
    let not_code = |signal| json!({"signal": signal, "kind": "not-code", "isa": null});
    check(&[
        ("ud2", "application-abort", json!({"kind": "deliberate-trap", "instruction": {"text": "ud2"}})),
        ("executable_data", "memory-fault", not_code("SIGILL")),
        ("data_that_looks_like_xop", "memory-fault", not_code("SIGILL")),
        ("plain_data", "memory-fault", not_code("SIGSEGV")),
        ("null_function", "memory-fault", not_code("SIGSEGV")),
        ("sent", "unknown", json!({"kind": "sent", "instruction": null})),
    ]);
}

#[test]
fn a_raised_sigill_is_no_mismatch() {
    let lab = Lab::new();
    let outcome = lab.command(lab.compile("tests/programs/faults.c", &[])).arg("raised").preloaded().fails();
    assert_eq!(only_record(&lab)["fault"]["kind"], "raised");
    assert_ne!(verdict_of(&lab, &outcome)["cause"], "isa-mismatch");
}

#[test]
fn integer_division_shows_its_operands() {
    check(&[
        ("divide_by_zero", "integer-divide", json!({"kind": "integer-divide", "operation": "7 / 0"})),
        ("divide_overflow", "integer-divide", json!({"operation": "-2147483648 / -1"})),
    ]);
}

#[test]
fn floating_point_traps_show_their_exception_and_operands() {
    let case = |scenario, unit, exception, operation| {
        (
            scenario,
            "fp-exception",
            json!({"operation": operation, "fp": {"exception": exception, "unit": unit}}),
        )
    };
    check(&[
        case("sse_invalid", "sse", "invalid", "0.0 / 0.0"),
        case("sse_zero", "sse", "divide-by-zero", "1.0 / 0.0"),
        case("sse_overflow", "sse", "overflow", "1e308 * 1e308"),
        case("sse_underflow", "sse", "underflow", "1e-300 * 1e-300"),
        case("sse_conversion", "sse", "invalid", "int32(1e308)"),
        case("sse_second_lane", "sse", "invalid", "sqrt(-1.0)"),
        case("stale_flag", "sse", "divide-by-zero", "1.0 / 0.0"),
        case("avx_last_lane", "avx", "divide-by-zero", "8.5 / 0.0"),
        case("x87", "x87", "divide-by-zero", "2.5 / 0.0"),
        ("in_libm", "fp-exception", json!({"fp": {"traps": ["invalid", "divide-by-zero", "overflow"]}})),
    ]);
}

#[test]
fn bad_accesses_are_memory_faults() {
    check(&[
        ("null_write", "memory-fault", json!({"kind": "bad-access", "address": "0x8", "access": "write"})),
        ("thread_null_write", "memory-fault", json!({"kind": "bad-access", "address": "0x0"})),
        ("wild_pointer", "memory-fault", json!({"kind": "bad-access", "address": null})),
        ("cut_file", "memory-fault", json!({"signal": "SIGBUS", "mapping": {"permissions": "r--s"}})),
        ("off_the_top_of_the_stack", "memory-fault", json!({"kind": "bad-access", "access": "read"})),
    ]);
}

#[test]
fn an_exhausted_stack_is_caught_on_any_thread() {
    let scenarios =
        ["recursion", "thread_recursion", "c11_thread_recursion", "large_array", "thread_large_array"];
    check(&scenarios.map(|scenario| (scenario, "stack-overflow", json!({"kind": "stack-overflow"}))));
}

#[test]
fn aborts_are_told_apart_by_what_the_c_library_said() {
    check(&[
        ("assertion", "application-abort", json!({"signal": "SIGABRT", "kind": "raised"})),
        ("double_free", "memory-fault", json!({"message": "double free or corruption (!prev)"})),
    ]);
}

#[test]
fn another_librarys_constructor_is_watched() {
    let lab = Lab::new();
    let library = lab.compile("tests/programs/crashing_constructor.c", &["-shared", "-fPIC"]);
    let program = lab.compile("tests/programs/faults.c", &["-Wl,--no-as-needed", library.to_str().unwrap()]);
    let outcome = lab.command(program).preloaded().fails();
    assert_eq!(only_record(&lab)["stack"][0]["module"], "crashing_constructor");
    assert_eq!(verdict_of(&lab, &outcome)["cause"], "isa-mismatch");
}
