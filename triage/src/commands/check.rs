use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::check::{self, Probe, Request};
use crate::report::{Format, Report};

/// Find what will fail, before the job is queued
///
/// Looks at PROGRAM, all that it will load, and this node. It never runs PROGRAM. Exits with 1 if
/// something will fail.
#[derive(clap::Args)]
pub struct Check {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Check against another CPU: a compiler's name for it (haswell, znver2, x86-64-v2), a saved
    /// /proc/cpuinfo, or a record
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    cpu: Option<PathBuf>,
    /// Compile and run probes for faults of this C compiler
    #[arg(long, value_name = "COMPILER")]
    cc: Option<OsString>,
    /// Check PROGRAM's own instructions, and leave out the libraries that it would load
    #[arg(long, requires = "program")]
    no_deps: bool,
    /// A program or shared library. Without one, the node alone is checked
    program: Option<PathBuf>,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        // It draws on stderr, and only if that is a terminal.
        let style = ProgressStyle::with_template("{spinner} checking {percent:>3}% {wide_msg}")?;
        let progress = ProgressBar::no_length().with_style(style);
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_millis(100));
        }
        let request = Request {
            program: self.program.as_deref(),
            cpu: self.cpu.as_deref(),
            compiler: self.cc.as_deref(),
            no_deps: self.no_deps,
        };
        let diagnosis = check::check(&request, &progress);
        progress.finish_and_clear();
        let report = Report::from(diagnosis?);
        output::print_report(&report, self.format)?;
        Ok(ExitCode::from(u8::from(report.failed())))
    }
}

/// The child's side of a probe that `check` makes.
pub fn probe(probe: Probe) -> Result<ExitCode> {
    output::print(&probe.answer())?;
    Ok(ExitCode::SUCCESS)
}
