//! Whether each line tells of the failure in question.

use super::context::complaint;
use super::context::phrases::{FAILS, STUCK, spaced};
use super::line::Line;
use super::words::has_any;
use super::{accounts, backtrace, google_test, posts};
use crate::rules::{Hit, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    Own,
    /// It may be the reporter's failure, or another job's, or an error that was expected.
    Hearsay,
    Unrelated,
}

pub fn of_lines(lines: &[Line], hits: &[Hit]) -> Vec<Voice> {
    let (mut voices, signs) = (vec![Voice::Own; lines.len()], Signs { lines, hits });
    posts::mark(&mut voices, lines, &signs);
    accounts::mark(&mut voices, lines, &signs);
    google_test::mark(&mut voices, lines);
    voices
}

/// What each line says of a job's fate, by the line's index.
pub struct Signs<'a> {
    lines: &'a [Line],
    hits: &'a [Hit<'a>],
}

impl Signs<'_> {
    /// In a program's words.
    pub fn shows_failure(&self, at: usize) -> bool {
        self.has(at, &[Role::Cause, Role::Symptom, Role::Warning])
            || backtrace::mentioned(&self.lines[at].lower).is_some()
    }

    /// In anyone's.
    pub fn tells_failure(&self, at: usize) -> bool {
        let lower = &self.lines[at].lower;
        let words = spaced(lower);
        self.shows_failure(at)
            || complaint::is_complaint(lower)
            || has_any(&words, FAILS)
            || has_any(&words, STUCK)
    }

    pub fn shows_success(&self, at: usize) -> bool {
        self.has(at, &[Role::Finished])
    }

    fn has(&self, at: usize, roles: &[Role]) -> bool {
        let first = self.hits.partition_point(|hit| hit.lines.start < at);
        self.hits[first..]
            .iter()
            .take_while(|hit| hit.lines.start == at)
            .any(|hit| roles.contains(&hit.rule.role))
    }
}
