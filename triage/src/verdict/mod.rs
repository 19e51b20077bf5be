//! Weighs all that could explain a job's failure into one verdict. `docs/triage.md` tells how.

mod candidate;
mod messages;
mod processes;
mod rescues;
mod signals;
mod warnings;

use std::collections::HashSet;

use fabtrace_record::owner::Owner;

use self::candidate::{Basis, Candidate, Weight};
use crate::cause::Cause;
use crate::causes::{self, Case, Place, no_failure, unknown};
use crate::evidence::{Evidence, Fact, Process, Remark};
use crate::finding::{Confidence, Diagnosis, Finding};

const OTHER_FINDINGS_LIMIT: usize = 16;
const EVIDENCE_LIMIT: usize = 10;

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let case = Case::new(evidence);
    let mut candidates = candidates(&case);
    let healthy = no_failure::finding(&case);
    if healthy.is_some() {
        candidates.retain(Candidate::holds_if_job_went_on);
    }
    let all: Vec<_> = candidates.iter().collect();
    let best = candidate::best(&all);
    let mut rescued = rescues::findings(&case);
    let best = best.filter(|best| rescued.is_empty() || best.basis != Basis::Warning);
    let verdict = match (best, healthy) {
        (None, healthy)
            if !rescued.is_empty() && (healthy.is_some() || !rescues::is_followed_by_failure(&case)) =>
        {
            rescued.remove(0)
        }
        (Some(best), _) => conclude(best, &all, &case),
        (None, Some(healthy)) => healthy,
        (None, None) => causes::reconsider(unknown::without_candidate(&case), &case),
    };
    let mut seen = HashSet::from([identity(&verdict)]);
    let others = best.map(|best| independent(best, &all)).unwrap_or_default();
    let others = others
        .into_iter()
        .map(|other| conclude(other, &all, &case))
        .filter(|other| seen.insert(identity(other)));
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
    warnings::drop_bystanders(case, &mut candidates);
    candidates
}

/// The failures that do not follow from the best: those of other episodes, and other faults of recorded ranks.
fn independent<'a>(best: &Candidate, all: &[&'a Candidate]) -> Vec<&'a Candidate> {
    let episodes = all.chunk_by(|a, b| (a.place.text, a.place.episode) == (b.place.text, b.place.episode));
    let elsewhere =
        episodes.filter_map(candidate::best).filter(|other| !other.place.shares_episode(best.place));
    let recorded =
        all.iter().copied().filter(|other| other.basis == Basis::Decoded && !other.shares_process(best));
    let is_own_failure = |other: &&Candidate| {
        other.weight >= Weight::Likely && other.basis != Basis::Warning && other.basis != Basis::Job
    };
    recorded.chain(elsewhere).filter(is_own_failure).take(4 * OTHER_FINDINGS_LIMIT).collect()
}

/// Two messages with one cause tell of one failure. Two crashes do so only if they happened in one place.
fn identity(finding: &Finding) -> (Cause, Option<String>, Option<String>) {
    let is_crash = finding.facts.signal.is_some() && !finding.witnesses.is_empty();
    let (culprit, function) = (finding.culprit.clone(), finding.facts.function.clone());
    if is_crash { (finding.cause, culprit, function) } else { (finding.cause, None, None) }
}

/// Sets a candidate against the others of its episode, and against the job's context.
fn conclude(chosen: &Candidate, all: &[&Candidate], case: &Case) -> Finding {
    let mut finding = chosen.finding.clone();
    let rivals = || {
        all.iter().filter(|other| !std::ptr::eq(**other, chosen) && other.place.shares_episode(chosen.place))
    };
    let agreeing: Vec<_> = rivals().filter(|other| other.agrees_with(chosen)).take(3).collect();
    for other in &agreeing {
        absorb(&mut finding, &other.finding);
    }
    if rivals().any(|other| other.contradicts(chosen)) {
        finding.confidence = finding.confidence.min(Confidence::Medium);
    } else if agreeing.iter().any(|other| other.corroborates(chosen)) || is_unrivalled(chosen, all, case) {
        finding.confidence = finding.confidence.raised();
    }
    if matches!(chosen.basis, Basis::Message | Basis::Warning | Basis::Symptom) {
        processes::attach(case, chosen.place, &mut finding);
        messages::attach(case, chosen, &mut finding);
    }
    if finding.confidence == Confidence::Low {
        finding.suspects.extend(case.suspects());
    }
    causes::reconsider(finding, case)
}

/// A message that usually means its cause misleads when something else came first, or lies behind it. For these
/// causes, that something leaves a trace of its own.
fn is_unrivalled(chosen: &Candidate, all: &[&Candidate], case: &Case) -> bool {
    let cause = chosen.finding.cause;
    let is_plain = matches!(cause, Cause::ApplicationAbort | Cause::MemoryFault | Cause::OutOfMemory);
    let is_rival =
        |other: &&Candidate| let is_earlier_death = other.is_death() && other.place < chosen.place && cause == Cause::ApplicationAbort;
        is_earlier_death || ![cause, Cause::ApplicationAbort, Cause::Unknown].contains(&other.finding.cause);
    let is_in_library = |process: &Process| {
        process.record.stack.iter().any(|frame| Owner::of(frame) == Some(Owner::Communication))
    };
    let hints = [
        Remark::DependsOnLibrary,
        Remark::DependsOnCompiler,
        Remark::DependsOnNodes,
        Remark::IsStandardProgram,
        Remark::IsMinimal,
        Remark::IsStaleBuild,
        Remark::SendsGpuBuffers,
    ];
    is_plain
        && (chosen.basis, chosen.weight) == (Basis::Message, Weight::Likely)
        && !all.iter().any(is_rival)
        && !case.has_remark(&hints)
        && case.failed_call().is_none_or(|(_, call)| call == "MPI_Abort")
        && case.clue(|fact| matches!(fact, Fact::Topic(topic) if *topic != cause)).is_none()
        && (cause == Cause::ApplicationAbort || !case.processes.iter().any(is_in_library))
}

/// Takes from another view of the same failure what the finding lacks.
fn absorb(finding: &mut Finding, other: &Finding) {
    finding.evidence.extend(other.evidence.iter().take(3).cloned());
    finding.ranks.extend(&other.ranks);
    finding.facts.fill_from(&other.facts);
    finding.culprit = finding.culprit.take().or_else(|| other.culprit.clone());
    if finding.witnesses.is_empty() {
        finding.witnesses.clone_from(&other.witnesses);
    }
    if finding.remedies.is_empty() {
        finding.remedies.clone_from(&other.remedies);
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
