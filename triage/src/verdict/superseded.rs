//! Errors that something later in the text has made irrelevant.

use super::candidate::Candidate;
use crate::cause::Cause;
use crate::causes::{Case, Place};
use crate::evidence::{Fact, Remark};
use crate::finding::Confidence;

pub fn drop_all(case: &Case, candidates: &mut Vec<Candidate>) {
    let turn = case.remark(Remark::MovedOn).map(|quote| case.place(quote));
    if let Some(turn) = turn.filter(|turn| has_failure(candidates, *turn, None)) {
        drop_before(turn, candidates);
    }
    if let Some((start, _)) = failed_step(case).filter(|(start, end)| has_failure(candidates, *start, *end)) {
        drop_before(start, candidates);
    }
    drop_idle_time_limit(case, candidates);
}

fn has_failure(candidates: &[Candidate], start: Place, end: Option<Place>) -> bool {
    candidates.iter().any(|candidate| {
        candidate.place > start
            && end.is_none_or(|end| candidate.place < end)
            && candidate.finding.confidence >= Confidence::Medium
    })
}

fn drop_before(turn: Place, candidates: &mut Vec<Candidate>) {
    candidates.retain(|candidate| candidate.place.text != turn.text || candidate.place >= turn);
}

/// Where the first step that failed starts, and the next one. The steps before it passed, whatever they printed.
/// A log that marks no failure was cut off in its last step.
fn failed_step(case: &Case) -> Option<(Place, Option<Place>)> {
    let steps = case.evidence.clues.iter().filter(|clue| clue.fact == Fact::Step);
    let failure = case.clue(|fact| *fact == Fact::FailedStep).or(steps.clone().next_back())?;
    let failure = case.place(&failure.quote);
    let mut starts = steps.map(|step| case.place(&step.quote)).filter(|start| start.text == failure.text);
    let start = starts.clone().rfind(|start| *start <= failure)?;
    Some((start, starts.find(|next| *next > failure)))
}

/// A time limit that ran out because a fatal error had hung the job.
fn drop_idle_time_limit(case: &Case, candidates: &mut Vec<Candidate>) {
    const IDLE: usize = 5;
    let Some((failed, _)) = case.failed_call().filter(|(_, call)| *call != "MPI_Abort") else { return };
    let place = case.place(&failed.quotes[0]);
    candidates.retain(|stop| {
        let follows = stop.place.shares_episode(place) && stop.place.follows(place, u64::MAX);
        !(stop.finding.cause == Cause::TimeLimit && follows && case.output_after(failed, stop.place) < IDLE)
    });
}
