//! Whose job each line tells of.

use super::context::complaint;
use super::context::phrases::{FAILS, STUCK, spaced};
use super::line::Line;
use super::words::has_any;
use super::{accounts, backtrace, posts};
use crate::rules::{Hit, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    Own,
    /// It may be about the reporter's job, or about another with another fault.
    Hearsay,
    Unrelated,
}

pub fn of_lines(lines: &[Line], hits: &[Hit]) -> Vec<Voice> {
    let (mut voices, failures) = (vec![Voice::Own; lines.len()], Failures { lines, hits });
    posts::mark(&mut voices, lines, &failures);
    accounts::mark(&mut voices, lines, &failures);
    voices
}

/// Which lines are about a failure, by their index.
pub struct Failures<'a> {
    lines: &'a [Line],
    hits: &'a [Hit<'a>],
}

impl Failures<'_> {
    /// In a program's words.
    pub fn is_shown(&self, at: usize) -> bool {
        let first = self.hits.partition_point(|hit| hit.lines.start < at);
        let mut starting = self.hits[first..].iter().take_while(|hit| hit.lines.start == at);
        starting.any(|hit| matches!(hit.rule.role, Role::Cause | Role::Symptom | Role::Warning))
            || backtrace::mentioned(&self.lines[at].lower).is_some()
    }

    /// In anyone's.
    pub fn is_told(&self, at: usize) -> bool {
        let lower = &self.lines[at].lower;
        let words = spaced(lower);
        self.is_shown(at)
            || complaint::is_complaint(lower)
            || has_any(&words, FAILS)
            || has_any(&words, STUCK)
    }
}
