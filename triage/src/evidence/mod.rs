//! What is known about one job, whichever input it came from. It knows no formats and no causes.

use fabtrace_record::Record;
use serde::Serialize;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// In the order read.
    pub witnesses: Vec<Witness>,
    /// What the readers could not use, in words for the user.
    pub warnings: Vec<String>,
}

/// What one input says about one process. A core or a pasted backtrace fills in the fields that it can.
#[derive(Clone, Debug)]
pub struct Witness {
    pub record: Record,
    pub origin: Origin,
    /// The lines that show it.
    pub quotes: Vec<Quote>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Record,
    Core,
    Log,
}

/// A line of an input, or a sentence that renders part of a record or core.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Quote {
    pub source: String,
    /// Counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    pub text: String,
}
