//! What a rule says about a message. docs/rules.md describes each field.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cause::Cause;

/// The part that a message plays in a job's story.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Names why the job failed.
    Cause,
    /// Shows that the job failed, and at most narrows the suspects.
    Symptom,
    /// Healthy jobs print it too. It points to its cause only if the job did not go on.
    Warning,
    /// Follows from a failure elsewhere.
    Aftermath,
    /// Shows that the job got past start-up and did work.
    Progress,
    /// Shows that the job ran to its end.
    Finished,
    /// Words that look like a failure and report none. Matches inside them are dropped.
    Help,
    /// Tells which MPI, launcher, compiler or setting was in use.
    Context,
}

/// How often a failed job that prints the message has the rule's cause.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strength {
    /// More often than any other cause, but any better evidence wins.
    Weak,
    /// Usually.
    #[default]
    Fair,
    /// At least 19 times in 20.
    Strong,
}

/// A cure that fits one message better than its cause's general ones.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    pub text: String,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub unset: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The file's name without `.toml`, a slash, and the rule's name.
    #[serde(default)]
    pub id: String,
    /// Who prints the message; the file's component unless the rule names another.
    #[serde(default)]
    pub component: String,
    #[serde(rename = "match")]
    pub patterns: Vec<String>,
    pub unless: Option<String>,
    /// The values that a capture must have, as it is reported.
    #[serde(default)]
    pub only: BTreeMap<String, Vec<String>>,
    /// Yields to any other rule that matches the same line.
    #[serde(default)]
    pub fallback: bool,
    /// Whatever else can lie behind the message leaves a trace of its own.
    #[serde(default)]
    pub decisive: bool,
    pub role: Role,
    pub cause: Option<Cause>,
    #[serde(default)]
    pub strength: Strength,
    /// Other causes that can lie behind the message, likeliest first.
    #[serde(default)]
    pub suspects: Vec<Cause>,
    pub says: String,
    pub culprit: Option<String>,
    #[serde(default)]
    pub facts: BTreeMap<String, String>,
    #[serde(default)]
    pub remedies: Vec<Remedy>,
    #[serde(default)]
    pub source: String,
    pub examples: Vec<String>,
    #[serde(default)]
    pub counterexamples: Vec<String>,
}

impl Rule {
    /// Every text of the rule in which `{name}` stands for a capture.
    pub(super) fn templates(&self) -> impl Iterator<Item = &String> {
        let remedies = self.remedies.iter().flat_map(|remedy| remedy.env.values().chain([&remedy.text]));
        self.facts.values().chain(&self.culprit).chain([&self.says]).chain(remedies)
    }
}

impl Rule {
    /// Whether it knows who reports an error, and leaves the reason to the rest of the line.
    pub fn is_vague(&self) -> bool {
        match self.role {
            Role::Cause => self.cause == Some(Cause::ApplicationAbort),
            Role::Symptom => self.fallback && self.cause.is_none(),
            _ => false,
        }
    }
}
