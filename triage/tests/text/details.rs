//! What a report says besides the cause: the program's own reason, and the ranks.

use fabtrace_triage::cause::Cause::TimeLimit;
use fabtrace_triage::finding::Confidence::High;

use crate::diagnose;
use crate::reports::{ABORT, LIMIT, check};

#[test]
fn the_reason_beside_a_banner_is_in_the_summary_and_the_evidence() {
    let reason = "no such mesh";
    for report in [
        "terminate called after throwing an instance of 'std::runtime_error'\n  what():  %",
        "[5] --> FOAM FATAL ERROR: (openfoam-2306)\n[7] Reading fields\n[5] %\n[5]",
        "--- !ERROR\nsrc_file: m_io.F90\nmessage: |\n    %\n...",
        "|     |\n|     %     |\n| code 12 |\n|     |\n|  ---->  I REFUSE TO CONTINUE WITH THIS SICK JOB ... BYE!!! <----  |",
        "[0]PETSC ERROR: ----- Error Message -----\n[1]PETSC ERROR: ----- Error Message -----\n[0]PETSC ERROR:\n[0]PETSC ERROR: %",
    ] {
        let verdict = diagnose(format!("{}\n{ABORT}", report.replace('%', reason))).verdict;
        assert!(verdict.summary.ends_with(&format!(": {reason}")), "{}", verdict.summary);
        assert!(verdict.evidence.iter().any(|quote| quote.text.contains(reason)), "{report}");
    }
}

#[test]
fn other_lines_are_no_reason() {
    let thrown = "terminate called after throwing an instance of 'int'";
    for report in [
        format!("{thrown}\n  what():\nsomething else"),
        format!("{thrown}\n$ ./tide\n  what():  something else"),
        "FOAM FATAL ERROR in my case\nsomething else".to_owned(),
        "something else\n|  ---->  I REFUSE TO CONTINUE WITH THIS SICK JOB ... BYE!!! <----  |".to_owned(),
    ] {
        assert!(!diagnose(&report).verdict.summary.contains("something else"), "{report}");
    }
    let long = diagnose(format!("{thrown}\nwhat(): {}192.0.2.77", "x ".repeat(97))).verdict.summary;
    assert!(long.ends_with("x [...]"), "{long}");
}

#[test]
fn the_ranks_that_a_heading_or_the_launcher_names() {
    let hydra =
        |rank, signal| format!("=   RANK {rank} PID 7 RUNNING AT n1\n=   KILLED BY SIGNAL: {signal}\n");
    for (report, ranks) in [
        ("srun: error: n1: tasks 3-5,9: Segmentation fault", &[3, 4, 5, 9][..]),
        (&(hydra(0, "9 (Killed)") + &hydra(1, "11 (Segmentation fault)")), &[1]),
        ("Abort(15) on node 5 (rank 5 in comm 0): Fatal error in PMPI_Recv: Message truncated", &[5]),
        (
            "Abort(15) on node 1 (rank 1 in comm 0): Fatal error in PMPI_Wait: Other MPI error, error stack:\nsrun: error: n2: task 7: Out Of Memory",
            &[7],
        ),
        (
            "[proxy:0:1@n2] HYD_pmcd_pmip_control_cmd_cb (pmip_cb.c:1): assert (!closed) failed\nsrun: error: n2: task 1: Out Of Memory",
            &[],
        ),
        ("[n1:7] *** reported by process [3051,6]\n[n1:7] *** MPI_ERR_TRUNCATE: message truncated", &[6]),
    ] {
        assert_eq!(diagnose(report).verdict.ranks, ranks, "{report}");
    }
}

#[test]
fn frames_of_two_ranks_on_one_line() {
    let report =
        "[0] #0  Foam::error::printStack(Foam::Ostream&)[1] #0  Foam::error::printStack(Foam::Ostream&)
[0] #1  Foam::sigFpe::sigHandler(int)[1] #1  Foam::sigFpe::sigHandler(int)
[0] #2  [1] #2  Foam::divide(double) in libOpenFOAM.so";
    assert_eq!(diagnose(report).verdict.facts.function.as_deref(), Some("Foam::divide"));
}

#[test]
fn a_stack_after_one_backtick() {
    let report =
        "It gets SIGILL here:\n`#0  0x4011 in step () at tide.c:6\n#1  0x4022 in main () at tide.c:9`";
    assert_eq!(diagnose(report).verdict.facts.function.as_deref(), Some("step"));
}

#[test]
fn a_scripts_trace_is_no_output() {
    check(&[(&["+ trap 'echo Segmentation fault' ERR", LIMIT], TimeLimit, High)]);
}

#[test]
fn an_uncaught_exception_is_named_and_quoted() {
    let traceback = |last: &str| {
        format!(
            "Traceback (most recent call last):\n  File \"tide.py\", line 3, in <module>\n    raise error\n{last}\n"
        )
    };
    let named = |log: String| diagnose(log).verdict.summary.replace("Python ended on an exception", "");
    let depth = traceback("tide.DepthError: below the floor");
    assert!(diagnose(&depth).verdict.evidence[1].text.ends_with("below the floor"));
    assert_eq!(named(depth.lines().map(|line| format!("[rank3]: {line}\n")).collect()), ": tide.DepthError");
    let link = "\nDuring handling of the above exception, another exception occurred:\n\n";
    assert_eq!(named(traceback("KeyError: 'beach'") + link + &depth), ": tide.DepthError");
    let work: String = (1..40).map(|epoch| format!("epoch {epoch} loss 0.{epoch}\n")).collect();
    assert_eq!(named(traceback("tide.Offline: no telemetry") + &work + &depth), "");
}

#[test]
fn valgrind_places_the_access_and_not_the_allocation() {
    let block = "==7==  Address 0x782b640 is 0 bytes after a block of size 80 alloc'd\n\
                 ==7==    at 0x48417B4: malloc (vg_replace_malloc.c:381)\n\
                 ==7==    by 0x109173: make_grid (tide.c:5)\n==7==    by 0x1091CF: main (tide.c:11)\n";
    for frames in [
        "at 0x1091E4: main (tide.c:12)",
        "at 0x1091E4: halo (tide.c:12)\n==7==    by 0x1091F0: main (tide.c:20)",
    ] {
        let verdict = diagnose(format!("==7== Invalid write of size 8\n==7==    {frames}\n{block}")).verdict;
        assert_eq!(
            (verdict.culprit.as_deref(), verdict.facts.line),
            (Some("application"), Some(12)),
            "{frames}"
        );
    }
}
