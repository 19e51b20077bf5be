use std::process::ExitCode;

use clap::Parser;
use fabtrace_triage::commands::Command;

fn main() -> ExitCode {
    Command::parse().run().unwrap_or_else(|error| {
        eprintln!("fabtrace: {error:#}");
        ExitCode::from(2)
    })
}
