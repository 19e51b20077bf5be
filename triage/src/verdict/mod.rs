//! Weighs all that could explain a job's failure into one verdict. `docs/triage.md` tells how.

mod candidate;
mod certainty;
mod conclusion;
mod hearsay;
mod messages;
mod precedence;
mod processes;
mod rescues;
mod signals;
mod strangers;
mod superseded;
mod warnings;

use std::collections::HashSet;

use fabtrace_record::Signal;

use self::candidate::{Basis, Candidate, Weight};
use self::conclusion::conclude;
use crate::cause::Cause;
use crate::causes::{self, Case, Place, no_failure, unknown};
use crate::evidence::{Evidence, Fact};
use crate::finding::{Confidence, Diagnosis, Finding};

const OTHER_FINDINGS_LIMIT: usize = 16;
const EVIDENCE_LIMIT: usize = 10;

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let case = Case::new(evidence);
    let mut candidates = candidates(&case);
    let healthy = no_failure::finding(&case).filter(|healthy| {
        healthy.confidence > Confidence::Low || !candidates.iter().any(Candidate::outweighs_silence)
    });
    // What a test did before it passed is still worth telling.
    let mut flaky = Vec::new();
    if healthy.is_some() && case.lines_with(Fact::PassedAgain).next().is_some() {
        flaky = std::mem::take(&mut candidates);
    } else if healthy.is_some() {
        candidates.retain(Candidate::holds_if_job_went_on);
    }
    let all: Vec<_> = candidates.iter().collect();
    let best = hearsay::best(&all);
    let mut rescued = rescues::findings(&case);
    let best = best.filter(|best| rescued.is_empty() || best.basis != Basis::Warning);
    let mut verdict = match (best, healthy) {
        (None, healthy)
            if !rescued.is_empty() && (healthy.is_some() || !rescues::is_followed_by_failure(&case)) =>
        {
            rescued.remove(0)
        }
        (Some(best), _) => conclude(best, &all, &case),
        (None, Some(healthy)) => healthy,
        (None, None) => causes::reconsider(unknown::without_candidate(&case), &case),
    };
    let own = identity(&verdict);
    let all: Vec<_> = all.into_iter().chain(&flaky).collect();
    let others = independent(best, &all, &case).into_iter().map(|other| conclude(other, &all, &case));
    let (again, others): (Vec<_>, Vec<_>) = others.partition(|other| identity(other) == own);
    // Another run may show more of the same failure.
    for other in again.iter().filter(|other| other.summary != verdict.summary).take(2) {
        verdict.evidence.extend(other.evidence.first().cloned());
        verdict.culprit = verdict.culprit.take().or_else(|| other.culprit.clone());
    }
    let mut seen = HashSet::new();
    let others = others.into_iter().filter(|other| seen.insert(identity(other)));
    let others = others.chain(rescued).take(OTHER_FINDINGS_LIMIT).map(|other| finish(other, &case)).collect();
    let mut diagnosis = Diagnosis::new(finish(verdict, &case), others);
    diagnosis.warnings.clone_from(&evidence.warnings);
    diagnosis
}

/// In the order in which they happened, as far as the evidence tells.
fn candidates(case: &Case) -> Vec<Candidate> {
    let mut candidates = processes::crashes(case);
    signals::add(case, &mut candidates);
    candidates.extend(messages::candidates(case));
    candidates.extend(causes::of_job(case).map(|finding| {
        let place = finding.evidence.first().map_or(Place::OUTSIDE, |quote| case.place(quote));
        Candidate::new(finding, Basis::Job, place)
    }));
    candidates.sort_by_key(|candidate| (candidate.place.text, candidate.place.line));
    superseded::drop_all(case, &mut candidates);
    strangers::doubt(case, &mut candidates);
    hearsay::mark(case, &mut candidates);
    warnings::drop_bystanders(case, &mut candidates);
    candidates
}

/// The failures that do not follow from the best: those of other episodes, and other faults of recorded ranks.
fn independent<'a>(best: Option<&Candidate>, all: &[&'a Candidate], case: &Case) -> Vec<&'a Candidate> {
    let episodes = all.chunk_by(|a, b| (a.place.text, a.place.episode) == (b.place.text, b.place.episode));
    let elsewhere = episodes
        .filter_map(precedence::best)
        .filter(|other| best.is_none_or(|best| !other.place.shares_episode(best.place)));
    let recorded = all.iter().copied().filter(|other| {
        other.basis == Basis::Decoded && best.is_some_and(|best| !other.shares_process(best))
    });
    let is_own_failure = |other: &&Candidate| {
        other.weight >= Weight::Likely && other.basis != Basis::Warning && other.basis != Basis::Job
            || best.is_some_and(|best| is_other_crash(other, best, all, case))
    };
    recorded.chain(elsewhere).filter(is_own_failure).take(4 * OTHER_FINDINGS_LIMIT).collect()
}

/// A crash that nothing explains, beside a verdict whose cause does not spoil memory.
fn is_other_crash(crash: &Candidate, best: &Candidate, all: &[&Candidate], case: &Case) -> bool {
    let signal = crash.finding.facts.signal;
    // A reporter's "it segfaults" sums up the output that follows.
    let is_shown = || {
        !crash.finding.witnesses.is_empty()
            || case.evidence.messages.iter().any(|message| message.grounds(&crash.finding))
    };
    crash.weight == Weight::Nothing
        && matches!(signal, Some(Signal::SEGV | Signal::BUS))
        && is_shown()
        && best.weight >= Weight::Likely
        && matches!(
            best.finding.cause,
            Cause::LaunchConfig | Cause::MissingLibrary | Cause::NetworkUnreachable | Cause::TimeLimit
        )
        && best.neighbours(all).chain([best]).all(|near| near.finding.facts.signal != signal)
}

/// Two messages with one cause tell of one failure, unless each misses another library. Two crashes do so only if
/// they happened in one place.
fn identity(finding: &Finding) -> (Cause, Option<String>, Option<String>) {
    let is_crash = finding.facts.signal.is_some() && !finding.witnesses.is_empty();
    let (culprit, function) = (finding.culprit.clone(), finding.facts.function.clone());
    if is_crash {
        (finding.cause, culprit, function)
    } else {
        (finding.cause, culprit.filter(|_| finding.cause == Cause::MissingLibrary), None)
    }
}

fn finish(mut finding: Finding, case: &Case) -> Finding {
    // A summary starts as a sentence does, unless it starts with a name.
    const OPENERS: [&str; 12] =
        ["a", "an", "the", "every", "no", "nothing", "something", "memory", "code", "too", "rank", "ranks"];
    if finding.summary.split(' ').next().is_some_and(|word| OPENERS.contains(&word)) {
        finding.summary[..1].make_ascii_uppercase();
    }
    finding.ranks.sort_unstable();
    finding.ranks.dedup();
    let mut quoted = HashSet::new();
    finding.evidence.retain(|quote| quoted.insert((quote.source.clone(), quote.line, quote.text.clone())));
    finding.evidence.truncate(EVIDENCE_LIMIT);
    finding.evidence.sort_by_key(|quote| (case.place(quote).text, case.place(quote).line));
    finding.evidence.iter_mut().for_each(|quote| quote.line = case.evidence.line_in_file(quote));
    let mut named = HashSet::from([finding.cause, Cause::Unknown]);
    finding.suspects.retain(|cause| finding.confidence == Confidence::Low && named.insert(*cause));
    finding.suspects.truncate(4);
    finding.remedies = causes::remedies(&finding, &case.setup);
    finding
}
