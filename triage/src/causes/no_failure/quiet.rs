//! Output that shows neither a failure nor the job's end.

use super::{ENOUGH, Proof, Story, sounds_like_error};
use crate::cause::Cause;
use crate::causes::Place;
use crate::evidence::{Message, Quote, Remark};
use crate::finding::Confidence;
use crate::rules::{Role, Strength};

impl<'a> Story<'a> {
    /// The job got to work, or at least printed ordinary lines, after all that it warned about.
    pub(super) fn uneventful(&self) -> Option<Proof<'a>> {
        const LONG: usize = 40;
        let progress = self.last(Role::Progress);
        let end_of_output = self.output().last().map(|(_, quote)| self.case.place(quote));
        let is_outlived = |error: &Message| {
            let is_far = |end: &Place| self.case.output_after(error, *end) >= LONG;
            let mut ends = progress.map(|(_, end)| end).into_iter().chain(end_of_output.filter(is_far));
            ends.any(|end| self.survives(error, end))
        };
        let is_serious = |error: &Message| {
            (error.role == Role::Aftermath || error.strength > Strength::Weak) && !is_outlived(error)
        };
        if self.case.remark(Remark::Fails).is_some() || self.errors().any(is_serious) {
            return None;
        }
        let outlasts = |end: Place, strength: Strength, gap: u64| {
            let mut warnings = self
                .case
                .messages(Role::Warning)
                .filter(|warning| warning.cause.is_some() && warning.strength >= strength);
            self.outlasts_errors(end)
                && self.case.complaints().all(|quote| self.precedes(quote, end))
                && warnings.all(|warning| warning.quotes[0].line.is_some_and(|line| line + gap <= end.line))
        };
        if let Some((message, _)) = progress.filter(|(_, end)| outlasts(*end, Strength::Strong, 0)) {
            let summary = "the job got to work, and nothing shows a failure";
            return Some(Proof { confidence: Confidence::Medium, summary, quote: message.quotes.first() });
        }
        let has_warned = self.case.messages(Role::Warning).next().is_some();
        let is_enough = |(lines, _): &(usize, &Quote)| *lines >= ENOUGH || has_warned;
        let (_, quote) = self.output().last().filter(is_enough).filter(|_| self.errors().all(is_outlived))?;
        let end = self.case.place(quote);
        // An error's own text may run over a few lines.
        let is_outlasted = |complaint| self.case.output_between(self.case.place(complaint), end) >= ENOUGH;
        let goes_on = self.case.reason_before(end).is_none()
            && outlasts(end, Strength::Weak, 1)
            && self.outlives_warnings(end)
            && self.case.complaints().all(is_outlasted);
        let summary = "nothing shows a failure, though nothing shows the job's end either";
        goes_on.then_some(Proof { confidence: Confidence::Low, summary, quote: Some(quote) })
    }

    /// The input has nothing but warnings that jobs usually survive.
    pub(super) fn only_notices(&self) -> Option<Proof<'a>> {
        let is_notice = |warning: &Message| {
            (warning.cause.is_none() || warning.strength == Strength::Weak)
                && warning.cause != Some(Cause::ApplicationAbort)
                && !sounds_like_error(warning)
        };
        let is_quiet = self.errors().next().is_none()
            && self.case.complaints().next().is_none()
            && self.case.remark(Remark::Fails).is_none();
        let summary = "nothing shows a failure";
        (is_quiet && self.last(Role::Warning).is_some() && self.case.messages(Role::Warning).all(is_notice))
            .then_some(Proof { confidence: Confidence::Low, summary, quote: None })
    }
}
