//! Errors that are not the job's own: other posters', other jobs' in a scheduler's list, and a site's hints.

use fabtrace_triage::cause::Cause::*;
use fabtrace_triage::finding::Confidence::*;

use crate::diagnose;
use crate::reports::{LIMIT, SEGV, TRUNCATE, check};

const KILL: &str = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.";
const KILLED: &str = "srun: error: n1: task 3: Killed";
const UNSURE: &str = "ssh: Could not resolve hostname n17: Name or service not known";

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

/// A thread, from its question, the writer of its reply, and that reply.
type Thread = fn(&str, &str, &str) -> String;

const THREADS: [(&str, Thread); 10] = [
    ("an archive", |question, writer, reply| {
        format!(
            "From: asker at example.edu (Asker)\nSubject: help\n\n{question}\n\nFrom: {writer} at example.edu\nSubject: help\n\n{reply}"
        )
    }),
    ("a reply on top", |question, writer, reply| {
        let attribution = "On Tue, Mar 3, 2026 at 3:22 PM Asker via users\n<users@example.org> wrote:";
        format!(
            "From: {writer} <users@example.org>\nSubject: Re: help\n\n{reply}\n\n{attribution}\n{}",
            quoted(question)
        )
    }),
    ("a reply beneath", |question, writer, reply| {
        format!(
            "From: {writer}\nSubject: Re: help\n\nOn 03/03/2026 11:26 AM, Asker wrote:\n{}\n{reply}",
            quoted(question)
        )
    }),
    ("Outlook", |question, writer, reply| {
        let header =
            "From: Users <users-bounces@example.org> on behalf of Asker\nSent: Monday\nSubject: help";
        format!("From: {writer}\nSent: Tuesday\nSubject: RE: help\n\n{reply}\n\n{header}\n\n{question}")
    }),
    ("GitHub", |question, writer, reply| {
        format!("**asker** commented on Mar 2\n\n{question}\n\n**{writer}** commented 3 days ago\n\n{reply}")
    }),
    ("gh issue view", |question, writer, reply| {
        format!("author:\tasker\n--\n{question}\nauthor:\t{writer}\n--\n{reply}")
    }),
    ("GitHub, newer", |question, writer, reply| {
        format!("Crash\nasker\nopened on Mar 2\n{question}\n{writer} commented on Mar 3\n{reply}")
    }),
    ("Discourse, raw", |question, writer, reply| {
        format!(
            "asker | 2026-03-02 20:53:00 UTC | #1\n{question}\n{writer} | 2026-03-03 09:01:00 UTC | #2\n{reply}"
        )
    }),
    ("phpBB", |question, writer, reply| {
        let date = "» Mon Mar 02, 2026 8:53 pm";
        format!(
            "Post by The Asker {date}\nsomeone wrote:\nHello\n{question}\nPost by {writer} {date}\n{reply}"
        )
    }),
    ("Discourse", |question, writer, reply| {
        format!("asker · March 2, 2026, 8:53pm\n\n{question}\n\n{writer} · March 3, 2026, 9:01am\n\n{reply}")
    }),
];

#[test]
fn another_posters_error_yields_to_the_reporters() {
    for (name, thread) in THREADS {
        let outcome = |question, writer, reply: &str| {
            let diagnosis = diagnose(thread(question, writer, reply));
            let others: Vec<_> = diagnosis.other_findings.iter().map(|other| other.cause).collect();
            (diagnosis.verdict.cause, diagnosis.verdict.confidence, others)
        };
        let (too, once) = (format!("Mine ends so:\n{KILL}"), format!("We once had this:\n\n{KILL}"));
        assert_eq!(outcome(TRUNCATE, "helper", &too), (MpiUsageError, High, vec![OutOfMemory]), "{name}");
        assert_eq!(outcome(UNSURE, "helper", &too).0, NetworkUnreachable, "{name}");
        assert_eq!(outcome(SEGV, "helper", &once), (Unknown, Low, vec![]), "{name}");
        // Staff may have read it in the reporter's log.
        let looked = format!("I had a look. Just before the end, the log has:\n{KILL}");
        assert_eq!(outcome(KILLED, "helper", &looked), (OutOfMemory, Medium, vec![]), "{name}");
        assert_eq!(outcome(KILLED, "asker", &once), (OutOfMemory, High, vec![]), "{name}");
    }
}

#[test]
fn a_reporter_who_quotes_only_the_answer_keeps_the_word() {
    let answer = "On Tue, 3 Mar 2026, Helper wrote:\n> If that fails, send the whole log.";
    check(&[
        (&["From: Asker", "Subject: Re: help", "", KILL, "", answer], OutOfMemory, High),
        (
            &["From: Staff", "Subject: Fwd: help", "", "It fails.", "From: Asker", "Subject: help", KILL],
            OutOfMemory,
            High,
        ),
    ]);
}

#[test]
fn a_list_of_jobs_is_about_the_named_one_or_the_newest() {
    let head = "JobID    JobName      State ExitCode\n-------- ------- ---------- --------";
    let (old, new) = ("88101 md OUT_OF_ME+ 0:125", "88231 md COMPLETED 0:0");
    let output = "Simulation completed successfully";
    check(&[
        (&["Job 88231", output, head, old, new], NoFailure, High),
        (&[output, head, old, new], OutOfMemory, Medium),
        (&[output, head, new, "88231.extern extern OUT_OF_ME+ 0:125"], NoFailure, High),
        (&[head, "88231 md FAILED 1:0", "88231.extern extern OUT_OF_ME+ 0:125"], OutOfMemory, High),
        (&[head, old, new], OutOfMemory, Medium),
        (&[head, old, "88231 md RUNNING 0:0"], OutOfMemory, High),
        (&["Job 88101 died.", head, old, new], OutOfMemory, High),
        (&["Job 88231 died.", head, old, "88231 md FAILED 1:0"], OutOfMemory, Medium),
        (&["$ sacct", head, old, new, "$"], OutOfMemory, Medium),
        (&["Submitted batch job 88231", head, old, "88231 md PENDING 0:0"], OutOfMemory, High),
        (&[head, old, "88231 md 64 TIMEOUT 0:0"], OutOfMemory, Medium),
        (&["What became of 88231?", head, old, "88231 md 64 TIMEOUT 0:0"], TimeLimit, High),
        (&[LIMIT, "JobName|JobID|State", "md|88101|OUT_OF_MEMORY", "md|88231|CANCELLED"], TimeLimit, High),
        (&[head, "88231_1 md OUT_OF_ME+ 0:125", "88231_2 md COMPLETED 0:0"], OutOfMemory, High),
    ]);
}

#[test]
fn a_sites_hint_and_a_scripts_comment_tell_of_no_failure() {
    let end = "Simulation completed successfully";
    check(&[
        (&[end, "Hint: if the state is OUT_OF_MEMORY, ask for more."], NoFailure, High),
        (&["* Jobs that go over --mem will end as OUT_OF_MEMORY. *", end], NoFailure, High),
        (
            &["Any job that I submit will die with: slurmstepd: error: Exceeded job memory limit"],
            OutOfMemory,
            High,
        ),
        (&["Jobs that span two nodes end as OUT_OF_MEMORY."], OutOfMemory, High),
        (
            &["#!/bin/bash", "ulimit -s unlimited # or forrtl: severe (174)", "mpirun ./md", end],
            NoFailure,
            High,
        ),
    ]);
}
