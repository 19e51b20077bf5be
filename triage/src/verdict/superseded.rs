//! Errors that something later in the text has made irrelevant.

use super::candidate::Candidate;
use crate::cause::Cause;
use crate::causes::{Case, Place};
use crate::evidence::{Fact, Remark};
use crate::finding::Confidence;

pub fn drop_all(case: &Case, candidates: &mut Vec<Candidate>) {
    drop_solved(case, candidates);
    drop_passed_steps(case, candidates);
    drop_idle_time_limit(case, candidates);
}

fn drop_solved(case: &Case, candidates: &mut Vec<Candidate>) {
    // "Now I get" alone also follows a workaround that failed, and the first error is then still the question.
    let current = || case.remark(Remark::WasEarlier).and(case.remark(Remark::IsCurrent));
    let solved = case.remark(Remark::MovedOn);
    let is_new = |later: &Candidate| is_telling(later) || solved.is_some() && later.is_fault();
    if let Some(turn) = solved.or_else(current).map(|quote| case.place(quote))
        && candidates.iter().any(|later| later.place > turn && is_new(later))
    {
        candidates.retain(|candidate| candidate.place.text != turn.text || candidate.place >= turn);
    }
}

/// The steps before the first that failed have passed, whatever they printed.
fn drop_passed_steps(case: &Case, candidates: &mut Vec<Candidate>) {
    let Some(failure) = case.failed_step() else { return };
    let steps = case.lines_with(Fact::Step).map(|quote| case.place(quote));
    let mut starts = steps.filter(|start| failure.follows(*start, u64::MAX));
    let Some((first, last)) = starts.next().zip(starts.next_back()) else { return };
    let lies_in = |candidate: &Candidate, start: Place, end: Place| {
        candidate.place.text == failure.text && (start.line..=end.line).contains(&candidate.place.line)
    };
    // A message stands for its repeats too.
    let comes_again = |candidate: &Candidate| {
        let mut messages = case.evidence.messages.iter();
        messages.any(|message| message.last_line > last.line && message.quotes == candidate.finding.evidence)
    };
    if candidates.iter().any(|candidate| lies_in(candidate, last, failure) && is_telling(candidate)) {
        candidates.retain(|candidate| !lies_in(candidate, first, last) || comes_again(candidate));
    }
}

fn is_telling(candidate: &Candidate) -> bool {
    candidate.finding.confidence >= Confidence::Medium
}

/// A time limit that ran out because a fatal error had hung the job.
fn drop_idle_time_limit(case: &Case, candidates: &mut Vec<Candidate>) {
    const IDLE: usize = 5;
    let Some((failed, _)) = case.failed_call().filter(|(_, call)| *call != "MPI_Abort") else { return };
    let place = case.place(&failed.quotes[0]);
    candidates.retain(|stop| {
        let follows = stop.place.is_later_in_episode(place);
        !(stop.finding.cause == Cause::TimeLimit && follows && case.output_after(failed, stop.place) < IDLE)
    });
}
