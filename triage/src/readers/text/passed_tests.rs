//! The output of tests that passed, under harnesses that run several at once or one several times.

use std::collections::{HashMap, HashSet};

use super::harness::{ctest_result, is_ctest_start, uncounted_result};
use super::line::Line;

pub fn lines(lines: &[Line]) -> Vec<bool> {
    let mut marks = of_verbose_ctest(lines);
    mark_retries(&mut marks, lines);
    mark_google_tests(&mut marks, lines);
    marks
}

/// Under `ctest -V`, from a test's command to its result. Another run of CTest uses the same numbers.
fn of_verbose_ctest(lines: &[Line]) -> Vec<bool> {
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

/// The attempts that failed before a test passed, under `ctest --repeat until-pass`.
fn mark_retries(marks: &mut [bool], lines: &[Line]) {
    let mut attempts: HashMap<u32, Vec<usize>> = HashMap::new();
    // Unless CTest is verbose, a test's output follows its result.
    let mut speaking = None;
    for (at, line) in lines.iter().enumerate() {
        let again = uncounted_result(&line.lower);
        if let Some((test, has_passed)) = again.or_else(|| ctest_result(&line.lower)) {
            speaking = (!has_passed).then_some(test);
        } else if is_ctest_start(&line.lower) {
            speaking = None;
        } else if line.lower.contains(" tests failed out of ") {
            (attempts, speaking) = (HashMap::new(), None);
        }
        if let Some((test, true)) = again {
            attempts.remove(&test).into_iter().flatten().for_each(|at| marks[at] = true);
        } else if let Some(test) = line.test.or(speaking) {
            attempts.entry(test).or_default().push(at);
        }
    }
}

/// Ranks are in different tests at one time, and often only one of them reports. So its "OK" counts only beside a
/// test that is known to have failed.
fn mark_google_tests(marks: &mut [bool], lines: &[Line]) {
    if !lines.iter().any(|line| line.lower.starts_with("[  failed  ] ")) {
        return;
    }
    let mut unpassed: HashMap<&str, isize> = HashMap::new();
    for (name, event) in lines.iter().filter_map(google_test) {
        *unpassed.entry(name).or_default() += match event {
            Event::Starts => 1,
            Event::Passes => -1,
            Event::Fails => 0,
        };
    }
    // How many ranks are in a test that passes, and how many in another.
    let (mut passing, mut failing, mut expected) = (0_usize, 0_usize, HashSet::new());
    for (line, mark) in lines.iter().zip(marks) {
        if let Some((name, event)) = google_test(line) {
            let ranks = if unpassed[name] == 0 { &mut passing } else { &mut failing };
            *ranks = if event == Event::Starts { *ranks + 1 } else { ranks.saturating_sub(1) };
        } else if passing > 0 && (failing == 0 || expected.contains(&line.lower)) {
            expected.insert(&line.lower);
            *mark = true;
        }
    }
}

#[derive(PartialEq, Eq)]
enum Event {
    Starts,
    Passes,
    Fails,
}

fn google_test(line: &Line) -> Option<(&str, Event)> {
    let (label, rest) = line.lower.strip_prefix('[')?.split_once("] ")?;
    let event = match label.trim() {
        "run" => Event::Starts,
        "ok" | "skipped" if rest.ends_with(" ms)") => Event::Passes,
        "failed" if rest.ends_with(" ms)") => Event::Fails,
        _ => return None,
    };
    Some((rest.split([' ', ',']).next()?, event))
}
