//! Verdicts on records, alone and together with a log.

use fabtrace_record::{Record, summary};
use fabtrace_triage::cause::Cause;
use fabtrace_triage::evidence::{Evidence, Origin, Witness};
use fabtrace_triage::finding::{Confidence, Diagnosis};
use fabtrace_triage::verdict;
use serde_json::{Value, json};

use crate::read;

/// Each frame is `MODULE` or `MODULE FUNCTION`.
fn record(rank: u32, size: u32, ending: Value, fault: Value, frames: &[&str]) -> Record {
    let frame = |text: &&str| json!({"module": text.split(' ').next(), "offset": "0x10", "function": text.split(' ').nth(1)});
    let process = json!({"rank": rank, "size": size, "host": "n01", "pid": 100 + rank, "executable": "app"});
    let stack: Vec<_> = frames.iter().map(frame).collect();
    serde_json::from_value(json!({"process": process, "ending": ending, "fault": fault, "stack": stack}))
        .unwrap()
}

fn crashed(rank: u32, fault: Value, frames: &[&str]) -> Record {
    record(rank, 4, json!({"kind": "crashed"}), fault, frames)
}

fn stopped(rank: u32, call: Option<&str>) -> Record {
    let entry = call.map(|call| format!("libmpi.so.40 {call}"));
    let frames: Vec<_> = entry.as_deref().into_iter().chain(["app main"]).collect();
    record(rank, 4, json!({"kind": "stopped", "signal": "SIGTERM"}), Value::Null, &frames)
}

fn diagnose(records: impl IntoIterator<Item = Record>, log: &str) -> Diagnosis {
    let mut evidence: Evidence = read(log);
    evidence
        .witnesses
        .extend(records.into_iter().map(|record| Witness::new(record, Origin::Record, Vec::new())));
    verdict::diagnose(&evidence)
}

#[test]
fn a_record_and_its_lines_give_one_verdict() {
    let bad_access = json!({"signal": "SIGSEGV", "kind": "bad-access", "address": "0x10", "access": "read"});
    let trap = json!({"signal": "SIGFPE", "kind": "floating-point", "fp": {"exception": "overflow"}});
    let raised = |message| json!({"signal": "SIGABRT", "kind": "raised", "message": message});
    let (abort, send) = ("libc.so.6 abort", "libmpi.so.40 PMPI_Send");
    for (cause, fault, frames) in [
        (Cause::ApplicationAbort, json!({"signal": "SIGILL", "kind": "deliberate-trap"}), &["app main"][..]),
        (Cause::MemoryFault, json!({"signal": "SIGILL", "kind": "not-code"}), &["app main"]),
        (Cause::Unknown, json!({"signal": "SIGILL", "kind": "sent", "sender": 9}), &["app main"]),
        (Cause::MemoryFault, raised("free(): invalid pointer"), &[abort, "app main"]),
        (
            Cause::ApplicationAbort,
            raised("app: a.c:3: f: Assertion `malloc(n)' failed."),
            &[abort, "app main"],
        ),
        (
            Cause::LibraryBug,
            raised("app: ep.c:3: f: Assertion `ep' failed."),
            &[abort, "libuct.so.0", send, "app main"],
        ),
        (Cause::MemoryFault, bad_access.clone(), &["libc.so.6", "libopen-pal.so.40", send, "app main"]),
        (Cause::MemoryFault, bad_access.clone(), &["app my_sum", "libmpi.so.40 PMPI_Allreduce", "app main"]),
        (Cause::LibraryBug, bad_access, &["libfabric.so.1", "libmpi.so.40 PMPI_Init", "app main"]),
        (Cause::FpException, trap.clone(), &["mca_op_avx.so", "libmpi.so.40 PMPI_Allreduce", "app main"]),
        (Cause::FpTrapInLibrary, trap, &["libucp.so.0", "libmpi.so.40 PMPI_Allreduce", "app main"]),
    ] {
        let record = crashed(1, fault, frames);
        let lines = summary::lines(&record).concat();
        let from_record = diagnose([record.clone()], "").verdict;
        assert_eq!(from_record.cause, cause, "{lines}");
        for diagnosis in [diagnose([], &lines), diagnose([record], &lines)] {
            let verdict = diagnosis.verdict;
            assert_eq!(
                (verdict.cause, &verdict.culprit, &verdict.facts),
                (cause, &from_record.culprit, &from_record.facts),
                "{lines}"
            );
            assert_eq!((verdict.ranks, diagnosis.other_findings), (vec![1], Vec::new()));
        }
    }
}

#[test]
fn another_tools_report_of_a_recorded_crash_is_no_second_finding() {
    let fault = json!({"signal": "SIGFPE", "kind": "integer-divide"});
    let log = "Program received signal SIGFPE: Floating-point exception\n#0  0x401 in split\n#1  0x402 in main\n\
               mpirun noticed that process rank 1 with PID 0 on node n01 exited on signal 8 (Floating point exception).";
    let diagnosis = diagnose([crashed(1, fault, &["app split"]), stopped(0, Some("PMPI_Barrier"))], log);
    assert_eq!((diagnosis.verdict.cause, diagnosis.verdict.ranks), (Cause::IntegerDivide, vec![1]));
    assert_eq!(diagnosis.other_findings, []);
}

#[test]
fn the_first_of_two_different_faults_is_the_verdict() {
    let at = |ended_ns, record| Record { ended_ns: Some(ended_ns), ..record };
    let divide =
        |rank| at(2, crashed(rank, json!({"signal": "SIGFPE", "kind": "integer-divide"}), &["app split"]));
    let access = at(1, crashed(2, json!({"signal": "SIGSEGV", "kind": "bad-access"}), &["app fill"]));
    let diagnosis = diagnose([divide(3), divide(0), access], "");
    assert_eq!(diagnosis.verdict.cause, Cause::MemoryFault);
    let others: Vec<_> =
        diagnosis.other_findings.into_iter().map(|other| (other.cause, other.ranks)).collect();
    assert_eq!(others, [(Cause::IntegerDivide, vec![0, 3])]);
}

const TIMEOUT: &str = "fabtrace run: the time limit of 5 s is over; stopping the job";

#[test]
fn ranks_that_all_wait_are_a_deadlock_with_an_odd_one() {
    let ranks =
        || (0..4).map(|rank| stopped(rank, Some(if rank == 2 { "PMPI_Recv" } else { "PMPI_Barrier" })));
    for log in ["", TIMEOUT] {
        let verdict = diagnose(ranks(), log).verdict;
        assert_eq!((verdict.cause, verdict.confidence), (Cause::Deadlock, Confidence::High));
        let expected = "rank 2 waits in MPI_Recv, ranks 0-1,3 wait in MPI_Barrier; rank 2 is the odd one";
        assert!(verdict.summary.ends_with(expected), "{}", verdict.summary);
    }
}

#[test]
fn one_rank_at_work_makes_it_a_time_limit() {
    let ranks = (0..4).map(|rank| stopped(rank, (rank != 0).then_some("PMPI_Barrier")));
    let verdict = diagnose(ranks, TIMEOUT).verdict;
    assert_eq!(
        (verdict.cause, verdict.confidence, verdict.ranks),
        (Cause::TimeLimit, Confidence::High, vec![0])
    );
}

#[test]
fn waiting_for_a_rank_that_left_no_word_is_no_deadlock() {
    let verdict = diagnose([0, 1, 3].map(|rank| stopped(rank, Some("PMPI_Barrier"))), "").verdict;
    assert_eq!((verdict.cause, verdict.ranks), (Cause::Unknown, vec![2]));
}

#[test]
fn the_output_is_asked_for_only_if_it_is_missing() {
    let asks = |log| {
        let ending = json!({"kind": "aborted", "code": 1});
        let verdict =
            diagnose([record(0, 1, ending, Value::Null, &["libmpi.so.40", "app main"])], log).verdict;
        assert_eq!(verdict.cause, Cause::Unknown);
        verdict.remedies[0].text.contains("the job's output too")
    };
    assert!(asks("") && !asks("reading the mesh"));
}
