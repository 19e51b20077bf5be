//! The job ran, whatever it warned about.

mod ended;
mod passed;
mod quiet;
mod told;

use fabtrace_record::{Ending, Phase, Record};

use super::time_limit::stop_message;
use super::{Case, Place, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Message, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::{Role, Strength};

/// So many lines of ordinary output show a program at work.
const ENOUGH: usize = 5;

pub(super) struct NoFailure;

impl Reasoning for NoFailure {
    fn remedies(&self, _: &Finding, _: &Setup) -> Vec<Remedy> {
        Vec::new()
    }
}

/// What shows that the job did not fail, if anything does and nothing shows that it did.
pub fn finding(case: &Case) -> Option<Finding> {
    let is_healthy = |record: &Record| match record.ending {
        Some(Ending::Exited { status }) => status == 0 && record.process.phase != Some(Phase::Running),
        ending => ending.is_none(),
    };
    let story = Story { case };
    let has_failed = case.messages(Role::Symptom).next().is_some()
        || case.clue(|fact| matches!(fact, Fact::Signal(_) | Fact::Remark(Remark::Hangs))).is_some()
        || case.remark(Remark::WasInterrupted).is_some()
        || !case.processes.iter().all(|process| is_healthy(&process.record))
        // Ranks that handle the signal end well, but before their time.
        || story.recorded().is_some() && stop_message(case).is_some();
    let Proof { confidence, summary, quote } = if let Some(proof) = story.retried() {
        proof
    } else if has_failed {
        story.passed()?
    } else {
        story
            .recorded()
            .or_else(|| story.finished())
            .or_else(|| story.torn_down())
            .or_else(|| story.passed())
            .or_else(|| story.summed_up())
            .or_else(|| story.vouched_for())
            .or_else(|| story.reported())
            .or_else(|| story.uneventful())
            .or_else(|| story.only_notices())?
    };
    let mut finding = Finding::new(Cause::NoFailure, confidence, summary);
    if let Some(warning) = case.messages(Role::Warning).chain(case.messages(Role::Cause)).next() {
        finding.summary = format!("{summary}. It warned: {}", warning.summary);
        finding.evidence.extend(warning.quotes.first().cloned());
        finding.remedies.clone_from(&warning.remedies);
    }
    finding.evidence.extend(quote.cloned());
    Some(finding)
}

struct Proof<'a> {
    confidence: Confidence,
    summary: &'static str,
    quote: Option<&'a Quote>,
}

struct Story<'a> {
    case: &'a Case<'a>,
}

impl<'a> Story<'a> {
    /// Whether it is an error that a library can work around, and the job printed on after it.
    fn survives(&self, error: &Message, end: Place) -> bool {
        has_way_round(error)
            && self.case.place(&error.quotes[0]).shares_episode(end)
            && self.case.output_after(error, end) >= ENOUGH
    }

    /// The line after a warning may be its own second line.
    fn outlives_warnings(&self, end: Place) -> bool {
        self.case.messages(Role::Warning).all(|warning| {
            let needed = match () {
                () if sounds_like_error(warning) => ENOUGH,
                () if warning.strength == Strength::Strong && warning.cause.is_some() => 2,
                () => 0,
            };
            self.case.output_after(warning, end) >= needed
        })
    }

    /// The message whose last repeat comes last, and where that is.
    fn last(&self, role: Role) -> Option<(&'a Message, Place)> {
        let end =
            |message: &Message| Place { line: message.last_line, ..self.case.place(&message.quotes[0]) };
        self.case
            .messages(role)
            .map(|message| (message, end(message)))
            .max_by_key(|(_, end)| (end.text, end.line))
    }

    fn errors(&self) -> impl Iterator<Item = &'a Message> + use<'a> {
        /// A program's handler speaks right after the error and its advice.
        const AT_ONCE: u64 = 6;
        let retry =
            self.case.messages(Role::Context).rfind(|message| message.fact("retries") == Some("memory"));
        let has_finished = self.case.messages(Role::Finished).next().is_some();
        let is_got_over = move |error: &Message| {
            let is_gpus = error.cause == Some(Cause::OutOfMemory) && error.fact("gpu").is_some();
            let handled = error.last_line + 1..=error.last_line + AT_ONCE;
            is_gpus && has_finished && retry.is_some_and(|retry| handled.contains(&retry.last_line))
        };
        self.case
            .messages(Role::Cause)
            .filter(move |error| !is_got_over(error))
            .chain(self.case.messages(Role::Aftermath))
    }

    /// For each episode, how many lines of ordinary output it has, and the last.
    fn output(&self) -> impl Iterator<Item = (usize, &'a Quote)> + use<'a> {
        self.case.evidence.clues.iter().filter_map(|clue| match clue.fact {
            Fact::Output { lines } => Some((lines, &clue.quote)),
            _ => None,
        })
    }

    /// A line of another file may be earlier.
    fn precedes(&self, quote: &Quote, end: Place) -> bool {
        let place = self.case.place(quote);
        place.text != end.text || place.line <= end.line
    }

    /// A script may go on after its job has failed, and a later run may succeed.
    fn outlasts_errors(&self, end: Place) -> bool {
        self.errors().all(|error| {
            let is_sure = error.role == Role::Cause && is_always_fatal(error);
            let place = self.case.place(&error.quotes[0]);
            !is_sure
                && self.precedes(&error.quotes[0], end)
                && (place.shares_episode(end) || error.strength == Strength::Weak)
        })
    }
}

fn is_always_fatal(error: &Message) -> bool {
    error.strength == Strength::Strong && error.fact("fatal") != Some("maybe")
}

fn has_way_round(error: &Message) -> bool {
    use Cause::*;
    !is_always_fatal(error)
        && matches!(
            error.cause,
            Some(
                LaunchConfig
                    | ProviderUnavailable
                    | ShmExhausted
                    | CmaDenied
                    | MemlockLimit
                    | NetworkUnreachable
            )
        )
}

fn sounds_like_error(warning: &Message) -> bool {
    let text = &warning.quotes[0].text;
    warning.fact("harmless") != Some("always")
        && (text.contains("ERROR") || text.to_ascii_lowercase().starts_with("error"))
}
