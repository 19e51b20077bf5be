//! The command line. One file for each command.

mod check;
mod explain;
mod generate;
mod library;
mod output;
mod run;
mod trace;
mod triage;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

pub use self::output::complain;

const FURTHER_HELP: &str = include_str!("help.txt");

/// Names the cause of a failed MPI job.
#[derive(Parser)]
#[command(name = "fabtrace", version, after_help = FURTHER_HELP)]
pub enum Command {
    Run(run::Run),
    Triage(triage::Triage),
    Check(check::Check),
    Trace(trace::Trace),
    Explain(explain::Explain),
    Lib(library::Lib),
    Generate(generate::Generate),
    #[command(hide = true, subcommand)]
    Probe(crate::check::Probe),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(command) => command.run(),
            Self::Triage(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Probe(probe) => check::probe(probe),
            Self::Trace(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Lib(command) => command.run(),
        }
    }
}
