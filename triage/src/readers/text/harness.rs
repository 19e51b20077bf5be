//! The lines with which test harnesses frame what they run.

use super::google_test;
use super::line::Line;
use super::words::{has_any, number, starts_with_any};
use crate::evidence::Fact;

const CTEST_FAILURES: &[&str] = &["***failed", "***exception", "***timeout"];

/// Where a harness starts, and where it tells of failed tests.
pub fn read(lower: &str, facts: &mut Vec<Fact>) {
    facts.extend(
        (lower.contains("= test session starts =")
            || starts_with_any(lower, &["test project ", "[==========] running "]))
        .then_some(Fact::Suite),
    );
    let count = number::<u32>(lower.trim_start_matches(['=', ' ']));
    let is_end = count.is_some_and(|(_, rest)| rest.starts_with(" passed") && rest.contains(" in "))
        || is_ctest_summary(lower)
        || lower.starts_with("[==========] ") && lower.contains(" ran.");
    facts.extend(matches!(uncounted_result(lower), Some((_, true))).then_some(Fact::PassedAgain));
    facts.extend(is_end.then_some(Fact::EndOfSuite));
    let is_pytests =
        count.is_some_and(|(_, rest)| rest.contains(" in ") && has_any(rest, &[" failed", " error"]));
    let is_ctests = is_ctest_summary(lower) && !lower.starts_with("100%");
    let is_others =
        starts_with_any(lower, &["failed (", "[  failed  ]"]) || lower.contains("! keyboardinterrupt !");
    facts.extend((is_pytests || is_ctests || is_others).then_some(Fact::FailedSuite));
    facts.extend(
        ctest_result(lower).is_some_and(|_| has_any(lower, CTEST_FAILURES)).then_some(Fact::FailedTest),
    );
}

/// Whether a test's output follows. Unless it is verbose, CTest prints that after the test's result.
pub fn starts_test(lines: &[Line], is_verbose: bool) -> bool {
    let lower = lines[0].lower.as_str();
    is_ctest_start(lower)
        || after_count(lower).is_some_and(|rest| rest.starts_with(" testing: "))
        || !is_verbose && ctest_result(lower).is_some()
        || is_automake_heading(lines, &["fail: ", "error: "])
        || is_pytest_heading(lower)
        // Its ranks print their starts at different times.
        || google_test::is_failed(&lines[0])
}

pub fn is_ctest_summary(lower: &str) -> bool {
    lower.contains(" tests failed out of ")
}

pub fn is_ctest_start(lower: &str) -> bool {
    lower.strip_prefix("start ").and_then(number::<u32>).is_some_and(|(_, rest)| rest.starts_with(": "))
}

/// `____ test_ring ____`, above a failure.
pub fn is_pytest_heading(lower: &str) -> bool {
    lower.starts_with("___") && lower.ends_with("___") && lower.trim_matches(['_', ' ']).contains("test")
}

/// The line on which pytest or unittest gives a test's name and perhaps a reason, if the test did not fail.
pub fn is_harmless_result(body: &str) -> bool {
    // What a test's teardown prints lands on the same line.
    let result = body
        .strip_suffix("%]")
        .and_then(|rest| rest.rsplit_once('['))
        .map_or(body, |(rest, _)| rest.trim_end());
    let ends_on_result =
        result.ends_with(" PASSED") || result.ends_with(')') && has_any(result, &[" SKIPPED (", " XFAIL ("]);
    starts_with_any(body, &["SKIPPED [", "XFAIL "]) && body.contains(".py")
        || body.contains(".py::") && ends_on_result
        || body.starts_with("test") && body.contains(") ... skipped ")
}

/// The test's number and whether it passed, from `3/9 Test #3: ring ......   Passed    0.52 sec`.
pub fn ctest_result(lower: &str) -> Option<(u32, bool)> {
    uncounted_result(after_count(lower)?.trim_start())
}

/// The same without the count, as for a test that `--repeat` runs again.
pub fn uncounted_result(lower: &str) -> Option<(u32, bool)> {
    let (test, rest) = number(lower.strip_prefix("test ")?.trim_start().strip_prefix('#')?)?;
    Some((test, rest.contains("   passed ")))
}

fn after_count(lower: &str) -> Option<&str> {
    Some(number::<u32>(number::<u32>(lower)?.1.strip_prefix('/')?)?.1)
}

pub fn is_automake_heading(lines: &[Line], results: &[&str]) -> bool {
    starts_with_any(&lines[0].lower, results)
        && lines.get(1).is_some_and(|next| next.lower.starts_with("======"))
}
