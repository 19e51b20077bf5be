//! Runs a probe or a tool, which may crash or hang.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fabtrace_record::Signal;

pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const OUTPUT_LIMIT: u64 = 1 << 20;

pub struct Ended {
    /// `None` if it ran past [`TIME_LIMIT`] and was killed.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn signal(&self) -> Option<Signal> {
        self.status?.signal().map(Signal)
    }

    /// How it ended, as the rest of a sentence.
    pub fn how(&self) -> String {
        match (self.signal(), self.status.and_then(|status| status.code())) {
            (Some(signal), _) => format!("dies of {signal}"),
            (None, Some(code)) => format!("exits with status {code}"),
            (None, None) => format!("hangs for more than {} s", TIME_LIMIT.as_secs()),
        }
    }

    /// The first line of its complaint.
    pub fn complaint(&self) -> Option<&str> {
        let lines = || self.stderr.lines().map(str::trim).filter(|line| !line.is_empty());
        lines().find(|line| line.to_ascii_lowercase().contains("error")).or(lines().next())
    }
}

pub fn run(command: &mut Command) -> io::Result<Ended> {
    // Files, unlike pipes, neither fill up nor stay open with whatever the child leaves behind.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child =
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let start = Instant::now();
    let mut status = child.try_wait()?;
    while status.is_none() && start.elapsed() < TIME_LIMIT {
        sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
        status = child.try_wait()?;
    }
    if status.is_none() {
        // It is not waited for: a process that hangs in a driver may never go.
        child.kill()?;
    }
    Ok(Ended { status, stdout: text_of(stdout)?, stderr: text_of(stderr)? })
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
