use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use crate::needs::check_programs;

/// A command that runs under a timeout, with its output kept.
pub struct Job {
    command: Command,
    timeout: Duration,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Job {
    pub(crate) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).process_group(0);
        Self { command, timeout: Duration::from_secs(180) }
    }

    #[must_use]
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    #[must_use]
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    #[must_use]
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.command.envs(variables);
        self
    }

    #[must_use]
    pub fn preloaded(self) -> Self {
        self.env("LD_PRELOAD", crate::library())
    }

    #[must_use]
    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command.stdin(file);
        self
    }

    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Looks into the lines of a shell's script too.
    pub(crate) fn names(&self, program: &str) -> bool {
        let arguments = self.command.get_args().chain([self.command.get_program()]).filter_map(OsStr::to_str);
        arguments.flat_map(str::split_whitespace).any(|word| Path::new(word).ends_with(program))
    }

    /// For a test that drives the process itself.
    pub fn into_command(self) -> Command {
        check_programs(&self);
        self.command
    }

    /// Panics if the command can't start, or outlasts its timeout.
    pub fn run(mut self) -> Outcome {
        check_programs(&self);
        let outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.command.stdout(outputs[0].try_clone().unwrap()).stderr(outputs[1].try_clone().unwrap());
        let command = &mut self.command;
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let group = child.id().cast_signed();
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait().unwrap()));
        let status = ended.recv_timeout(self.timeout).inspect_err(|_| {
            // SAFETY: the call takes numbers, and the group is the one that the child leads.
            unsafe { libc::killpg(group, libc::SIGKILL) };
        });
        let [stdout, stderr] = outputs.map(text_of);
        let status = status.unwrap_or_else(|_| panic!("{command:?} timed out:\n{stdout}{stderr}"));
        Outcome { status, stdout, stderr }
    }

    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        let outcome = self.run();
        assert!(outcome.status.success(), "{}:\n{}{}", outcome.status, outcome.stdout, outcome.stderr);
        outcome
    }

    #[track_caller]
    pub fn fails(self) -> Outcome {
        let status_counts = !(self.names("mpirun.mpich") && hydra_loses_failures());
        let outcome = self.run();
        assert!(
            !(status_counts && outcome.status.success()),
            "it should have failed:\n{}{}",
            outcome.stdout,
            outcome.stderr
        );
        outcome
    }
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }
}

/// Debian 13's now and then exits with 0 from a job that has crashed, with or without fabtrace.
fn hydra_loses_failures() -> bool {
    let banner = Command::new("mpirun.mpich").arg("--version").output().unwrap().stdout;
    String::from_utf8_lossy(&banner).contains(" 4.2.1\n")
}

fn text_of(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
