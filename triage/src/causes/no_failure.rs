//! The job ran, whatever it warned about.

use fabtrace_record::{Ending, Phase, Record};

use super::time_limit::stop_message;
use super::{Case, Place, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Message, Origin, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::{Role, Strength};

/// So many lines of ordinary output show a program at work.
const ENOUGH: u64 = 5;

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
    let Proof { confidence, summary, quote } = if has_failed {
        story.expected()?
    } else {
        story
            .recorded()
            .or_else(|| story.finished())
            .or_else(|| story.torn_down())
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
    fn recorded(&self) -> Option<Proof<'a>> {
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

    /// A test of error handling aborts on purpose, and its suite still passes.
    fn expected(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let passed = case.messages(Role::Finished).find(|message| message.fact("tests") == Some("passed"))?;
        let end = case.place(&passed.quotes[0]);
        let is_tested_abort = |message: &Message| {
            let place = case.place(&message.quotes[0]);
            message.cause.is_none_or(|cause| cause == Cause::ApplicationAbort)
                && message.signal().is_none()
                && (place.text, place.episode) == (end.text, end.episode)
                && message.last_line < end.line
        };
        let is_expected = case.processes.is_empty()
            && case.clue(|fact| matches!(fact, Fact::Signal(_))).is_none()
            && !case.has_remark(&[Remark::Fails, Remark::Hangs])
            && case.messages(Role::Symptom).chain(self.errors()).all(is_tested_abort);
        is_expected.then_some(Proof {
            confidence: Confidence::Medium,
            summary: "a program stopped on an error, but every test passed, so a test expected that",
            quote: passed.quotes.first(),
        })
    }

    fn finished(&self) -> Option<Proof<'a>> {
        let (message, end) = self.last(Role::Finished)?;
        let fails = self.case.remark(Remark::Fails);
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
                && (self.case.output_after(error, end) as u64) < ENOUGH
        };
        if self.gave_up(end)
            || !self.outlasts_errors(end)
            || self.errors().any(is_fatal)
            || !fails.is_none_or(is_programs_own)
        {
            return None;
        }
        let is_clean = self.errors().all(|error| self.survives(error, end))
            && self.case.reason_before(end).is_none()
            && fails.is_none()
            && self.case.complaints().all(|quote| self.precedes(quote, end));
        let confidence = if is_clean { Confidence::High } else { Confidence::Medium };
        Some(Proof { confidence, summary: "the job ran to its end", quote: message.quotes.first() })
    }

    /// Ranks leave one by one, and those that are left miss them or their shared memory.
    fn torn_down(&self) -> Option<Proof<'a>> {
        const AT_ONCE: u64 = 64;
        let (message, end) = self.last(Role::Finished)?;
        let is_of_leaving = |error: &Message| {
            let place = self.case.place(&error.quotes[0]);
            // A script copies the results away once the job is done.
            let is_loss = matches!(error.cause, None | Some(Cause::FabricLinkError | Cause::ShmExhausted))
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

    /// The reporter has checked the results, or speaks only of a warning.
    fn vouched_for(&self) -> Option<Proof<'a>> {
        let case = self.case;
        let may_be_harmless = |error: &Message| {
            has_way_round(error)
                || error.cause == Some(Cause::FabricLinkError) && error.strength < Strength::Strong
        };
        if case.remark(Remark::Fails).is_some()
            || !self.errors().all(may_be_harmless)
            || case.reasons().next().is_some()
        {
            return None;
        }
        let has_errors = self.errors().next().is_some();
        let results =
            case.remark(Remark::HasResults).filter(|_| has_errors || case.remark(Remark::WentOn).is_none());
        let checked =
            results.map(|quote| (Confidence::Medium, "the report says that the results are right", quote));
        let warned =
            case.remark(Remark::OnlyWarns).filter(|_| !has_errors && case.remark(Remark::Works).is_none());
        let (confidence, summary, quote) =
            checked.or(warned.map(|quote| (Confidence::Low, "the report speaks only of a warning", quote)))?;
        Some(Proof { confidence, summary, quote: Some(quote) })
    }

    /// A job script prints such lines whatever happened, so they count only where nothing hints at a failure.
    fn summed_up(&self) -> Option<Proof<'a>> {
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

    /// Whether the program's own error comes right before its closing line.
    fn gave_up(&self, end: Place) -> bool {
        let is_last = |reason: &Quote| {
            self.precedes(reason, end) && self.case.output_between(self.case.place(reason), end) == 0
        };
        self.case.reasons().any(is_last)
    }

    /// Whether it is an error that a library can work around, and the job printed on after it.
    fn survives(&self, error: &Message, end: Place) -> bool {
        has_way_round(error)
            && self.case.place(&error.quotes[0]).shares_episode(end)
            && self.case.output_after(error, end) as u64 >= ENOUGH
    }

    /// The line after a warning may be its own second line.
    fn outlives_warnings(&self, end: Place) -> bool {
        self.case.messages(Role::Warning).all(|warning| {
            let needed = match () {
                () if sounds_like_error(warning) => ENOUGH as usize,
                () if warning.strength == Strength::Strong && warning.cause.is_some() => 2,
                () => 0,
            };
            self.case.output_after(warning, end) >= needed
        })
    }

    fn reported(&self) -> Option<Proof<'a>> {
        let has_errors = self.errors().next().is_some();
        let is_fatal = |error: &Message| {
            error.role == Role::Aftermath || error.strength > Strength::Weak && !has_way_round(error)
        };
        let fails = self.case.remark(Remark::Fails).is_some();
        let (confidence, quote) = match (self.case.remark(Remark::WentOn), self.case.remark(Remark::Works)) {
            _ if self.errors().any(is_fatal) || has_errors && fails => return None,
            (Some(quote), _) => {
                (if has_errors || fails { Confidence::Medium } else { Confidence::High }, quote)
            }
            // What works may be the case that the reporter compares with.
            (None, Some(quote)) if !has_errors && !fails && self.case.complaints().next().is_none() => {
                (Confidence::Medium, quote)
            }
            _ => return None,
        };
        Some(Proof { confidence, summary: "the report says that the job ran", quote: Some(quote) })
    }

    /// The job got to work, or at least printed ordinary lines, after all that it warned about.
    fn uneventful(&self) -> Option<Proof<'a>> {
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
        let is_enough = |(lines, _): &(u64, &Quote)| *lines >= ENOUGH || has_warned;
        let (_, quote) = self.output().last().filter(is_enough).filter(|_| self.errors().all(is_outlived))?;
        let end = self.case.place(quote);
        // An error's own text may run over a few lines.
        let is_outlasted =
            |complaint| self.case.output_between(self.case.place(complaint), end) as u64 >= ENOUGH;
        let goes_on = self.case.reason_before(end).is_none()
            && outlasts(end, Strength::Weak, 1)
            && self.outlives_warnings(end)
            && self.case.complaints().all(is_outlasted);
        let summary = "nothing shows a failure, though nothing shows the job's end either";
        goes_on.then_some(Proof { confidence: Confidence::Low, summary, quote: Some(quote) })
    }

    /// The input has nothing but warnings that jobs usually survive.
    fn only_notices(&self) -> Option<Proof<'a>> {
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
        self.case.messages(Role::Cause).chain(self.case.messages(Role::Aftermath))
    }

    /// For each episode, how many lines of ordinary output it has, and the last.
    fn output(&self) -> impl Iterator<Item = (u64, &'a Quote)> + use<'a> {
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
            let is_sure = error.role == Role::Cause && error.strength == Strength::Strong;
            let place = self.case.place(&error.quotes[0]);
            !is_sure
                && self.precedes(&error.quotes[0], end)
                && (place.shares_episode(end) || error.strength == Strength::Weak)
        })
    }
}

fn has_way_round(error: &Message) -> bool {
    use Cause::*;
    error.strength < Strength::Strong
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
    text.contains("ERROR") || text.to_ascii_lowercase().starts_with("error")
}
