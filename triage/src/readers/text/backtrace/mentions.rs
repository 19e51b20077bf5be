//! Signals that a text speaks of outside any report. A stack with no heading takes the nearest.

use fabtrace_record::{Fault, Signal};

use super::heading;
use super::trace::Trace;
use crate::evidence::Quote;
use crate::readers::text::WITNESS_LIMIT;
use crate::readers::text::line::Line;
use crate::readers::text::words::{has_any, starts_with_any};

/// How many lines may lie between a stack and the words that name its signal.
const REACH: u64 = 60;

#[derive(Default)]
pub struct Mentions(Vec<(Fault, Quote)>);

impl Mentions {
    pub fn note(&mut self, source: &str, line: &Line) {
        if let Some(signal) = mentioned(&line.lower).filter(|_| self.0.len() < WITNESS_LIMIT) {
            let mut fault = Fault::of(signal);
            heading::add_details(&mut fault, &line.lower);
            self.0.push((fault, line.quote(source)));
        }
    }

    pub fn is_since(&self, line: u64) -> bool {
        self.0.last().is_some_and(|(_, quote)| quote.line >= Some(line))
    }

    pub fn nearest(&self, trace: &Trace) -> Option<&(Fault, Quote)> {
        let line = |quote: &Quote| quote.line.unwrap_or_default();
        let first = trace.frames.first().map_or(trace.last_line, |(_, quote)| line(quote));
        let distance = |quote| line(quote).abs_diff(first).min(line(quote).abs_diff(trace.last_line));
        let next = self.0.partition_point(|(_, quote)| line(quote) < first);
        let around = self.0[next.saturating_sub(1)..].iter().take(2);
        around.filter(|(_, quote)| distance(quote) <= REACH).min_by_key(|(_, quote)| distance(quote))
    }
}

/// A fault that a line speaks of, in a shell's words or a reporter's.
pub fn mentioned(lower: &str) -> Option<Signal> {
    const WORDS: [(Signal, &[&str]); 4] = [
        (
            Signal::SEGV,
            &[
                "segmentation fault",
                "segmentation violation",
                "segfault",
                "seg fault",
                "sigsegv",
                "a segv",
                "signal 11",
            ],
        ),
        (Signal::ILL, &["illegal instruction", "sigill", "caught illegal operation"]),
        (
            Signal::FPE,
            &[
                "floating point exception",
                "floating exception",
                "sigfpe",
                "erroneous arithmetic",
                "arithmetic exception",
            ],
        ),
        (Signal::BUS, &["bus error", "sigbus"]),
    ];
    // OpenFOAM starts each run by saying that it traps them.
    let is_setting = || {
        has_any(
            lower,
            &[
                "trapping",
                "foam_sigfpe",
                "enabl",
                "signalling",
                "handler",
                "catch",
                "point exceptions",
                ",sig",
            ],
        )
    };
    let is_word_start =
        |at: &usize| !lower[..*at].ends_with(|c: char| c.is_ascii_alphabetic() || "_+~".contains(c));
    let (signal, at) = WORDS.iter().find_map(|(signal, words)| {
        Some((
            *signal,
            words
                .iter()
                .filter(|word| lower.contains(**word))
                .find_map(|word| lower.find(word).filter(is_word_start))?,
        ))
    })?;
    let sentence = lower[..at].rsplit(". ").next().unwrap_or_default();
    let is_guess = has_any(
        sentence,
        &[
            "could it",
            "could this",
            " may ",
            " might ",
            " can cause",
            " to avoid",
            "different from",
            "unlike ",
        ],
    ) || starts_with_any(sentence, &["if you see", "if you get", "if your program"])
        || ["no ", "not ", "not a ", "n't ", "without a "].iter().any(|end| sentence.ends_with(end));
    (!is_guess && !is_setting()).then_some(signal)
}
