//! Starts a job with the library preloaded, and sees it to its end.

pub mod environment;
pub mod library;
mod log;
mod processes;
mod relay;
mod signals;
pub mod vanished;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fabtrace_record::Signal;

pub use self::log::Log;
use self::processes::Family;
use self::relay::Relay;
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
    /// The user pressed Ctrl-C, or whoever read the output stopped reading.
    pub abandoned: bool,
    /// Somebody sent the job a signal through us.
    pub signalled: bool,
    /// One of those was SIGTERM or SIGINT.
    pub told_to_stop: bool,
    pub log: Vec<u8>,
}

/// Runs `command` as job `job`. An error means that it did not start. Call this before any thread is started.
pub fn run(mut command: Command, job: &str, timeout: Option<Duration>, log: Log) -> io::Result<Outcome> {
    let signals = Signals::take_over()?;
    let log = Arc::new(Mutex::new(log));
    let relay = Relay::connect(&mut command, &log)?;
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(signals.hand_back()) };
    let mut family = Family::start(command, job)?;

    let (mut interrupted, mut signalled, mut told_to_stop) = (false, false, false);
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
                    signalled = true;
                    told_to_stop |= [Signal::TERM, Signal::INT].contains(&signal);
                    interrupted |= signal == Signal::INT;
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
        relay.with_log(|log| log.note_timeout(timeout.unwrap_or_default()));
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
    Ok(Outcome { status, timed_out, abandoned: interrupted || reader_left, signalled, told_to_stop, log })
}

/// A shell stops its loop or script on Ctrl-C only if its child died of the signal.
pub fn die_of_interrupt() {
    signals::die_of(Signal::INT);
}
