mod diagnosis;
mod files;
mod retry;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use fabtrace_record::{Signal, progress};

use self::diagnosis::diagnose;
use self::files::{files_of, store};
use self::retry::Cure;
use super::output;
use crate::causes::{RESCUE_VARIABLE, shell_word};
use crate::launch::{self, Log, Outcome, Status, environment, library};
use crate::readers::text::Reader;
use crate::report;

/// As timeout(1) and the shell have them.
const TIMED_OUT: u8 = 124;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED: u8 = 128;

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
                let (program, is_absent) =
                    (self.command[0].to_string_lossy(), error.kind() == ErrorKind::NotFound);
                let hint = likely_slip(&program).filter(|_| is_absent).unwrap_or_default();
                output::complain(format_args!("cannot run {program}: {error}{hint}"));
                return Ok(if is_absent { NOT_FOUND } else { CANNOT_EXECUTE }.into());
            }
        };
        if outcome.abandoned() && outcome.status == Status::Killed(Signal::INT) {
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
        let Some(cure) = first.cure.filter(|_| self.rescue && first.outcome.failed_by_itself()) else {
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

/// What a user who is used to a shell may have meant by a program that is not found.
fn likely_slip(program: &str) -> Option<String> {
    if program.contains(' ') {
        Some("; give the command without quotes around it, or after `sh -c`".to_owned())
    } else if program.contains('=') {
        Some("; set variables before `fabtrace run`, or after `env`".to_owned())
    } else {
        (!program.contains('/') && Path::new(program).is_file())
            .then(|| format!("; the one here is ./{program}"))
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
