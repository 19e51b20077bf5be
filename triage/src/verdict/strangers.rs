//! Sure signs that may belong to another process than the one that failed, or that the job got over.

use fabtrace_record::Signal;

use super::candidate::{Basis, Candidate, Weight};
use crate::cause::Cause;
use crate::causes::{Case, Place};
use crate::evidence::{Fact, Message};
use crate::rules::Role;

pub fn demote(case: &Case, candidates: &mut [Candidate]) {
    /// Each is set against all the others.
    const MOST: usize = 32;
    let sure = candidates
        .iter()
        .enumerate()
        .filter(|(_, one)| (one.basis, one.weight) == (Basis::Message, Weight::Sure));
    let doubt = |(index, candidate): (usize, &Candidate)| {
        let message =
            case.messages(Role::Cause).find(|message| message.quotes == candidate.finding.evidence)?;
        let rivals: Vec<_> =
            candidates.iter().filter(|other| other.is_own_failure_beside(candidate)).collect();
        let weight = match message.fact("scope") {
            Some("node") => of_other_process(message, &rivals, candidates, case),
            _ => was_survived(message, candidate.place, &rivals, case).then_some(Weight::Likely),
        };
        Some((index, weight?))
    };
    let doubts: Vec<_> = sure.take(MOST).filter_map(doubt).collect();
    for (index, weight) in doubts {
        candidates[index].lower_to(weight);
        candidates[index].is_doubted = true;
    }
}

/// The kernel's log tells of every kill on the node. The job ended otherwise, and nothing else names the victim.
fn of_other_process(kill: &Message, rivals: &[&Candidate], all: &[Candidate], case: &Case) -> Option<Weight> {
    let is_killed = all.iter().any(|other| other.finding.facts.signal == Some(Signal::KILL));
    let of_node = || case.messages(Role::Cause).filter(|message| message.fact("scope") == kill.fact("scope"));
    let names_victim = |text: &str| {
        let mut victims = of_node().filter_map(|message| message.fact("victim"));
        victims.any(|victim| text.contains(victim))
    };
    let commands = case.lines_with(Fact::Run);
    let mut others = rivals.iter().flat_map(|rival| &rival.finding.evidence).chain(commands);
    if is_killed || others.any(|quote| names_victim(&quote.text)) {
        return None;
    }
    let surest = rivals
        .iter()
        .filter(|rival| rival.finding.cause != Cause::TimeLimit)
        .map(|rival| rival.weight)
        .max()?;
    Some(if surest >= Weight::Likely { Weight::Guess } else { Weight::Likely })
}

/// The job went on working after it, and then failed in another way.
fn was_survived(error: &Message, place: Place, rivals: &[&Candidate], case: &Case) -> bool {
    let has_progressed = |end: Place| {
        case.messages(Role::Progress).any(|progress| {
            case.place(&progress.quotes[0]).text == place.text
                && (error.last_line + 1..end.line).contains(&progress.last_line)
        })
    };
    // A program that the loader gave up on cannot fail again.
    let is_another_programs =
        |rival: &Candidate| error.fact("started") == Some("never") && rival.finding.cause != Cause::TimeLimit;
    let mut later = rivals
        .iter()
        .filter(|rival| rival.weight >= Weight::Likely && rival.place.is_later_in_episode(place));
    later.any(|rival| has_progressed(rival.place) || is_another_programs(rival))
}
