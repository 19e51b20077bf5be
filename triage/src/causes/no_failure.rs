//! The job ran, whatever it warned about.

use fabtrace_record::{Ending, Phase};

use super::{Case, Place, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Message, Origin, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::{Role, Strength};

pub(super) struct NoFailure;

impl Reasoning for NoFailure {
    fn remedies(&self, _: &Finding, _: &Setup) -> Vec<Remedy> {
        Vec::new()
    }
}

/// What shows that the job did not fail, if anything does and nothing shows that it did.
pub fn finding(case: &Case) -> Option<Finding> {
    let (messages, clues) = (&case.evidence.messages, &case.evidence.clues);
    let has_role = |role| messages.iter().filter(move |message| message.role == role);
    let is_healthy = |record: &fabtrace_record::Record| match record.ending {
        Some(Ending::Exited { status }) => status == 0 && record.process.phase != Some(Phase::Running),
        ending => ending.is_none(),
    };
    let says_failure =
        case.remark(Remark::Hangs).is_some() || case.clue(|fact| matches!(fact, Fact::Signal(_))).is_some();
    if says_failure
        || has_role(Role::Symptom).next().is_some()
        || !case.processes.iter().all(|process| is_healthy(&process.record))
    {
        return None;
    }
    let end = |message: &Message| Place { line: message.last_line, ..case.place(&message.quotes[0]) };
    let last = |role| has_role(role).max_by_key(|message| end(message));
    let fails = case.remark(Remark::Fails);
    let errors = || has_role(Role::Cause).chain(has_role(Role::Aftermath));
    let is_sure = |message: &Message| message.role == Role::Cause && message.strength == Strength::Strong;
    // An error in another file may be earlier or later.
    let outlasts = |place: Place, quote: &Quote| {
        case.place(quote).text != place.text || case.place(quote).line <= place.line
    };
    // A reporter speaks before the output. The same words in its midst are the program's.
    let is_programs_own = |quote: &Quote| {
        clues
            .iter()
            .any(|clue| matches!(clue.fact, Fact::Output { lines: 5.. }) && clue.quote.line < quote.line)
    };
    let outlasts_errors = |place| {
        errors().all(|error| !is_sure(error) && outlasts(place, &error.quotes[0]))
            && fails.is_none_or(|quote| is_programs_own(quote) && outlasts(place, quote))
    };
    let complaints: Vec<_> =
        clues.iter().filter(|clue| clue.fact == Fact::Complaint).map(|clue| &clue.quote).collect();
    let outlasts_complaints = |place| complaints.iter().all(|quote| outlasts(place, quote));

    let recorded = case
        .processes
        .iter()
        .find(|process| case.origin(process) == Origin::Record && process.record.ending.is_some());
    let (confidence, summary, proof) = if let Some(process) = recorded {
        (Confidence::High, "every recorded process ran to its end", case.quotes(process).first())
    } else if let Some(message) = last(Role::Finished).filter(|message| outlasts_errors(end(message))) {
        let is_clean = outlasts_complaints(end(message)) && errors().next().is_none() && fails.is_none();
        (
            if is_clean { Confidence::High } else { Confidence::Medium },
            "the job ran to its end",
            message.quotes.first(),
        )
    } else if fails.is_some() {
        return None;
    } else if let Some(quote) =
        case.remark(Remark::WentOn).filter(|_| has_role(Role::Aftermath).next().is_none())
    {
        let confidence = if errors().next().is_none() { Confidence::High } else { Confidence::Medium };
        (confidence, "the report says that the job ran", Some(quote))
    } else if errors().any(|error| error.role == Role::Aftermath || error.strength > Strength::Weak) {
        return None;
    } else if let Some(message) = last(Role::Progress)
        .filter(|message| outlasts_errors(end(message)) && outlasts_complaints(end(message)))
    {
        let place = end(message);
        let is_after_warnings = has_role(Role::Warning)
            .all(|warning| warning.strength < Strength::Strong || outlasts(place, &warning.quotes[0]));
        (
            if is_after_warnings { Confidence::Medium } else { return None },
            "the job got to work, and nothing shows a failure",
            message.quotes.first(),
        )
    } else {
        let quote = ordinary_end(case)
            .filter(|quote| errors().next().is_none() && outlasts_complaints(case.place(quote)));
        let is_harmless = |warning: &Message| warning.cause.is_none() || warning.strength == Strength::Weak;
        let only_warns =
            complaints.is_empty() && errors().next().is_none() && has_role(Role::Warning).all(is_harmless);
        let proof = quote.or_else(|| {
            has_role(Role::Warning).next().filter(|_| only_warns).map(|warning| &warning.quotes[0])
        })?;
        (Confidence::Low, "nothing shows a failure, though nothing shows the job's end either", Some(proof))
    };
    let mut finding = Finding::new(Cause::NoFailure, confidence, summary);
    if let Some(warning) = has_role(Role::Warning).chain(has_role(Role::Cause)).next() {
        finding.summary = format!("{summary}. It warned: {}", warning.summary);
        finding.evidence.extend(warning.quotes.first().cloned());
        finding.remedies.clone_from(&warning.remedies);
    }
    finding.evidence.extend(proof.cloned());
    Some(finding)
}

/// The last line of a text that ends in ordinary output, well after its last warning.
fn ordinary_end<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    const ENOUGH: u64 = 5;
    let output = case
        .evidence
        .clues
        .iter()
        .rfind(|clue| matches!(clue.fact, Fact::Output { lines } if lines >= ENOUGH))?;
    let mut warnings = case
        .evidence
        .messages
        .iter()
        .filter(|message| message.role == Role::Warning && message.cause.is_some());
    warnings.all(|warning| output.quote.line >= Some(warning.last_line + ENOUGH)).then_some(&output.quote)
}
