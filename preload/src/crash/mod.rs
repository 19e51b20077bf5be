//! Writes down how the process ended. Everything here may be called from a signal handler.

pub mod capture;
mod ending;
pub mod identity;
mod inquiry;
mod maps;
pub mod output;

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use fabtrace_record::{Address, Ending, Fault, FaultKind, Phase, Record, Signal, file_name, summary};

pub use self::capture::{outline, renew_outline};
pub use self::ending::{is_unreported, may_have_outlived_ranks, report_ending, report_vanished};
pub use self::inquiry::{is_abort, may_be_handling, only_reports};
pub use self::maps::mapping_at;
use crate::signals::{self, Incident};
use crate::{process, settings, thread, workspace};

/// A launcher kills all ranks when one dies. This gives those that fail the same way, or are stopped with it,
/// time to say so.
const GRACE_FOR_OTHER_RANKS: Duration = Duration::from_millis(200);

/// Set once for each process: it holds the process's id, so that a fork starts afresh.
struct Flag(AtomicU32);

impl Flag {
    /// Returns whether it was set already.
    fn set(&self) -> bool {
        self.0.swap(std::process::id(), SeqCst) == std::process::id()
    }

    fn is_set(&self) -> bool {
        let holder = self.0.load(SeqCst);
        holder != 0 && holder == std::process::id()
    }
}

static REPORTED: Flag = Flag(AtomicU32::new(0));
static NOTED_STOP: Flag = Flag(AtomicU32::new(0));
static HAS_PEERS: Flag = Flag(AtomicU32::new(0));
/// In a trial copy of the process, the pipe that takes its crash.
static DIVERSION: AtomicI32 = AtomicI32::new(-1);
static DYING: Flag = Flag(AtomicU32::new(0));

/// Prints and records the process's first crash. Other threads that crash wait here until that is done.
pub fn report(incident: Incident) {
    workspace::enter(|memory| {
        if REPORTED.set() {
            return;
        }
        let record = capture::record(memory, Ending::Crashed, incident.context, Some(incident));
        if let pipe @ 0.. = DIVERSION.load(SeqCst) {
            output::send_and_exit(pipe, &record);
        }
        if !is_emulators_echo(&record) {
            signals::or_kill(|| publish(&record));
        }
    });
}

fn publish(record: &Record) {
    summary::lines(record).iter().for_each(|line| output::print(line));
    if let Some(reason) = crate::rescue::obstacle(record) {
        output::say(&record.process, &format!("no rescue is safe: {reason}"));
    }
    let whereabouts = match output::store(record) {
        Ok(path) => format!("`fabtrace triage` gives the cause and remedies, from {}", path.display()),
        Err(error) => format!("no record was written ({error}): give these lines to `fabtrace triage`"),
    };
    output::say(&record.process, &whereabouts);
    note_peers(record);
    wait_for_other_ranks();
}

/// qemu-user ends by sending itself the signal that its guest died of. That is no fault of the emulator's.
fn is_emulators_echo(record: &Record) -> bool {
    let is_echo =
        |fault: &Fault| fault.kind == Some(FaultKind::Raised) && fault.code.as_deref() == Some("SI_USER");
    record.process.executable.as_deref().is_some_and(|path| file_name(path).starts_with("qemu-"))
        && record.fault.as_ref().is_some_and(is_echo)
}

fn note_peers(record: &Record) {
    if record.process.size.is_some_and(|size| size > 1) {
        HAS_PEERS.set();
    }
}

/// For a rank that has written its record, and is about to die.
pub fn wait_for_other_ranks() {
    if HAS_PEERS.is_set() {
        std::thread::sleep(
            settings::get()
                .deadline
                .map_or(GRACE_FOR_OTHER_RANKS, |deadline| GRACE_FOR_OTHER_RANKS.min(deadline / 4)),
        );
    }
}

pub fn report_deadline() {
    workspace::enter(|memory| {
        let seconds = settings::get().deadline.unwrap_or_default().as_secs_f64();
        let text = format!(
            "its crash handler has not finished in {seconds} s (FABTRACE_DEADLINE), so the process is ended"
        );
        output::say(&identity::of_this_process(&capture::environment(memory)), &text);
    });
}

/// Records where a rank was when it was told to stop. It prints nothing: after any failure, a launcher
/// tells all the other ranks so.
pub fn note_stop(incident: Incident) {
    if !process::is_fork() && !REPORTED.is_set() && !NOTED_STOP.is_set() {
        workspace::enter(|memory| {
            let ending = Ending::Stopped { signal: Signal(incident.signal) };
            if !NOTED_STOP.set() {
                let record = capture::record(memory, ending, incident.context, None);
                note_peers(&record);
                output::store(&record).ok();
            }
        });
        // The launcher may be stopping this rank because another was killed.
        report_vanished();
    }
}

/// A program may handle SIGTERM, and go on to its proper end. This record then outranks that of the stop.
pub fn note_clean_end() {
    if NOTED_STOP.is_set() && process::phase() == Phase::Finalized && !REPORTED.set() {
        workspace::enter(|memory| {
            output::store(&capture::record(memory, Ending::Exited { status: 0 }, Address(0), None)).is_ok()
        });
    }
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

pub fn is_diverted() -> bool {
    DIVERSION.load(SeqCst) >= 0
}

/// Makes a crash end the process at once and quietly, with its record written to `pipe`.
pub fn divert_to(pipe: i32) {
    DIVERSION.store(pipe, SeqCst);
}
