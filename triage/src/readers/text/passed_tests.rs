//! The output of the tests that passed under CTest, which may run several at once or one several times.

use std::collections::{HashMap, HashSet};

use super::harness::{ctest_result, is_ctest_start, is_ctest_summary, uncounted_result};
use super::line::Line;

pub fn lines(lines: &[Line]) -> Vec<bool> {
    let mut marks = of_verbose_ctest(lines);
    mark_retries(&mut marks, lines);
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
        } else if is_ctest_summary(&line.lower) {
            (attempts, speaking) = (HashMap::new(), None);
        }
        if let Some((test, true)) = again {
            attempts.remove(&test).into_iter().flatten().for_each(|at| marks[at] = true);
        } else if let Some(test) = line.test.or(speaking) {
            attempts.entry(test).or_default().push(at);
        }
    }
}
