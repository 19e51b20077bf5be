//! Writing to stdout and stderr. Colours reach only a terminal, and a closed pipe is no error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use console::Term;

use crate::report::{self, Format, Report};

/// Prints `report` on stdout.
pub fn print_report(report: &Report, format: Format) -> Result<()> {
    print(&report::render(report, format, width(&Term::stdout()))?)
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    unless_closed(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

pub fn unless_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

pub fn print_on_stderr(text: &str) {
    // There is nowhere to say that stderr is gone.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn complain(message: impl Display) {
    print_on_stderr(&format!("fabtrace: {}\n", report::printable(&message.to_string())));
}

/// How wide text may be. In a file or pipe there is no limit, so that grep finds whole sentences.
pub fn width(terminal: &Term) -> Option<usize> {
    terminal.size_checked().map(|(_, columns)| usize::from(columns).clamp(40, 110))
}
