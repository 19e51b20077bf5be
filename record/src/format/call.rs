use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Frame;

/// Named numbers and texts. Constants are decoded: `FI_MSG|FI_TAGGED`.
pub type Notes = BTreeMap<String, Value>;

/// One call into MPI, libfabric, verbs or the system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub call: String,
    /// Nanoseconds since the Unix epoch.
    pub started_ns: u64,
    /// Absent, like `result`, if the call never returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ns: Option<u64>,
    /// For a call that returns a pointer: 0, or -1 if that was null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<i64>,
    /// Also for a call that worked and brought bad news, such as a failed completion.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Its name, such as `ENOMEM` or `FI_ETRUNC`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errno: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<Frame>,
    #[serde(skip_serializing_if = "Notes::is_empty")]
    pub arguments: Notes,
    /// What came back and, after a failure, the state of the process that bears on it.
    #[serde(skip_serializing_if = "Notes::is_empty")]
    pub details: Notes,
}

impl Call {
    pub fn succeeded(&self) -> bool {
        self.result.is_some() && !self.failed
    }

    pub fn gave(&self, errnos: &[&str]) -> bool {
        self.errno.as_deref().is_some_and(|errno| errnos.contains(&errno))
    }

    /// An argument or detail.
    pub fn note(&self, name: &str) -> Option<&Value> {
        self.arguments.get(name).or_else(|| self.details.get(name))
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.note(name)?.as_u64()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.note(name)?.as_str()
    }

    pub fn ended_ns(&self) -> u64 {
        self.started_ns.saturating_add(self.duration_ns.unwrap_or_default())
    }

    /// The call in one line: `ibv_reg_mr(length=4096) = -1 ENOMEM [locked_bytes=0]`.
    pub fn describe(&self) -> String {
        let list = |notes: &Notes| {
            let pairs: Vec<_> =
                notes.iter().map(|(name, value)| format!("{name}={}", note_text(value))).collect();
            pairs.join(", ")
        };
        let result = self.result.map_or("did not return".to_owned(), |result| format!("= {result}"));
        let error =
            self.errno.as_deref().or(self.failed.then_some("FAILED")).map(|error| format!(" {error}"));
        let details = (!self.details.is_empty()).then(|| format!(" [{}]", list(&self.details)));
        let (error, details) = (error.unwrap_or_default(), details.unwrap_or_default());
        format!("{}({}) {result}{error}{details}", self.call, list(&self.arguments))
    }
}

/// A note's value without JSON's quotes.
pub fn note_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
