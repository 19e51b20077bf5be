//! The record of one process: one line of JSON. `docs/records.md` documents every field.

mod call;
mod fault;
mod read;
mod rescue;
mod stack;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::call::{Call, Notes, note_text};
pub use self::fault::{
    Access, Fault, FaultKind, FpException, FpTrap, FpUnit, Instruction, IsaNeeds, Mapping,
};
pub use self::read::{ReadError, Salvage, is_record, read};
pub use self::rescue::Rescue;
pub use self::stack::{FoundBy, Frame, Module, Thread};
use crate::{Address, Signal};

/// Goes up only for a change that older readers would misread. A new field is no such change.
pub const FORMAT_VERSION: u32 = 1;

/// Where records go, in the job's working directory, unless `FABTRACE_DIR` says otherwise.
pub const DEFAULT_DIR: &str = "fabtrace-records";

/// The fields stand in order of worth, so that a cut record keeps what matters. No nested object may use
/// one of their names: [`read`] finds its way through a damaged record by them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(rename = "fabtrace_record")]
    pub version: Version,
    pub process: Process,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// Nanoseconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_ns: Option<u64>,
    /// For a process that vanished: how many in its cgroup the kernel has killed for memory since it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oom_kills: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// With it, `fault` and `stack` tell what would have ended the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue: Option<Rescue>,
    /// The hooked calls that the thread was inside, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active_calls: Vec<String>,
    /// Innermost first, starting at the fault.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Cpu>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<Module>,
    /// By the resource's name in getrlimit(2), in lower case and without `RLIMIT_`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Limit>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// How many calls the recorder had no room for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls_dropped: Option<u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub registers: BTreeMap<String, Address>,
    /// Only a core dump shows them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_threads: Vec<Thread>,
}

impl Record {
    /// `stack`, then those of the other threads.
    pub fn stacks(&self) -> impl Iterator<Item = &Vec<Frame>> {
        [&self.stack].into_iter().chain(self.other_threads.iter().map(|thread| &thread.frames))
    }

    pub fn stacks_mut(&mut self) -> impl Iterator<Item = &mut Vec<Frame>> {
        [&mut self.stack].into_iter().chain(self.other_threads.iter_mut().map(|thread| &mut thread.frames))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(pub u32);

impl Default for Version {
    fn default() -> Self {
        Self(FORMAT_VERSION)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// The same for all ranks of one launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// How many ranks the launcher started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// How many hosts the job has, if the others hold as many ranks as this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The kernel's id of the thread that `stack` belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<String>,
    /// Whose variables gave the rank: `open-mpi`, `hydra`, `slurm`, `pals`, `flux`, ...
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// It is a copy made by `fork`, and has run no other program since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forked: bool,
}

/// How far the process had come with MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    BeforeInit,
    Initializing,
    Running,
    Finalized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Ending {
    /// It died of [`Record::fault`].
    Crashed,
    /// It called `MPI_Abort`, or its MPI did so for it.
    Aborted {
        code: i32,
    },
    Exited {
        status: i32,
    },
    /// It was told to stop, by a scheduler, a timeout or its launcher.
    Stopped {
        signal: Signal,
    },
    /// It went without a word, as after SIGKILL. Another process wrote this record.
    Vanished,
    /// It was still alive when this record was written.
    Running,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Cpu {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The extensions that a program can use, named as in `/proc/cpuinfo`.
    pub flags: Vec<String>,
    /// Those that the CPU has but the operating system has left off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disabled: Vec<String>,
}

/// `None` is unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limit {
    pub soft: Option<u64>,
    pub hard: Option<u64>,
}

/// The last component of a path that came from another machine.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
