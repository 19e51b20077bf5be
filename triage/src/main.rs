use std::process::ExitCode;

use clap::Parser;
use fabtrace_triage::commands::{Command, complain};

fn main() -> ExitCode {
    Command::parse().run().unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
