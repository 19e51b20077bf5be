//! `run --rescue` starts a job once more where a setting cures it, but never repeats an MPI job's work.

use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use fabtrace_record::progress::{EXTENSION, Milestone, proves_no_start};
use fabtrace_record::{Ending, Process, Record, Rescue};

use crate::cause::Cause;
use crate::causes::{RESCUE_VARIABLE, shell_word};
use crate::finding::{Confidence, Finding, Remedy};

/// Their settings change how a job runs, and neither what it computes nor what it is allowed.
const CURED_BY_SETTINGS: [Cause; 6] = [
    Cause::CmaDenied,
    Cause::FpTrapInLibrary,
    Cause::GpuToolkitMismatch,
    Cause::IsaMismatch,
    Cause::LibraryBug,
    Cause::ProviderUnavailable,
];

pub struct Cure {
    remedy: Remedy,
    cause: Cause,
    culprit: Option<String>,
}

impl Cure {
    /// The first remedy that is only a change to the environment.
    pub fn of(finding: &Finding) -> Option<Self> {
        let changes_something = |remedy: &&Remedy| {
            let sets =
                remedy.env.iter().any(|(name, value)| env::var_os(name).is_none_or(|old| old != **value));
            let unsets = remedy.unset.iter().any(|name| env::var_os(name).is_some());
            (sets || unsets) && !remedy.env.contains_key(RESCUE_VARIABLE)
        };
        let remedy = finding.remedies.iter().find(changes_something)?.clone();
        (CURED_BY_SETTINGS.contains(&finding.cause)
            && finding.confidence > Confidence::Low
            && !finding.rescued)
            .then(|| Self { remedy, cause: finding.cause, culprit: finding.culprit.clone() })
    }

    pub fn apply(&self, command: &mut std::process::Command) {
        for name in &self.remedy.unset {
            command.env_remove(name);
        }
        command.envs(&self.remedy.env);
    }

    /// The words that apply it to a command in a shell.
    pub fn prefix(&self) -> String {
        let unset = self.remedy.unset.iter().map(|name| format!(" -u {}", shell_word(name)));
        let set = self
            .remedy
            .env
            .iter()
            .map(|(name, value)| format!(" {}={}", shell_word(name), shell_word(value)));
        format!("env{}", String::from_iter(unset.chain(set)))
    }

    /// What lets `triage` report the job that it cured as rescued.
    pub fn record(&self, job: &str) -> Record {
        let action = format!("the job was started again under `{}`", self.prefix());
        Record {
            process: Process { job: Some(job.to_owned()), ..Process::default() },
            ending: Some(Ending::Exited { status: 0 }),
            ended_ns: UNIX_EPOCH.elapsed().ok().and_then(|time| time.as_nanos().try_into().ok()),
            rescue: Some(Rescue { cause: self.cause.to_string(), culprit: self.culprit.clone(), action }),
            ..Record::default()
        }
    }
}

/// Reads and removes the job's notes on its progress. Returns whether they prove that no process returned
/// from `MPI_Init`.
pub fn take_progress(files: impl IntoIterator<Item = impl AsRef<Path>>) -> bool {
    let mut milestones = Vec::new();
    for file in files.into_iter().filter(|file| file.as_ref().extension().is_some_and(|end| end == EXTENSION))
    {
        // What can't be read may have been anything.
        let text = fs::read_to_string(&file).unwrap_or_else(|_| "?".to_owned());
        milestones.extend(text.lines().map(|line| serde_json::from_str(line).unwrap_or(Milestone::Started)));
        fs::remove_file(file).ok();
    }
    proves_no_start(&milestones)
}

/// Standard input as it was before the first try.
pub struct Input(Option<(fs::File, u64)>);

impl Input {
    pub fn remember() -> Self {
        let file = io::stdin().as_fd().try_clone_to_owned().map(fs::File::from).ok();
        Self(file.and_then(|mut file| file.stream_position().ok().map(|position| (file, position))))
    }

    /// Returns whether a second try would read the same. What came through a pipe is gone.
    pub fn rewind(self) -> bool {
        match self.0 {
            Some((mut file, position)) => file.seek(SeekFrom::Start(position)).is_ok(),
            None => io::stdin().is_terminal(),
        }
    }
}
