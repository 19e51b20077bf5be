use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::Term;

use super::output;
use crate::cause::Cause;
use crate::report::manual;

/// Print the manual page of one cause, or list all causes
#[derive(clap::Args)]
pub struct Explain {
    /// The name of a cause, as a report gives it
    #[arg(value_parser = causes(), hide_possible_values = true)]
    cause: Option<Cause>,
}

fn causes() -> impl TypedValueParser<Value = Cause> {
    PossibleValuesParser::new(Cause::ALL.iter().map(|cause| cause.name()))
        .try_map(|name| Cause::from_name(&name).ok_or("no such cause"))
}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        output::print(&match self.cause {
            Some(cause) => manual::page(cause, output::width(&Term::stdout())),
            None => manual::index(output::width(&Term::stdout())),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
