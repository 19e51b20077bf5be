//! Signs that the job ran to its end.

use std::collections::HashSet;

use super::{ENOUGH, Proof, Story, has_way_round};
use crate::cause::Cause;
use crate::causes::Place;
use crate::evidence::{Fact, Message, Origin, Quote, Remark};
use crate::finding::Confidence;
use crate::rules::{Role, Strength};

impl<'a> Story<'a> {
    pub(super) fn recorded(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let process = case
            .processes
            .iter()
            .find(|process| case.origin(process) == Origin::Record && process.record.ending.is_some())?;
        Some(Proof {
            confidence: Confidence::High,
            summary: "every recorded process ran to its end",
            quote: case.quotes(process).first(),
        })
    }

    pub(super) fn finished(&self) -> Option<Proof<'a>> {
        let (message, end) = self.closing_message()?;
        let fails = self.told_failure(end);
        // A reporter speaks before the output. The same words in its midst are the program's.
        let is_programs_own = |quote: &Quote| {
            self.output().any(|(lines, last)| lines >= ENOUGH && last.line < quote.line)
                && self.precedes(quote, end)
        };
        // Many programs print their closing banner after a fatal error too.
        let is_fatal = |error: &Message| {
            error.strength > Strength::Weak
                && !has_way_round(error)
                && error.role == Role::Cause
                && self.case.output_after(error, end) < ENOUGH
        };
        if self.gave_up(end)
            || !self.outlasts_errors(end)
            || self.errors().any(is_fatal)
            || !fails.is_none_or(is_programs_own)
        {
            return None;
        }
        let is_clean = self.errors().next().is_none()
            && fails.is_none()
            && self.case.complaints().all(|quote| self.precedes(quote, end));
        let confidence = if is_clean { Confidence::High } else { Confidence::Medium };
        Some(Proof { confidence, summary: "the job ran to its end", quote: message.quotes.first() })
    }

    /// Ranks leave one by one, and those that are left miss them or their shared memory.
    pub(super) fn torn_down(&self) -> Option<Proof<'a>> {
        const AT_ONCE: u64 = 64;
        let (message, end) = self.closing_message()?;
        let is_of_leaving = |error: &Message| {
            let place = self.case.place(&error.quotes[0]);
            // A script copies the results away once the job is done.
            let is_loss = matches!(error.cause, None | Some(Cause::FabricLinkError | Cause::ShmExhausted))
                && error.strength < Strength::Strong
                || error.quotes[0].text.starts_with("ssh: ");
            is_loss
                && place.follows(end, AT_ONCE)
                && place.shares_episode(end)
                && self.case.output_between(end, place) == 0
        };
        let has_failed = self.case.remark(Remark::Fails).is_some() || self.gave_up(end);
        (!has_failed && self.errors().all(is_of_leaving)).then_some(Proof {
            confidence: Confidence::Medium,
            summary: "the job ran to its end, and the errors came after that",
            quote: message.quotes.first(),
        })
    }

    /// A job script prints such lines whatever happened, so they count only where nothing hints at a failure.
    pub(super) fn summed_up(&self) -> Option<Proof<'a>> {
        const LAST_LINES: u64 = 12;
        let case = self.case;
        let quote = &case.evidence.clues.iter().rfind(|clue| clue.fact == Fact::Closing)?.quote;
        let (end, (lines, last)) = (case.place(quote), self.output().last()?);
        let is_last = case.place(last).follows(end, LAST_LINES);
        let is_late = |quote| !self.precedes(quote, end) || end.follows(case.place(quote), LAST_LINES);
        let has_failed = case.remark(Remark::Fails).is_some()
            || case.complaints().any(is_late)
            || self.errors().any(|error| !self.survives(error, end));
        let is_clean =
            lines >= 2 * ENOUGH && self.errors().next().is_none() && case.complaints().next().is_none();
        let confidence = if is_clean { Confidence::High } else { Confidence::Medium };
        (is_last && !has_failed && self.outlives_warnings(end)).then_some(Proof {
            confidence,
            summary: "the job ran to its end",
            quote: Some(quote),
        })
    }

    /// The reporter's word on a failure. That the run "ends with" lines which hold no error is none.
    fn told_failure(&self, end: Place) -> Option<&'a Quote> {
        let case = self.case;
        let neutral = case
            .remark(Remark::OnlyEnds)
            .filter(|_| case.complaints().all(|quote| self.precedes(quote, end)));
        case.lines_with(Fact::Remark(Remark::Fails)).find(|quote| Some(*quote) != neutral)
    }

    /// The closing line, unless the program complains when run again, or another run has none and ends on a grave warning.
    fn closing_message(&self) -> Option<(&'a Message, Place)> {
        /// The line after a warning may be its own second line.
        const ITS_OWN: usize = 1;
        let case = self.case;
        let (message, end) = self.last(Role::Finished)?;
        let commands = case.lines_with(Fact::Run).map(|quote| case.place(quote));
        let starts: Vec<_> = commands.filter(|start| start.text == end.text).collect();
        let run_of = |message: &Message| {
            let place = case.place(&message.quotes[0]);
            (place.text == end.text).then(|| starts.partition_point(|start| start.line <= place.line))
        };
        let finished: HashSet<_> = case.messages(Role::Finished).filter_map(run_of).collect();
        let ends_other_run = |warning: &Message| {
            run_of(warning).filter(|run| !finished.contains(run)).is_some_and(|run| {
                case.output_after(warning, starts.get(run).copied().unwrap_or(Place::OUTSIDE)) <= ITS_OWN
            })
        };
        let is_grave = |warning: &&Message| warning.cause.is_some() && warning.strength == Strength::Strong;
        let rerun = case.rerun_from(end);
        let fails_later =
            rerun.is_some_and(|run| case.complaints().any(|quote| case.place(quote).follows(run, u64::MAX)));
        (!fails_later && !case.messages(Role::Warning).filter(is_grave).any(ends_other_run))
            .then_some((message, end))
    }

    /// Whether the program's own error comes just before its closing line.
    fn gave_up(&self, end: Place) -> bool {
        let is_last = |reason: &Quote| {
            self.precedes(reason, end) && self.case.output_between(self.case.place(reason), end) < ENOUGH
        };
        self.case.reasons().any(is_last)
    }
}
