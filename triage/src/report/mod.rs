//! Prints a diagnosis, in each format.

pub mod manual;
mod page;
mod stack;
mod text;
mod words;

use anyhow::Result;
use fabtrace_record::{Frame, Thread};
use serde::Serialize;

pub use self::words::{printable, shell_word};
use crate::cause::Cause;
use crate::evidence::Evidence;
use crate::finding::Diagnosis;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// All that any format shows. Serialised, it is the JSON report.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// Of the first process to fail, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stack: Vec<Frame>,
    /// Of the same process, if it left a core.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_threads: Vec<Thread>,
}

impl Report {
    pub fn new(diagnosis: Diagnosis, evidence: &Evidence) -> Self {
        let first = diagnosis.verdict.witnesses.first().and_then(|&index| evidence.witnesses.get(index));
        let stack = first.map(|witness| witness.record.stack.clone()).unwrap_or_default();
        let other_threads = first.map(|first| evidence.other_threads(first).to_vec()).unwrap_or_default();
        Self { diagnosis, stack, other_threads }
    }

    pub fn failed(&self) -> bool {
        self.diagnosis.verdict.cause != Cause::NoFailure
    }
}

/// A report with no job behind it, as `check` makes.
impl From<Diagnosis> for Report {
    fn from(diagnosis: Diagnosis) -> Self {
        Self::new(diagnosis, &Evidence::default())
    }
}

/// Text comes with colours, and wrapped if there is a `width`.
pub fn render(report: &Report, format: Format, width: Option<usize>) -> Result<String> {
    Ok(match format {
        Format::Text => text::render(report, width),
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
    })
}
