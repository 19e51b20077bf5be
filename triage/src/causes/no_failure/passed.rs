//! The word of a test harness that all went well.

use super::{Proof, Story};
use crate::cause::Cause;
use crate::causes::Place;
use crate::evidence::{Fact, Message, Remark};
use crate::finding::Confidence;
use crate::rules::Role;

impl<'a> Story<'a> {
    /// All passed, though a test had failed. Nothing outside that run of the harness may fail.
    pub(super) fn retried(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let failure =
            case.lines_with(Fact::PassedAgain).next().and(case.lines_with(Fact::FailedTest).next())?;
        let (passed, end) = self.tests_passed()?;
        let start = self.last_before(Fact::Suite, end)?;
        let is_within = |place: Place| place.follows(start, u64::MAX) && end.follows(place, u64::MAX);
        let errors = case.messages(Role::Symptom).chain(self.errors());
        let lasts = errors.flat_map(|error| {
            let first = case.place(&error.quotes[0]);
            [first, Place { line: error.last_line, ..first }]
        });
        let signals = case.evidence.clues.iter().filter(|clue| {
            matches!(
                clue.fact,
                Fact::Signal(_)
                    | Fact::WorldOfOne
                    | Fact::Remark(Remark::Fails | Remark::Hangs | Remark::WasInterrupted)
            )
        });
        let mut signs = lasts
            .chain(case.processes.iter().map(|process| case.place_of(process)))
            .chain(signals.map(|clue| &clue.quote).chain([failure]).map(|quote| case.place(quote)));
        let is_healthy = signs.all(is_within)
            && case.complaints().all(|quote| self.precedes(quote, end))
            && case.clue(|fact| matches!(fact, Fact::FailedSuite | Fact::FailedStep)).is_none();
        is_healthy.then_some(Proof {
            confidence: Confidence::Medium,
            summary: "a test failed, but passed when it was run again",
            quote: passed.quotes.first(),
        })
    }

    /// Tests provoke errors on purpose, and probe for what may be absent.
    pub(super) fn passed(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let (passed, end) = self.tests_passed()?;
        let (banner, command) = (self.last_before(Fact::Suite, end), self.last_before(Fact::Break, end));
        let start = banner.or(command).map_or(0, |start| start.line);
        // A harness may not notice that a launch has failed, and one rank's tests may pass alone.
        let is_of_job = |message: &Message| {
            ["launcher", "scheduler", "call", "status"].iter().any(|name| message.fact(name).is_some())
        };
        let errors = || case.messages(Role::Symptom).chain(self.errors());
        let is_tests_own = banner.is_some() && !errors().any(is_of_job);
        // Each rank may run the suite, at its own pace.
        let lines_with = |fact| {
            let places = case.lines_with(fact).map(|quote| case.place(quote));
            Vec::from_iter(places.filter(|place| place.text == end.text).map(|place| place.line))
        };
        let (starts, ends) = (lines_with(Fact::Suite), lines_with(Fact::EndOfSuite));
        let is_among_tests = |line| {
            let before = |lines: &[u64]| lines.partition_point(|other| *other <= line);
            (start..end.line).contains(&line) || before(&starts) > before(&ends)
        };
        let is_expected = |message: &Message| {
            let place = case.place(&message.quotes[0]);
            (is_tests_own || message.cause.is_none_or(|cause| cause == Cause::ApplicationAbort))
                && message.signal().is_none()
                && place.text == end.text
                && [place.line, message.last_line].into_iter().all(is_among_tests)
        };
        // A later step's tests say nothing of the step that an error failed.
        let failure = case.failed_step();
        let ends_step = |error: &Message| {
            error.cause.is_some()
                && failure.is_some_and(|failure| failure.follows(case.place(&error.quotes[0]), u64::MAX))
        };
        let is_healthy = case.processes.is_empty()
            && starts.len() <= ends.len()
            && errors().next().is_some()
            && errors().all(|error| is_expected(error) && !ends_step(error))
            && case.complaints().all(|quote| self.precedes(quote, Place { line: passed.last_line, ..end }))
            && case
                .clue(|fact| matches!(fact, Fact::Signal(_) | Fact::FailedSuite | Fact::FailedTest))
                .is_none()
            && !case.has_remark(&[Remark::Fails, Remark::Hangs]);
        is_healthy.then_some(Proof {
            confidence: Confidence::Medium,
            summary: "an error was printed, but all passed in the end, so it was expected or got over",
            quote: passed.quotes.first(),
        })
    }

    fn tests_passed(&self) -> Option<(&'a Message, Place)> {
        let passed =
            self.case.evidence.messages.iter().rfind(|message| message.fact("tests") == Some("passed"))?;
        Some((passed, self.case.place(&passed.quotes[0])))
    }

    fn last_before(&self, fact: Fact, end: Place) -> Option<Place> {
        self.case
            .lines_with(fact)
            .map(|quote| self.case.place(quote))
            .rfind(|start| end.follows(*start, u64::MAX))
    }
}
