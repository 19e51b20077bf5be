//! Signals that a launcher, a shell or a reporter names, with no stack.

use std::collections::HashMap;

use fabtrace_record::{Ending, Fault, Record, Signal};

use super::candidate::{Basis, Candidate};
use crate::causes::{self, Case, Crash};
use crate::evidence::Fact;
use crate::rules::Role;

/// A signal that a crash already explains only adds its ranks to that crash.
pub fn add(case: &Case, candidates: &mut Vec<Candidate>) {
    let symptoms = case
        .evidence
        .messages
        .iter()
        .filter(|message| matches!(message.role, Role::Symptom | Role::Aftermath));
    let reported = symptoms
        .filter_map(|message| Some((message.signal()?, &message.quotes[0], message.ranks.as_slice())));
    let mentioned = case.evidence.clues.iter().filter_map(|clue| match clue.fact {
        Fact::Signal(signal) => Some((signal, &clue.quote, &[][..])),
        _ => None,
    });
    let vanished = case.processes.iter().any(|process| process.record.ending == Some(Ending::Vanished));
    let has_other_failure = case.failed_call().is_some()
        || case
            .messages(Role::Symptom)
            .any(|message| message.status().is_some() && message.signal().is_none());
    let mut known: HashMap<Signal, usize> = HashMap::new();
    for (index, candidate) in candidates.iter().enumerate().rev() {
        known.extend(candidate.finding.facts.signal.map(|signal| (signal, index)));
    }
    for (signal, quote, ranks) in reported.chain(mentioned) {
        // A launcher ends the other ranks with these, after any failure.
        let is_clean_up = matches!(signal, Signal::KILL | Signal::TERM | Signal::INT | Signal::PIPE)
            && (!known.is_empty() || has_other_failure);
        if let Some(&index) = known.get(&signal) {
            let candidate = &mut candidates[index];
            let is_same_run = case.place(quote).shares_episode(candidate.place);
            if candidate.basis != Basis::Decoded
                && is_same_run
                && (candidate.finding.ranks.is_empty() || !is_clean_up)
            {
                candidate.finding.ranks.extend(ranks);
            }
        } else if !(is_clean_up && signal != Signal::KILL || vanished) {
            let record = Record { fault: Some(Fault::of(signal)), ..Record::default() };
            let Some(crash) = Crash::new(&record, false) else { continue };
            let mut finding = causes::explain(&crash, case).citing(quote);
            finding.ranks = ranks.to_vec();
            known.insert(signal, candidates.len());
            candidates.push(Candidate::new(finding, Basis::Signal, case.place(quote)));
        }
    }
}
