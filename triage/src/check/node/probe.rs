//! What `check` does in a child process of its own, since it may crash.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use serde::{Deserialize, Serialize};

use super::system::{self, Libfabric};
use crate::check::child::Ended;

/// Starts the line that holds the answer. Libraries print to stdout too.
const MARK: &str = "fabtrace-probe: ";

#[derive(clap::Subcommand)]
pub enum Probe {
    Attach,
    Providers {
        libfabric: PathBuf,
    },
    /// Of the provider that `FI_PROVIDER` selects.
    Domain {
        libfabric: PathBuf,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done(Vec<String>),
    Failed { call: String, errno: i32 },
    NotLoaded(String),
}

impl Probe {
    /// The child's side. Returns the line to print.
    pub fn answer(self) -> String {
        system::forbid_core_dumps();
        let failed = |call: &str, errno: i32| Answer::Failed { call: call.to_owned(), errno: errno.abs() };
        let answer = match self {
            Self::Attach => Ok(match system::attach_to_child() {
                Ok(()) => Answer::Done(Vec::new()),
                Err(error) => failed("process_vm_readv", error.raw_os_error().unwrap_or_default()),
            }),
            Self::Providers { libfabric } => {
                Libfabric::open(&libfabric).map(|library| Answer::Done(library.providers()))
            }
            Self::Domain { libfabric } => {
                Libfabric::open(&libfabric).map(|library| match library.open_domain() {
                    Ok(name) => Answer::Done(vec![name]),
                    Err((call, result)) => failed(call, result),
                })
            }
        };
        format!("\n{MARK}{}\n", serde_json::json!(answer.unwrap_or_else(Answer::NotLoaded)))
    }

    pub fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        match self {
            Self::Attach => command.args(["probe", "attach"]),
            Self::Providers { libfabric } => command.args(["probe", "providers"]).arg(libfabric),
            Self::Domain { libfabric } => command.args(["probe", "domain"]).arg(libfabric),
        };
        Ok(command)
    }
}

impl Answer {
    /// `None` if the child didn't get as far as an answer.
    pub fn of(ended: &Ended) -> Option<Self> {
        serde_json::from_str(ended.stdout.lines().find_map(|line| line.strip_prefix(MARK))?).ok()
    }
}
