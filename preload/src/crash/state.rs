//! How far the process has come in ending.

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::{settings, thread};

/// Set once for each process: it holds the process's id, so that a fork starts afresh.
pub struct Flag(AtomicU32);

impl Flag {
    /// Returns whether it was set already.
    pub fn set(&self) -> bool {
        self.0.swap(std::process::id(), SeqCst) == std::process::id()
    }

    pub fn is_set(&self) -> bool {
        let holder = self.0.load(SeqCst);
        holder != 0 && holder == std::process::id()
    }
}

pub static REPORTED: Flag = Flag(AtomicU32::new(0));
pub static NOTED_STOP: Flag = Flag(AtomicU32::new(0));
pub static HAS_PEERS: Flag = Flag(AtomicU32::new(0));
/// In a trial copy of the process, the pipe that takes its crash.
static DIVERSION: AtomicI32 = AtomicI32::new(-1);
pub static DYING: Flag = Flag(AtomicU32::new(0));

/// Whether the process has yet to write its record.
pub fn is_unreported() -> bool {
    !REPORTED.is_set() && !NOTED_STOP.is_set()
}

/// From now on the process is sure to die of a signal.
pub fn announce_death() {
    DYING.set();
}

/// Without us the process would be dead by now, so no other thread may give it another exit status.
pub fn wait_for_dying_thread() {
    if DYING.is_set() && !thread::current().in_workspace.get() {
        std::thread::sleep(settings::get().deadline.unwrap_or(Duration::from_secs(60)));
    }
}

pub fn diversion() -> Option<i32> {
    Some(DIVERSION.load(SeqCst)).filter(|&pipe| pipe >= 0)
}

/// Makes a crash end the process at once and quietly, with its record written to `pipe`.
pub fn divert_to(pipe: i32) {
    DIVERSION.store(pipe, SeqCst);
}
