use proptest::prelude::*;
use serde_json::{Value, json};

use super::{lines, parse};
use crate::Record;

fn record(fault: Value, executable: &str) -> Record {
    serde_json::from_value(json!({
        "process": {"rank": 3, "size": 8, "host": "node03", "pid": 41, "executable": executable},
        "ending": {"kind": "crashed"},
        "fault": fault,
        "active_calls": ["MPI_Init", "fi_getinfo"],
        "stack": [
            {"module": "libstdc++.so.6", "offset": "0x10", "function": "f"},
            {"module": "libpsm2.so.2", "offset": "0x20"},
            {"address": "0x7000"},
            {"module": "app", "offset": "0x30"},
        ],
    }))
    .unwrap()
}

fn read_back(original: &Record) -> Record {
    let mut copy = Record::default();
    for text in lines(original) {
        let text = format!("[1,3]<stderr>:{text}");
        let line = parse(&text).unwrap();
        copy.process = crate::Process { executable: copy.process.executable, ..line.process.clone() };
        line.add_to(&mut copy);
    }
    copy
}

#[test]
fn every_kind_of_fault_reads_back() {
    for fault in [
        json!({"signal": "SIGILL", "kind": "missing-isa", "instruction": {"text": "vmovdqu8 ymm0, [rax]"},
               "isa": {"needs": ["avx512vl", "avx512bw"], "missing": ["avx512vl", "avx512bw"], "disabled": ["avx512bw"]}}),
        json!({"signal": "SIGFPE", "kind": "floating-point", "operation": "0.0 / 0.0",
               "fp": {"exception": "invalid", "unit": "sse", "traps": ["invalid", "divide-by-zero"]}}),
        json!({"signal": "SIGSEGV", "kind": "bad-access", "address": "0x8", "access": "write",
               "mapping": {"permissions": "---p", "path": "/dev/zero (deleted)"}}),
        json!({"signal": "SIGABRT", "kind": "raised", "message": "a.c:1: Assertion `a; b < c' failed."}),
        json!({"signal": "SIGBUS", "kind": "sent", "sender": 7}),
        json!({"signal": "SIGILL"}),
    ] {
        let original = record(fault, "app");
        assert_eq!(read_back(&original), original);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn no_file_name_breaks_a_line(name in "(?s).{0,5000}") {
        let original = record(json!({"signal": "SIGILL", "kind": "not-code"}), &name);
        for line in lines(&original) {
            prop_assert!(line.len() < 4096 && !line.trim_end_matches('\n').contains(char::is_control));
        }
        prop_assert_eq!(read_back(&original).fault, original.fault);
    }
}
