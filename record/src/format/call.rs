use serde::{Deserialize, Serialize};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<i64>,
}
