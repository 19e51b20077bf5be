//! Prefixes that no list can hold: those of syslog, pdsh, Spack, Nix or a script's logger.
//!
//! Some lines always start at a program's left edge. What stands before such a landmark, and in the same shape
//! before the lines around it, is not the program's.

use super::prefix;
use super::words::{fits, has_any, number, split_while, starts_with_any};

/// The frame of Open MPI's help texts. Programs draw rules of other lengths behind their own labels.
const RULE: &str = "--------------------------------------------------------------------------";
const LANDMARKS: &[&str] = &[
    "*** Process received signal ***",
    "*** An error occurred in ",
    "=   BAD TERMINATION OF ONE",
    "Caught signal ",
    "Program received signal ",
    "Program terminated with signal ",
    "Backtrace for this error:",
    "Error termination. Backtrace:",
    "forrtl: ",
    "Fatal Python error: ",
    "Traceback (most recent call last):",
    "Stack trace (most recent call last)",
    "terminate called after throwing",
    "]PETSC ERROR: ",
    "MPT: ",
    "#0  ",
    "#0 0x",
    "* thread #",
    "signal (",
    "[error_sighandler] ",
    "ERROR: AddressSanitizer",
    "Process terminating with default action",
    "Error: segmentation violation",
    "Error: floating point exception",
    "Error: illegal instruction",
    "ATP Stack walkback for ",
    "fabtrace: [",
];
const LONGEST: usize = 160;
/// A margin stands before so many lines at least, with at most so many others between any two.
const FEWEST: usize = 3;
const GAP: usize = 3;

/// How many bytes at the start of each row are a margin.
pub fn widths(rows: &[&str]) -> Vec<usize> {
    let mut widths = vec![0; rows.len()];
    for (at, row) in rows.iter().enumerate() {
        let Some(margin) = (widths[at] == 0).then(|| before_landmark(row)).flatten() else { continue };
        let mut run = run_along(margin, rows, &widths, at..rows.len());
        // Every landmark has lines after it. Without them, a program's own label stands before a quote.
        if run.len() <= 1 {
            continue;
        }
        run.extend(run_along(margin, rows, &widths, (0..at).rev()));
        if run.len() >= FEWEST {
            run.into_iter().for_each(|(index, width)| widths[index] = width);
        }
    }
    widths
}

/// The rows that have the margin, from the first of `indices` on, and how wide it is in each.
fn run_along(
    margin: &str,
    rows: &[&str],
    widths: &[usize],
    indices: impl Iterator<Item = usize>,
) -> Vec<(usize, usize)> {
    let (mut run, mut missed) = (Vec::new(), 0);
    for index in indices.take_while(|index| widths[*index] == 0) {
        match width_in(margin, rows[index]) {
            Some(width) => {
                run.push((index, width));
                missed = 0;
            }
            None if missed < GAP => missed += 1,
            None => break,
        }
    }
    run
}

fn before_landmark(row: &str) -> Option<&str> {
    const MOST_CUTS: usize = 24;
    let head = &row[..row.floor_char_boundary(LONGEST + RULE.len())];
    if !(head.contains(RULE) || has_any(head, LANDMARKS)) || is_at_edge(head) {
        return None;
    }
    let cuts = head.match_indices([' ', '\t', ':', '|']).map(|(at, _)| head.split_at(at + 1));
    // After `file:`, grep puts the line's number, which is no rank.
    let mut cuts = cuts
        .filter(|(margin, rest)| may_be_margin(margin) && !(margin.ends_with(':') && fits(rest, "9")))
        .take(MOST_CUTS);
    Some(cuts.find(|(_, rest)| is_at_edge(rest))?.0)
}

fn is_at_edge(text: &str) -> bool {
    let text = prefix::strip(text, false).0.trim();
    let body = prefix::tag(text).map_or(text, |(_, body)| body.trim_start());
    let after_rank = body.strip_prefix('[').and_then(number::<u32>).map_or(body, |(_, rest)| rest);
    body == RULE || starts_with_any(after_rank, LANDMARKS)
}

/// What precedes a landmark may also be the program's own label, or a line that another process broke into.
fn may_be_margin(text: &str) -> bool {
    let text = text.trim();
    let is_closed = text.ends_with([':', '|', '>', ']', ')', '-'])
        || text.parse::<u64>().is_ok()
        || text.rsplit(' ').next().is_some_and(is_level);
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_label = words.all(|word| is_level(&word.to_ascii_uppercase()));
    is_closed && !is_label && !text.to_ascii_lowercase().contains("warn") && prefix::tag(text).is_none()
}

/// A warning's label stays, since rules look for it.
fn is_level(word: &str) -> bool {
    ["DEBUG", "INFO", "ERROR", "FATAL", "CRITICAL"].contains(&word)
}

/// The margin's width in a row that has it, but for its numbers, its padding and its level.
fn width_in(margin: &str, row: &str) -> Option<usize> {
    let (mut wanted, mut rest) = (margin.trim(), row.trim_start());
    while !wanted.is_empty() {
        let (one, other);
        ((one, wanted), (other, rest)) = (token(wanted.trim_start()), token(rest.trim_start()));
        let is_number = |token: &str| token.starts_with(|c: char| c.is_ascii_digit());
        if one != other && !(is_number(one) && is_number(other)) && !(is_level(one) && is_level(other)) {
            return None;
        }
    }
    let is_glued = margin.ends_with(char::is_whitespace) && rest.starts_with(|c: char| !c.is_whitespace());
    (!is_glued).then(|| row.len() - rest.strip_prefix(' ').unwrap_or(rest).len())
}

/// Splits off a number, a word or one other character.
fn token(text: &str) -> (&str, &str) {
    match text.chars().next() {
        Some(first) if first.is_ascii_digit() => split_while(text, |c| c.is_ascii_digit()),
        Some(first) if first.is_alphabetic() => split_while(text, char::is_alphabetic),
        first => text.split_at(first.map_or(0, char::len_utf8)),
    }
}
