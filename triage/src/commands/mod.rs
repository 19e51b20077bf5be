//! The command line. One file for each command.

mod triage;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Names the cause of a failed MPI job.
#[derive(Parser)]
#[command(name = "fabtrace", version)]
pub enum Command {
    Triage(triage::Triage),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Triage(command) => command.run(),
        }
    }
}
