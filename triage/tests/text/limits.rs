//! Inputs too large to read whole, and inputs that end in an error.

use std::io::{self, Read};

use fabtrace_triage::cause::Cause;
use fabtrace_triage::evidence::Evidence;
use fabtrace_triage::verdict;

use crate::{READER, diagnose, fixture};

const FILLER: &str = "  1.2345678e-03   2.3456789e-03   3.4567890e-03   4.5678901e-03\n";
/// The filler has 64 bytes.
const LINES_PER_MIB: usize = 1 << 14;

#[test]
fn a_crash_is_found_with_its_line_wherever_blocks_end() {
    let crash = fixture("memory-fault/open-mpi");
    let clean = diagnose(&crash).verdict;
    let tail = LINES_PER_MIB / 16;
    for before in [tail - 3, 4 * LINES_PER_MIB - tail - 3, 4 * LINES_PER_MIB - 3] {
        let verdict =
            diagnose([FILLER.repeat(before), crash.clone(), FILLER.repeat(LINES_PER_MIB * 5 / 4)].concat())
                .verdict;
        assert_eq!((verdict.cause, &verdict.facts), (clean.cause, &clean.facts));
        assert_eq!(verdict.evidence[0].line, clean.evidence[0].line.map(|line| line + before as u64));
    }
}

#[test]
fn a_flood_of_one_warning_hides_nothing_and_is_reported() {
    let flood: String =
        (0..25_000).map(|pid| format!("[n01:{pid}] Read -1, expected 4194304, errno = 1\n")).collect();
    let diagnosis = diagnose([flood.as_str(), &fixture("missing-library/loader"), &flood].concat());
    assert_eq!(diagnosis.verdict.cause, Cause::MissingLibrary);
    assert!(diagnosis.warnings[0].contains("lines were skipped"), "{:?}", diagnosis.warnings);
}

#[test]
fn a_line_without_end_still_gives_its_message() {
    let log = [".".repeat(3 << 20), fixture("missing-library/loader")].concat();
    assert_eq!(diagnose(log).verdict.cause, Cause::MissingLibrary);
}

#[test]
fn too_many_processes_are_a_marked_cut() {
    let log: String = (0..4200)
        .map(|rank| format!("fabtrace: [rank {rank} of 4200, n:{rank}] a died of SIGILL\n"))
        .collect();
    let diagnosis = diagnose(log);
    assert_eq!((diagnosis.verdict.cause, diagnosis.verdict.ranks.len()), (Cause::IsaMismatch, 4096));
    assert!(diagnosis.warnings[0].contains("more backtraces than are kept"));
}

#[test]
fn what_came_before_a_read_error_is_kept() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("cut short"))
        }
    }
    let mut evidence = Evidence::default();
    let log = fixture("missing-library/loader");
    let error = READER.read("log", log.as_bytes().chain(Broken), &mut evidence).unwrap_err();
    assert_eq!(error.to_string(), "cut short");
    assert_eq!(verdict::diagnose(&evidence).verdict.cause, Cause::MissingLibrary);
}
