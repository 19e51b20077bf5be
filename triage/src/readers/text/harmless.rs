//! Lines whose errors are not the failure: those of tests that passed, of a build's probes, and of a sentence
//! that says an error is absent.

use std::collections::HashSet;
use std::ops::Range;

use super::context::complaint;
use super::context::phrases::{CONDITIONS, spaced};
use super::harness::{ctest_result, is_automake_heading};
use super::line::Line;
use super::words::{has_any, starts_with_any};
use crate::rules::{Hit, Role, Strength};

/// Marks those lines. Tests and probes stay unmarked if nothing else fails, since the text is then about them.
pub fn lines(lines: &[Line], hits: &[Hit]) -> Vec<bool> {
    let mut marks = of_passed_tests(lines);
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
    for hit in
        hits.iter().filter(|hit| hit.rule.role != Role::Context && is_disowned(&lines[hit.lines.start]))
    {
        marks[hit.lines.start] = true;
    }
    marks
}

/// Drops what a command searches for, and a reporter's guess if the output names a cause or has a grave warning.
pub fn drop_mentions(hits: &mut Vec<Hit>, lines: &[Line]) {
    #[rustfmt::skip]
    const HEDGES: &[&str] = &[
        "I think ", "I thought ", "I guess ", "I suspect ", "I assume ", "I believe ", "I read that ", "I wonder ",
        "My guess is ",
    ];
    let searches = |line: &Line| {
        line.lower.trim_start_matches(['$', '+', ' ']).starts_with("grep ") && !line.lower.contains(": ")
    };
    hits.retain(|hit| hit.rule.role == Role::Context || !searches(&lines[hit.lines.start]));
    let is_guess = |hit: &Hit| {
        let line = &lines[hit.lines.start];
        hit.rule.role == Role::Cause && starts_with_any(line.body(), HEDGES) && !line.lower.contains(": ")
    };
    let names_cause = |hit: &Hit| {
        hit.rule.role == Role::Cause || hit.rule.cause.is_some() && hit.rule.strength == Strength::Strong
    };
    if hits.iter().any(|hit| names_cause(hit) && !is_guess(hit)) {
        hits.retain(|hit| !is_guess(hit));
    }
}

/// Under `ctest -V`, from a test's command to its result. Another run of CTest uses the same numbers.
fn of_passed_tests(lines: &[Line]) -> Vec<bool> {
    let (mut marks, mut passed) = (vec![false; lines.len()], HashSet::new());
    for (line, mark) in lines.iter().zip(&mut marks).rev() {
        *mark = line.test.is_some_and(|test| passed.contains(&test));
        let start = line.test.filter(|_| line.lower.starts_with("test command: "));
        match ctest_result(&line.lower).or(start.map(|test| (test, false))) {
            Some((test, true)) => passed.insert(test),
            Some((test, false)) => passed.remove(&test),
            None => false,
        };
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

/// `I do not get "MPI_ERR_TRUNCATE"`. A denial must run straight into each quotation of the line.
fn is_disowned(line: &Line) -> bool {
    #[rustfmt::skip]
    const DENIALS: &[&str] = &[
        "not see", "n't see", "not get", "n't get", "never see", "never get", "no longer see", "no longer get",
        "there is no", "there's no", "there was no", "there are no", "no sign of", "this is not", "it is not", "it's not",
        "this isn't", "unlike", "not show", "n't show", "not contain", "n't contain", "shows no", "has no",
    ];
    const FILLERS: [&str; 9] = ["the", "a", "an", "any", "usual", "message", "error", "warning", "like"];
    let parts: Vec<_> = line.lower.split(['"', '`']).collect();
    let Some((rest, quoting)) = parts.split_last().filter(|_| parts.len() >= 3 && parts.len() % 2 == 1)
    else {
        return false;
    };
    let is_denial = |(index, before): (usize, &&str)| {
        let mut words: Vec<_> = before.split_whitespace().collect();
        while words.pop_if(|word| FILLERS.contains(word)).is_some() {}
        let goes_on = index > 0 && matches!(words.last(), Some(&("no" | "nor" | "or")));
        let before = words.join(" ");
        goes_on || DENIALS.iter().any(|denial| before.ends_with(denial))
    };
    // "I don't get it on one node" says that it comes elsewhere.
    let rest = spaced(rest);
    let names_text = has_any(&rest, &[" log ", " logs ", " output ", " stderr ", " stdout "]);
    let is_condition = |word: &&str| rest.contains(word) && !(names_text && *word == " in ");
    let is_conditional = CONDITIONS.iter().chain(&[" unless ", " but "]).any(is_condition);
    quoting.iter().step_by(2).enumerate().all(is_denial) && !is_conditional
}
