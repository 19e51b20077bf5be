//! The word of a test harness that all went well.

use super::{Proof, Story};
use crate::cause::Cause;
use crate::evidence::{Fact, Message, Remark};
use crate::finding::Confidence;
use crate::rules::Role;

impl<'a> Story<'a> {
    /// Tests provoke errors on purpose, and probe for what may be absent.
    pub(super) fn passed(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let passed =
            case.messages(Role::Finished).rfind(|message| message.fact("tests") == Some("passed"))?;
        let end = case.place(&passed.quotes[0]);
        let last_before_end = |fact| {
            case.lines_with(fact).map(|quote| case.place(quote)).rfind(|start| end.follows(*start, u64::MAX))
        };
        let (banner, command) = (last_before_end(Fact::Suite), last_before_end(Fact::Break));
        let start = banner.or(command).map_or(0, |start| start.line);
        // A harness may not notice that a launch has failed, and one rank's tests may pass alone.
        let is_of_job = |message: &Message| {
            ["launcher", "scheduler", "call", "status"].iter().any(|name| message.fact(name).is_some())
        };
        let errors = || case.messages(Role::Symptom).chain(self.errors());
        let is_tests_own = banner.is_some() && !errors().any(is_of_job);
        let is_expected = |message: &Message| {
            let place = case.place(&message.quotes[0]);
            (is_tests_own || message.cause.is_none_or(|cause| cause == Cause::ApplicationAbort))
                && message.signal().is_none()
                && place.text == end.text
                && start <= place.line
                && message.last_line < end.line
        };
        // A later step's tests say nothing of the step that an error failed.
        let failure = case.failed_step();
        let ends_step = |error: &Message| {
            error.cause.is_some()
                && failure.is_some_and(|failure| failure.follows(case.place(&error.quotes[0]), u64::MAX))
        };
        let is_healthy = case.processes.is_empty()
            && errors().next().is_some()
            && errors().all(|error| is_expected(error) && !ends_step(error))
            && case.complaints().all(|quote| self.precedes(quote, end))
            && case.clue(|fact| matches!(fact, Fact::Signal(_) | Fact::FailedSuite)).is_none()
            && !case.has_remark(&[Remark::Fails, Remark::Hangs]);
        is_healthy.then_some(Proof {
            confidence: Confidence::Medium,
            summary: "an error was printed, but all passed in the end, so it was expected or got over",
            quote: passed.quotes.first(),
        })
    }
}
