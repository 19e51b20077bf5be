//! Lines whose errors are not the failure: those of tests that passed, and of a build's probes.

use std::ops::Range;

use super::context::complaint;
use super::harness::is_automake_heading;
use super::line::Line;
use super::passed_tests;
use super::words::{has_any, starts_with_any};
use crate::rules::{Hit, Role};

/// Marks those lines. Tests and probes stay unmarked if nothing else fails, since the text is then about them.
pub fn lines(lines: &[Line], hits: &[Hit]) -> Vec<bool> {
    let mut marks = passed_tests::lines(lines);
    for section in SECTIONS.iter().flat_map(|section| section.spans(lines)) {
        marks[section].fill(true);
    }
    let fails_elsewhere = || {
        let mut others = lines.iter().zip(&marks).filter(|(_, is_marked)| !**is_marked);
        hits.iter().any(|hit| matches!(hit.rule.role, Role::Cause | Role::Symptom) && !marks[hit.lines.start])
            || others
                .any(|(line, _)| complaint::is_complaint(&line.lower) || complaint::is_wrappers(&line.lower))
    };
    if marks.contains(&true) && !fails_elsewhere() {
        marks.fill(false);
    }
    marks
}

/// A stretch of a log, harmless if it closes before it fails or another command starts.
struct Section {
    opens: fn(&[Line]) -> bool,
    /// It has ended otherwise.
    fails: fn(&[Line]) -> bool,
    closes: fn(&[Line]) -> bool,
}

const SECTIONS: [Section; 4] = [
    // CTest's `LastTest.log`.
    Section {
        opens: |lines| lines[0].lower == "output:",
        fails: |lines| lines[0].lower == "test failed." || lines[0].lower.contains(" testing: "),
        closes: |lines| lines[0].lower == "test passed.",
    },
    // Automake's `test-suite.log`.
    Section {
        opens: |lines| is_automake_heading(lines, &["xfail: ", "skip: "]),
        fails: |lines| is_automake_heading(lines, &["fail: ", "error: ", "xpass: "]),
        closes: |lines| {
            starts_with_any(&lines[0].lower, &["xfail ", "skip "])
                && lines[0].lower.contains("(exit status: ")
        },
    },
    // Autoconf, on the terminal or in `config.log`.
    Section {
        opens: |lines| {
            lines[0].body().starts_with("checking ") && lines[0].lower.contains("...")
                || lines[0].lower.starts_with("configure:")
                    && of_configure(&lines[0]).starts_with("checking ")
        },
        fails: |lines| has_any(&lines[0].lower, &["configure: error: ", "configure: exit 1"]),
        closes: |lines| {
            lines[0].lower.starts_with("configure:") && of_configure(&lines[0]) == "creating ./config.status"
        },
    },
    // CMake's configure step.
    Section {
        opens: |lines| {
            lines[0].lower.starts_with("-- the ") && lines[0].lower.contains(" compiler identification is ")
        },
        fails: |lines| starts_with_any(&lines[0].lower, &["cmake error", "-- configuring incomplete"]),
        closes: |lines| lines[0].lower.starts_with("-- configuring done"),
    },
];

impl Section {
    fn spans(&self, lines: &[Line]) -> Vec<Range<usize>> {
        let (mut spans, mut start) = (Vec::new(), None);
        for at in 0..lines.len() {
            let rest = &lines[at..];
            match start {
                None => start = (self.opens)(rest).then_some(at),
                Some(_) if (self.fails)(rest) || ends_command(&rest[0].lower) => start = None,
                Some(_) if (self.closes)(rest) => spans.extend(start.take().map(|start| start..at + 1)),
                Some(_) => {}
            }
        }
        spans
    }
}

fn ends_command(lower: &str) -> bool {
    lower.starts_with("$ ") || lower.starts_with("make: ***")
}

/// Without `configure:` and the script's line number.
fn of_configure(line: &Line) -> &str {
    let words = line.lower.strip_prefix("configure:");
    words.map_or(&line.lower, |words| {
        words.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c))
    })
}
