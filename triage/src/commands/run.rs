use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::ByteSlice;
use console::Term;
use fabtrace_record::{Signal, progress};

use super::output;
use super::retry::{self, Cure};
use crate::analysis::Analysis;
use crate::cause::Cause;
use crate::causes::{RESCUE_VARIABLE, shell_word};
use crate::finding::Finding;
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

struct Attempt {
    job: String,
    outcome: Outcome,
    /// It is certain that no process returned from `MPI_Init`.
    never_started: bool,
    cure: Option<Cure>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let folder = self.dir.clone().unwrap_or_else(environment::records_folder);
        let outcome = match self.run_and_rescue(&folder, &library::path()?) {
            Ok(outcome) => outcome,
            Err(error) => {
                output::complain(format_args!("cannot run {}: {error}", self.command[0].display()));
                return Ok(
                    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE }.into()
                );
            }
        };
        if outcome.abandoned && outcome.status == Status::Killed(Signal::INT) {
            launch::die_of_interrupt();
        }
        Ok(ExitCode::from(match outcome.status {
            _ if outcome.timed_out => TIMED_OUT,
            Status::Exited(code) => code,
            Status::Killed(signal) => KILLED + signal.0 as u8,
        }))
    }

    fn run_and_rescue(&self, folder: &Path, library: &Path) -> io::Result<Outcome> {
        let (began, input) = (Instant::now(), retry::Input::remember());
        let first = self.attempt(folder, library, self.timeout, None)?;
        let Outcome { status, timed_out, abandoned, signalled, .. } = first.outcome;
        let failed_by_itself = status != Status::Exited(0) && !timed_out && !abandoned && !signalled;
        let Some(cure) = first.cure.filter(|_| self.rescue && failed_by_itself) else {
            return Ok(first.outcome);
        };
        let command = format!("{} {}", report::printable(&cure.prefix()), self.command_line());
        let obstacle = if !first.never_started {
            Some("it may have done work after MPI_Init")
        } else {
            (!input.rewind()).then_some("its input came through a pipe")
        };
        if let Some(obstacle) = obstacle {
            output::complain(format_args!(
                "the job is not started again, since {obstacle}. To cure it, run: {command}"
            ));
            return Ok(first.outcome);
        }
        output::complain(format_args!(
            "the job died before any MPI_Init returned, so it is started once more: {command}"
        ));
        let timeout = self.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        let second = self.attempt(folder, library, timeout, Some(&cure))?;
        if second.outcome.status == Status::Exited(0) {
            let line = serde_json::to_string(&cure.record(&second.job))? + "\n";
            if let Err(error) =
                store(folder, &folder.join(format!("{}.rescue.jsonl", second.job)), line.as_bytes())
            {
                output::complain(format_args!("cannot store the record of the rescue: {error}"));
            }
        }
        Ok(second.outcome)
    }

    /// Runs the command once, and diagnoses it if it fails.
    fn attempt(
        &self,
        folder: &Path,
        library: &Path,
        timeout: Option<Duration>,
        cure: Option<&Cure>,
    ) -> io::Result<Attempt> {
        let job = environment::new_job_name();
        let may_retry = self.rescue && cure.is_none();
        let mut command = self.command(&job, folder, library, may_retry)?;
        cure.inspect(|cure| cure.apply(&mut command));
        let had_folder = folder.exists();
        let command_lines = [exports(&command), vec![self.command_line()]].concat();
        let reader = Reader::default();
        let log = Log::new(&job, &command_lines, Box::new(move |lines| reader.prefilter().find(lines)));
        let outcome = launch::run(command, &job, timeout, log)?;
        let never_started = may_retry && retry::take_progress(files_of(&job, folder));
        if may_retry && !had_folder {
            // It succeeds only if the notes were all that the folder held.
            fs::remove_dir(folder).ok();
        }
        let verdict = diagnose(&job, folder, &outcome);
        Ok(Attempt { job, outcome, never_started, cure: verdict.as_ref().and_then(Cure::of) })
    }

    fn command(&self, job: &str, folder: &Path, library: &Path, may_retry: bool) -> io::Result<Command> {
        // Ranks may start in another working directory.
        let mut variables = environment::for_job(job, &path::absolute(folder)?, library);
        variables.extend(self.rescue.then(|| (RESCUE_VARIABLE.into(), "1".into())));
        variables
            .extend(may_retry.then(|| (progress::VARIABLE.into(), std::process::id().to_string().into())));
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

/// The user's variables that bear on a diagnosis. A compiler or launcher that fails leaves no record of them.
fn exports(command: &Command) -> Vec<String> {
    let inherited = env::vars_os().filter(|(name, _)| command.get_envs().all(|(changed, _)| changed != name));
    let readable =
        inherited.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let export =
        |(name, value): (String, String)| report::printable(&format!("export {name}={}", shell_word(&value)));
    fabtrace_record::launch::relevant(readable.collect()).into_iter().map(export).collect()
}

/// Stores the log and prints the diagnosis, unless the job was healthy.
fn diagnose(job: &str, folder: &Path, outcome: &Outcome) -> Option<Finding> {
    let complain = |error: &dyn Display| output::complain(format_args!("{error:#}"));
    launch::vanished::collect_late(folder);
    let records: Vec<_> = files_of(job, folder).into_iter().map(Input::File).collect();
    let failed = outcome.timed_out || outcome.status != Status::Exited(0) && !outcome.abandoned;
    if !failed && records.is_empty() && !outcome.log.contains_str(LIBRARY_LINE) {
        return None;
    }
    let log_path = folder.join(format!("{job}.log"));
    let options = Options {
        search: Search::new(None, None).inspect_err(|error| complain(error)).ok()?,
        text: Reader::default(),
        progress: output::progress(&records),
    };
    let mut analysis = Analysis::new(&options);
    records.iter().for_each(|input| analysis.read(input));
    // Some programs probe the CPU in a fork, and let it die.
    let witnesses = &analysis.evidence.witnesses;
    if !failed && !witnesses.is_empty() && witnesses.iter().all(|witness| witness.record.process.forked) {
        return None;
    }
    analysis.read_text(&log_path.display().to_string(), &outcome.log);
    let report = analysis.report(Vec::new(), None);
    options.progress.finish_and_clear();
    let names_a_cause = |report: &report::Report| {
        report.failed() && !matches!(report.cause(), Cause::Unknown | Cause::TimeLimit | Cause::Deadlock)
    };
    if !failed && !report.as_ref().is_some_and(names_a_cause) {
        return None;
    }
    let stored = store(folder, &log_path, &outcome.log);
    match report.as_ref().map(|report| report.render(Format::Text, output::width(&Term::stderr()))) {
        Some(Ok(text)) => output::print_on_stderr(&format!("\nfabtrace: {text}")),
        Some(Err(error)) => complain(&error),
        None => {}
    }
    match stored {
        Ok(()) => {
            output::print_on_stderr(&format!("Log: {}\n", report::printable(&log_path.display().to_string())))
        }
        Err(error) => complain(&format_args!("cannot store the log as {}: {error}", log_path.display())),
    }
    report.map(report::Report::into_verdict)
}

/// The library starts the name of each file with its job's.
fn files_of(job: &str, folder: &Path) -> Vec<PathBuf> {
    let start = format!("{job}.");
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Output may hold secrets, so it is private to its owner, like the records.
fn store(folder: &Path, path: &Path, log: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(log)
}
