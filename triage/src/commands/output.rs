//! Writing to stdout and stderr. Colours reach only a terminal, and a closed pipe is no error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use console::Term;
use indicatif::{ProgressBar, ProgressStyle};

use crate::readers::Input;
use crate::report::{self, Format, Report};

/// Prints `report` on stdout.
pub fn print_report(report: &Report, format: Format) -> Result<()> {
    print(&report.render(format, width(&Term::stdout()))?)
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

/// A bar on a terminal, if reading `inputs` will take a while.
pub fn progress<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> ProgressBar {
    const LONG_BYTES: u64 = 32 << 20;
    const LONG_INPUTS: usize = 200;
    if !Term::stderr().is_term() {
        return ProgressBar::hidden();
    }
    let sizes: Vec<_> =
        inputs.into_iter().filter_map(|input| Some(input.path()?.metadata().ok()?.len())).collect();
    let bytes = sizes.iter().sum();
    match ProgressStyle::with_template("Reading {wide_bar} {bytes}/{total_bytes}, {eta} left") {
        Ok(style) if bytes > LONG_BYTES || sizes.len() > LONG_INPUTS => {
            ProgressBar::new(bytes).with_style(style)
        }
        _ => ProgressBar::hidden(),
    }
}
