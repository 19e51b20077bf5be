//! Starts a job with the library preloaded, and sees it to its end.

pub mod environment;
pub mod library;
mod log;
mod processes;
mod relay;
mod signals;
pub mod vanished;

use std::collections::HashSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fabtrace_record::Signal;

pub use self::log::Log;
use self::processes::Family;
use self::relay::Relay;
pub use self::signals::die_of_interrupt;
use self::signals::{Event, Signals};

/// How long ranks get to note where they were. It is the library's own deadline.
const NOTING: Duration = Duration::from_secs(5);
/// How long a process gets between SIGTERM and SIGKILL.
const CLEANING_UP: Duration = Duration::from_secs(5);
/// How long what the command left running gets to end by itself.
const LINGERING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Killed(Signal),
}

pub struct Outcome {
    pub status: Status,
    pub timed_out: bool,
    /// Those that somebody sent the job through us.
    signals: HashSet<Signal>,
    /// Whoever read the output stopped reading.
    reader_left: bool,
    pub log: Vec<u8>,
}

impl Outcome {
    pub fn failed(&self) -> bool {
        self.timed_out || self.status != Status::Exited(0) && !self.abandoned()
    }

    pub fn failed_by_itself(&self) -> bool {
        self.failed() && !self.timed_out && !self.signalled()
    }

    /// The user pressed Ctrl-C, or no longer reads the output.
    pub fn abandoned(&self) -> bool {
        self.reader_left || self.signals.contains(&Signal::INT)
    }

    pub fn signalled(&self) -> bool {
        !self.signals.is_empty()
    }

    pub fn told_to_stop(&self) -> bool {
        self.signals.contains(&Signal::TERM) || self.signals.contains(&Signal::INT)
    }
}

/// Runs `command` as job `job`. An error means that it did not start. Call this before any thread is started.
pub fn run(mut command: Command, job: &str, timeout: Option<Duration>, log: Log) -> io::Result<Outcome> {
    let signals = Signals::take_over()?;
    let log = Arc::new(Mutex::new(log));
    let relay = Relay::connect(&mut command, &log)?;
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(signals.hand_back()) };
    let mut family = Family::start(command, job)?;

    let mut seen = HashSet::new();
    let mut wait = |family: &mut Family, limit: Option<Duration>| {
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        loop {
            if let Some(status) = family.reap() {
                return Some(status);
            }
            match signals.next(deadline) {
                Event::Deadline => return None,
                Event::Child => {}
                Event::Signal { signal, from_terminal } => {
                    seen.insert(signal);
                    // A terminal has signalled the command too, and mpirun takes a second Ctrl-C as "now".
                    if !from_terminal {
                        family.signal_command(signal);
                    }
                }
            }
        }
    };

    let mut status = wait(&mut family, timeout);
    let timed_out = status.is_none();
    if timed_out {
        relay::locked(&log).note_timeout(timeout.unwrap_or_default());
        family.terminate_ranks_first(NOTING);
        status = wait(&mut family, Some(CLEANING_UP));
    }
    if status.is_some() {
        family.end_leftovers(LINGERING, CLEANING_UP);
    }
    family.kill_all();
    let status = status.unwrap_or(Status::Killed(Signal::KILL));
    // A reader that has stalled must not make this process unkillable.
    drop(signals);
    let reader_left = relay.finish();
    let log = relay::locked(&log).finish(status);
    Ok(Outcome { status, timed_out, signals: seen, reader_left, log })
}
