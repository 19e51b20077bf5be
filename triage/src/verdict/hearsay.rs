//! Errors that may not be the failure: another poster's, another job's in a scheduler's list, a passed test's.

use std::collections::HashSet;

use super::candidate::{Basis, Candidate, Weight};
use super::precedence;
use crate::causes::{Case, Place};
use crate::evidence::Fact;

/// One that nothing of the reporter's own bears out is in doubt.
pub fn mark(case: &Case, candidates: &mut [Candidate]) {
    let turns = case.evidence.clues.iter().filter_map(|clue| match clue.fact {
        Fact::Speaker { is_hearsay } => Some((case.place(&clue.quote), is_hearsay)),
        _ => None,
    });
    let turns: Vec<_> = turns.collect();
    let is_hearsay = |place: Place| {
        let begun = turns.partition_point(|(turn, _)| (turn.text, turn.line) <= (place.text, place.line));
        turns[..begun].last().is_some_and(|(turn, is_hearsay)| turn.text == place.text && *is_hearsay)
    };
    let own = candidates.iter().filter(|candidate| !is_hearsay(candidate.place));
    let causes: HashSet<_> = own.map(|candidate| candidate.finding.cause).collect();
    for candidate in candidates {
        candidate.is_hearsay = is_hearsay(candidate.place) && !causes.contains(&candidate.finding.cause);
        candidate.is_doubted |= candidate.is_hearsay;
    }
}

/// Hearsay is heard only if the reporter's own output leaves the cause open.
pub fn best<'a>(all: &[&'a Candidate]) -> Option<&'a Candidate> {
    let (hearsay, own): (Vec<_>, Vec<_>) = all.iter().partition(|candidate| candidate.is_hearsay);
    let own = precedence::best(&own);
    let is_settled =
        |own: &&Candidate| own.weight >= Weight::Likely && own.basis != Basis::Warning && !own.is_vague();
    own.filter(is_settled)
        .or_else(|| precedence::best(&Vec::from_iter(own.into_iter().chain(precedence::best(&hearsay)))))
}
