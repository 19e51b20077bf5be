//! Prints a diagnosis, in each format.

mod batch;
pub mod details;
mod html;
mod junit;
pub mod manual;
mod markdown;
mod page;
mod redact;
mod stack;
mod templates;
mod text;
mod texts;
mod words;

use anyhow::Result;
use fabtrace_record::{Frame, Thread};
use serde::Serialize;

pub use self::batch::Batch;
use self::details::Details;
pub use self::redact::{Names, redact};
use self::texts::Texts;
pub use self::words::printable;
use crate::cause::Cause;
use crate::evidence::{Evidence, Witness};
use crate::finding::{Diagnosis, Finding};
use crate::job::Job;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Junit,
    Html,
}

/// All that any format shows. Serialised, it is the JSON report. Its texts are printable.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    /// The file or job, where it is one of many.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<String>,
    /// Of the first process to fail, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stack: Vec<Frame>,
    /// Of the same process. Only a core shows them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_threads: Vec<Thread>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<Job>,
    /// Whose `stack` it is: `rank 2 on node03`.
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    details: Details,
    /// Whether every finding is as important as the first.
    #[serde(skip)]
    is_checklist: bool,
}

impl Report {
    pub fn new(diagnosis: Diagnosis, evidence: &Evidence, details: Details) -> Self {
        let first = first_failure(&diagnosis.verdict, evidence);
        let other_threads = first.map(|first| evidence.other_threads(first).to_vec()).unwrap_or_default();
        let first = first.map(|witness| &witness.record);
        let mut report = Self {
            input: None,
            stack: first.map(|record| record.stack.clone()).unwrap_or_default(),
            other_threads,
            job: Job::of(&diagnosis, evidence),
            subject: first.map(|record| words::process(&record.process)).unwrap_or_default(),
            diagnosis,
            details,
            is_checklist: false,
        };
        report.rewrite(&mut |text| *text = printable(text));
        report
    }

    pub fn cause(&self) -> Cause {
        self.diagnosis.verdict.cause
    }

    pub fn into_verdict(self) -> Finding {
        self.diagnosis.verdict
    }

    pub fn failed(&self) -> bool {
        self.cause() != Cause::NoFailure && !self.diagnosis.verdict.rescued
    }

    /// Text comes with colours, and wrapped if there is a `width`.
    pub fn render(&self, format: Format, width: Option<usize>) -> Result<String> {
        match format {
            Format::Text => Ok(text::report(self, width)),
            Format::Json => Ok(serde_json::to_string_pretty(self)? + "\n"),
            Format::Markdown => Ok(markdown::report(self)),
            Format::Junit => junit::report(self),
            Format::Html => html::report(self),
        }
    }
}

/// A report with no job behind it, as `check` makes.
impl From<Diagnosis> for Report {
    fn from(diagnosis: Diagnosis) -> Self {
        Self { is_checklist: true, ..Self::new(diagnosis, &Evidence::default(), Details::default()) }
    }
}

/// The first witness of a finding that has a stack, or else its first.
fn first_failure<'a>(finding: &Finding, evidence: &'a Evidence) -> Option<&'a Witness> {
    let witnesses = || finding.witnesses.iter().filter_map(|&index| evidence.witnesses.get(index));
    witnesses().find(|witness| !witness.record.stack.is_empty()).or(witnesses().next())
}
