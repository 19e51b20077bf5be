//! What `triage` and `check` conclude. Serialised, it is the JSON report.

use std::collections::BTreeMap;

use fabtrace_record::{FpException, Signal};
use serde::Serialize;

use crate::cause::Cause;

const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    schema: u32,
    pub verdict: Finding,
    /// Further, independent failures. Aftermath is not among them.
    pub other_findings: Vec<Finding>,
    /// What limited the diagnosis: a damaged input, a rebuilt binary, other jobs in the folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// From `check`: everything that it looked at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// From `check`: the program and all that it will load.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileNeeds>,
}

impl Diagnosis {
    pub fn new(verdict: Finding, other_findings: Vec<Finding>) -> Self {
        Self {
            schema: SCHEMA,
            verdict,
            other_findings,
            warnings: Vec::new(),
            checks: Vec::new(),
            files: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub cause: Cause,
    pub confidence: Confidence,
    pub summary: String,
    /// The job was helped to survive it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rescued: bool,
    /// The file name of a library, a tool or variable, or `application`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<String>,
    /// Ascending.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<u32>,
    pub facts: Facts,
    pub evidence: Vec<Quote>,
    pub remedies: Vec<Remedy>,
    /// For `unknown`: the causes that the evidence leaves open, likeliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Cause>,
    /// Indices into `Evidence::witnesses` of the processes that failed this way, the first to fail first.
    #[serde(skip)]
    pub witnesses: Vec<usize>,
}

impl Finding {
    /// Whether MPI refused a handle, which another MPI's header can also spoil.
    pub fn is_bad_handle(&self) -> bool {
        self.cause == Cause::MpiUsageError && self.suspects.contains(&Cause::AbiMismatch)
    }

    pub fn new(cause: Cause, confidence: Confidence, summary: impl Into<String>) -> Self {
        Self {
            cause,
            confidence,
            summary: summary.into(),
            rescued: false,
            culprit: None,
            ranks: Vec::new(),
            facts: Facts::default(),
            evidence: Vec::new(),
            remedies: Vec::new(),
            suspects: Vec::new(),
            witnesses: Vec::new(),
        }
    }

    #[must_use]
    pub fn citing(mut self, quote: &Quote) -> Self {
        self.evidence.push(quote.clone());
        self
    }

    /// The same failure, put down to another cause. The old one stays a suspect.
    #[must_use]
    pub fn recast(mut self, cause: Cause, confidence: Confidence, summary: impl Into<String>) -> Self {
        self.suspects.insert(0, self.cause);
        Self { cause, confidence, summary: summary.into(), culprit: None, remedies: Vec::new(), ..self }
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    Low,
    Medium,
    /// Right at least 19 times in 20.
    High,
}

impl Confidence {
    #[must_use]
    pub fn raised(self) -> Self {
        if self == Self::Low { Self::Medium } else { Self::High }
    }
}

/// A fact that isn't known is absent, never guessed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Facts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<Signal>,
    /// The mnemonic alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_isa: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fp_exception: Option<FpException>,
    /// The innermost MPI, libfabric or verbs call that was running or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Its name, such as `ENOMEM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errno: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Facts {
    /// Takes the facts that it lacks from another account of the same failure.
    pub fn fill_from(&mut self, other: &Self) {
        let other = other.clone();
        self.signal = self.signal.or(other.signal);
        self.fp_exception = self.fp_exception.or(other.fp_exception);
        self.instruction = self.instruction.take().or(other.instruction);
        self.call = self.call.take().or(other.call);
        self.errno = self.errno.take().or(other.errno);
        if self.missing_isa.is_empty() {
            self.missing_isa = other.missing_isa;
        }
        if self.function.is_none() && self.file.is_none() {
            (self.function, self.file, self.line) = (other.function, other.file, other.line);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Remedy {
    pub text: String,
    /// Variables to set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Variables to remove.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unset: Vec<String>,
    /// A shell command that can be pasted as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Remedy {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    #[must_use]
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    #[must_use]
    pub fn unset(mut self, name: &str) -> Self {
        self.unset.push(name.to_owned());
        self
    }

    #[must_use]
    pub fn run(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    pub topic: Topic,
    pub status: Status,
    /// What would go wrong, if it fails or may fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Linking,
    Instructions,
    Traps,
    Gpu,
    Launcher,
    Compiler,
    Node,
    Providers,
}

impl Topic {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// It can't be told. This fails nothing.
    MayFail,
    Fails,
    Skipped,
}

impl Status {
    pub fn words(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::MayFail => "may fail",
            Self::Fails => "fails",
            Self::Skipped => "skipped",
        }
    }
}

/// The extensions in one file's code, named as in `/proc/cpuinfo`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileNeeds {
    pub path: String,
    /// Whether it comes in only with a plug-in.
    pub plug_in: bool,
    pub needs: Vec<&'static str>,
    pub may_need: Vec<&'static str>,
    /// Behind a test of the CPU, or never reached.
    pub optional: Vec<&'static str>,
}
