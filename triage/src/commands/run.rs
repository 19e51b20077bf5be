use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use console::Term;
use fabtrace_record::Signal;

use super::analysis::Analysis;
use super::output;
use crate::cause::Cause;
use crate::causes::shell_word;
use crate::launch::{self, Log, Outcome, Status, environment, library};
use crate::readers::text::Reader;
use crate::readers::{Input, Options};
use crate::report::{self, Format};
use crate::symbols::Search;

/// As timeout(1) and the shell have them.
const TIMED_OUT: u8 = 124;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED: u8 = 128;

/// How the library's lines on stderr start.
const LIBRARY_LINE: &str = "fabtrace: [";

/// Run a command with the library preloaded on every node, and diagnose it if it fails
///
/// Input, output and signals pass through, and a healthy job leaves no file. The exit status is the command's,
/// or 124 after --timeout.
#[derive(clap::Args)]
pub struct Run {
    /// Where records and the log of a failed job go [default: $FABTRACE_DIR, or else fabtrace-records]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Let the job survive faults that have a safe cure
    #[arg(long)]
    rescue: bool,
    /// Send MPI traffic through fabtrace's own transport
    #[arg(long, value_parser = ["shim"])]
    transport: Option<String>,
    /// End the job after this many seconds, report where each rank was, and exit with status 124
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The command and its arguments, such as: mpirun -n 4 ./app
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let folder = self.dir.clone().unwrap_or_else(environment::records_folder);
        let job = environment::new_job_name();
        let command = self.command(&job, &folder)?;
        let reader = Reader::default();
        let log = Log::new(&job, &self.command_line(), Box::new(move |lines| reader.prefilter().find(lines)));
        let outcome = match launch::run(command, &job, self.timeout, log) {
            Ok(outcome) => outcome,
            Err(error) => {
                output::complain(format_args!("cannot run {}: {error}", self.command[0].display()));
                return Ok(
                    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE }.into()
                );
            }
        };
        if let Err(error) = diagnose(&job, &folder, &outcome) {
            output::complain(format_args!("{error:#}"));
        }
        if outcome.abandoned && outcome.status == Status::Killed(Signal::INT) {
            launch::die_of_interrupt();
        }
        Ok(ExitCode::from(match outcome.status {
            _ if outcome.timed_out => TIMED_OUT,
            Status::Exited(code) => code,
            Status::Killed(signal) => KILLED + signal.0 as u8,
        }))
    }

    fn command(&self, job: &str, folder: &Path) -> Result<Command> {
        // Ranks may start in another working directory.
        let folder = path::absolute(folder).context("cannot tell the working directory")?;
        let mut variables = environment::for_job(job, &folder, &library::path()?);
        variables.extend(self.rescue.then(|| ("FABTRACE_RESCUE".into(), "1".into())));
        variables.extend(self.transport.as_ref().map(|name| ("FABTRACE_TRANSPORT".into(), name.into())));
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(variables);
        Ok(command)
    }

    fn command_line(&self) -> String {
        let words: Vec<_> = self.command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
        report::printable(&words.join(" "))
    }
}

/// Stores the log and prints the diagnosis, unless the job was healthy.
fn diagnose(job: &str, folder: &Path, outcome: &Outcome) -> Result<()> {
    let records = files_of(job, folder);
    let failed = outcome.timed_out || outcome.status != Status::Exited(0) && !outcome.abandoned;
    if !failed && records.is_empty() && !outcome.log.contains_str(LIBRARY_LINE) {
        return Ok(());
    }
    let log_path = folder.join(format!("{job}.log"));
    let options = Options {
        search: Search::new(None, None)?,
        text: Reader::default(),
        progress: output::progress(&records),
    };
    let mut analysis = Analysis::new(&options);
    records.iter().for_each(|input| analysis.read(input));
    analysis.read_text(&log_path.display().to_string(), &outcome.log);
    let report = analysis.report(Vec::new(), None);
    options.progress.finish_and_clear();
    let names_a_cause =
        |report: &report::Report| !matches!(report.cause(), Cause::NoFailure | Cause::Unknown);
    if !failed && !report.as_ref().is_some_and(names_a_cause) {
        return Ok(());
    }
    let stored = store(folder, &log_path, &outcome.log);
    if let Some(report) = report {
        let text = report.render(Format::Text, output::width(&Term::stderr()))?;
        output::print_on_stderr(&format!("\nfabtrace: {text}"));
    }
    stored.with_context(|| format!("cannot store the log as {}", log_path.display()))?;
    output::print_on_stderr(&format!("Log: {}\n", report::printable(&log_path.display().to_string())));
    Ok(())
}

/// The library starts the name of each file with its job's.
fn files_of(job: &str, folder: &Path) -> Vec<Input> {
    let start = format!("{job}.");
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths.into_iter().map(Input::File).collect()
}

/// Output may hold secrets, so it is private to its owner, like the records.
fn store(folder: &Path, path: &Path, log: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(log)
}
