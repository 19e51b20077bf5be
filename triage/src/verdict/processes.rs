//! What the crashes of processes suggest. Equal failures of many ranks become one.

use std::collections::HashMap;

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{Ending, Signal};

use super::candidate::{Basis, Candidate};
use crate::cause::Cause;
use crate::causes::{self, APPLICATION, Case, Crash, Place};
use crate::evidence::Origin;
use crate::finding::{Confidence, Finding};

/// The first to happen comes first.
pub fn crashes(case: &Case) -> Vec<Candidate> {
    let mut crashed: Vec<_> =
        case.processes.iter().filter(|process| process.record.fault.is_some()).collect();
    crashed.sort_by_key(|process| {
        (process.record.ended_ns.unwrap_or(u64::MAX), process.record.stack.is_empty())
    });
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut by_failure = HashMap::new();
    let mut by_signal: HashMap<(Signal, usize), usize> = HashMap::new();
    let mut decoded_place = Place { line: 0, ..Place::OUTSIDE };
    for process in crashed {
        let is_decoded = case.origin(process) != Origin::Log;
        let Some(crash) = Crash::new(&process.record, is_decoded) else { continue };
        let mut place = case.place_of(process);
        // Clocks order recorded crashes better than a log does.
        if process.record.ended_ns.is_some() {
            place = if candidates.is_empty() { place } else { decoded_place };
            decoded_place = place;
        }
        // Another tool's report of a recorded crash, or a report cut before its stack, tells nothing new.
        let is_echo = |number: &usize| {
            !is_decoded && (candidates[*number].basis == Basis::Decoded || process.record.stack.is_empty())
        };
        let echo = by_signal.get(&(crash.fault.signal, place.episode)).copied().filter(is_echo);
        let number = echo.unwrap_or_else(|| {
            let finding = causes::explain(&crash, case);
            let facts = &finding.facts;
            let key =
                (finding.cause, finding.culprit.clone(), facts.signal, facts.function.clone(), facts.line);
            *by_failure.entry(key).or_insert_with(|| {
                let basis = match () {
                    () if is_decoded => Basis::Decoded,
                    () if process.record.stack.is_empty() && finding.confidence < Confidence::High => {
                        Basis::Signal
                    }
                    () => Basis::Backtrace,
                };
                let evidence = [case.quotes(process), &finding.evidence].concat();
                candidates.push(Candidate::new(Finding { evidence, ..finding }, basis, place));
                candidates.len() - 1
            })
        });
        by_signal.entry((crash.fault.signal, place.episode)).or_insert(number);
        case.include(&mut candidates[number].finding, process);
    }
    candidates
}

/// Gives a message's finding the stack that was printed right after the message.
pub fn attach(case: &Case, message: Place, finding: &mut Finding) {
    const NEAR: u64 = 30;
    let follows = |place: Place| place.follows(message, NEAR) && place.shares_episode(message);
    let is_own = |ending| !matches!(ending, Some(Ending::Stopped { .. }));
    let process = case
        .processes
        .iter()
        .find(|process| is_own(process.record.ending) && follows(case.place_of(process)));
    let Some(process) = process.filter(|_| finding.witnesses.is_empty()) else { return };
    case.include(finding, process);
    if let Some(crash) = Crash::new(&process.record, false) {
        finding.facts.call = finding.facts.call.take().or_else(|| crash.call());
    }
    // A memory checker stops at the very access.
    let is_checked = finding.cause == Cause::MemoryFault && case.setup.has_checked_access;
    if is_checked && matches!(blame(&process.record.stack), Some((_, Owner::Application))) {
        finding.culprit.get_or_insert_with(|| APPLICATION.to_owned());
    }
    if finding.culprit.as_deref() == Some(APPLICATION) && finding.facts.file.is_none() {
        causes::locate_caller(&mut finding.facts, &process.record);
    }
}
