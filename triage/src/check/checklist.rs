//! What the checks have found so far.

use crate::cause::Cause;
use crate::evidence::Quote;
use crate::finding::{Check, Finding, Remedy, Status, Topic};

/// The results under one topic.
pub struct Checklist {
    topic: Topic,
    pub checks: Vec<Check>,
    /// One for each check that fails.
    pub findings: Vec<Finding>,
    /// Whether a failure here would stop the program. If not, it is only reported as possible.
    matters: bool,
}

impl Checklist {
    pub fn new(topic: Topic) -> Self {
        Self::mattering(topic, true)
    }

    pub fn mattering(topic: Topic, matters: bool) -> Self {
        Self { topic, checks: Vec::new(), findings: Vec::new(), matters }
    }

    pub fn pass(&mut self, text: impl Into<String>) {
        self.add(Status::Ok, None, text.into());
    }

    pub fn skip(&mut self, text: impl Into<String>) {
        self.add(Status::Skipped, None, text.into());
    }

    /// For what can't be told. It fails nothing.
    pub fn doubt(&mut self, cause: Cause, text: impl Into<String>) {
        self.add(Status::MayFail, Some(cause), text.into());
    }

    pub fn fail(&mut self, finding: Finding) {
        self.fail_if(true, finding);
    }

    /// Unless `is_sure`, the finding becomes a doubt.
    pub fn fail_if(&mut self, is_sure: bool, finding: Finding) {
        let fails = is_sure && self.matters;
        self.add(
            if fails { Status::Fails } else { Status::MayFail },
            Some(finding.cause),
            finding.summary.clone(),
        );
        self.findings.extend(fails.then_some(finding));
    }

    fn add(&mut self, status: Status, cause: Option<Cause>, text: String) {
        self.checks.push(Check { topic: self.topic, status, cause, text });
    }
}

/// Builds up a finding.
pub trait Particulars {
    fn blaming(self, culprit: impl Into<String>) -> Self;
    fn noting(self, source: impl ToString, text: impl Into<String>) -> Self;
    fn advising(self, remedy: Remedy) -> Self;
}

impl Particulars for Finding {
    fn blaming(self, culprit: impl Into<String>) -> Self {
        Self { culprit: Some(culprit.into()), ..self }
    }

    fn noting(mut self, source: impl ToString, text: impl Into<String>) -> Self {
        self.evidence.push(Quote { source: source.to_string(), line: None, text: text.into() });
        self
    }

    fn advising(mut self, remedy: Remedy) -> Self {
        self.remedies.push(remedy);
        self
    }
}

/// `a`, `a and b`, `a, b and c`, or `a, b, c and 4 more`.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.as_slice() {
        [] => String::new(),
        [one] => (*one).to_owned(),
        [first @ .., last] if first.len() <= SHOWN => format!("{} and {last}", first.join(", ")),
        _ => format!("{} and {} more", names[..SHOWN].join(", "), names.len() - SHOWN),
    }
}
