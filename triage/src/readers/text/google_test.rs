//! GoogleTest's lines. Under a launcher each rank may print them, in different tests at one time.

use std::collections::{HashMap, HashSet};

use super::line::Line;
use super::voice::Voice;

/// Beside a test that failed, the output of those that passed is hearsay: it may be a silent rank's, or come late.
pub fn mark(voices: &mut [Voice], lines: &[Line]) {
    if !lines.iter().any(is_failed) {
        return;
    }
    let mut unpassed: HashMap<&str, isize> = HashMap::new();
    for (name, kind) in lines.iter().filter_map(event) {
        *unpassed.entry(name).or_default() += match kind {
            Event::Starts => 1,
            Event::Passes => -1,
            Event::Fails => 0,
        };
    }
    // How many ranks are in a test that passes, and how many in another.
    let (mut passing, mut failing, mut expected) = (0_usize, 0_usize, HashSet::new());
    for (line, voice) in lines.iter().zip(voices) {
        if let Some((name, kind)) = event(line) {
            let ranks = if unpassed[name] == 0 { &mut passing } else { &mut failing };
            *ranks = if kind == Event::Starts { *ranks + 1 } else { ranks.saturating_sub(1) };
        } else if *voice == Voice::Own && passing > 0 && (failing == 0 || expected.contains(&line.lower)) {
            expected.insert(&line.lower);
            *voice = Voice::Hearsay;
        }
    }
}

/// `[  FAILED  ] Ring.Large (3 ms)`.
pub fn is_failed(line: &Line) -> bool {
    event(line).is_some_and(|(_, kind)| kind == Event::Fails)
}

#[derive(PartialEq, Eq)]
enum Event {
    Starts,
    Passes,
    Fails,
}

fn event(line: &Line) -> Option<(&str, Event)> {
    let (label, rest) = line.lower.strip_prefix('[')?.split_once("] ")?;
    let kind = match label.trim() {
        "run" => Event::Starts,
        "ok" | "skipped" if rest.ends_with(" ms)") => Event::Passes,
        "failed" if rest.ends_with(" ms)") => Event::Fails,
        _ => return None,
    };
    Some((rest.split([' ', ',']).next()?, kind))
}
