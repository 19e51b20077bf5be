//! Kinds of line that their look alone tells.

use fabtrace_record::Signal;

use super::prose;
use crate::readers::text::line::Line;
use crate::readers::text::words::fits;

/// A shell's word for a death, too short for a rule to anchor on.
pub fn shell_signal(lower: &str) -> Option<Signal> {
    match lower.trim_end_matches(" (core dumped)") {
        "killed" | "killed: 9" => Some(Signal::KILL),
        "abort" | "aborted" | "abort trap: 6" => Some(Signal::ABRT),
        _ => None,
    }
}

/// A row of a benchmark's table. Errors print whole numbers too, but seldom fractions.
pub fn is_row(line: &Line) -> bool {
    let mut figures = line.lower.split_whitespace();
    figures.clone().count() > 1
        && line.is_numbers()
        && figures.any(|figure| figure.contains('.') && figure.parse::<f64>().is_ok())
}

pub fn is_wrapped_sentence(line: &Line) -> bool {
    let is_word = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    prose::WRAPPED.contains(&line.width) && line.body().rsplit(' ').take(2).all(is_word)
}

pub fn is_timing(lower: &str) -> bool {
    let time = ["real", "user", "sys"].iter().find_map(|label| lower.strip_prefix(label));
    time.is_some_and(|time| time.starts_with([' ', '\t']) && fits(time.trim_start(), "9"))
}
