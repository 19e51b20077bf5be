use serde::{Deserialize, Serialize};

/// A failure that the job was helped to survive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rescue {
    /// The name of the cause that would have ended the job.
    pub cause: String,
    /// The module or variable at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub culprit: Option<String>,
    /// What was done and what it may cost, in words for the user.
    pub action: String,
}
