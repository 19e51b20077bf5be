//! The fault that a thread is handling, and its deadline.

use crate::incident::Incident;
use crate::signals::deadline::Timer;
use crate::{crash, thread};

/// A handler can leave unseen, as by `__builtin_longjmp`, so the stack has the last word.
pub fn fault() -> Option<Incident> {
    let incident = last_begun()?;
    if thread::current().in_workspace.get() || crash::may_be_handling(incident) {
        return Some(incident);
    }
    finish();
    None
}

/// As [`fault`], without a look at the stack.
pub fn last_begun() -> Option<Incident> {
    thread::current().faults.handling.get().exists()
}

pub fn begin(incident: Incident, timer: Timer) {
    let faults = &thread::current().faults;
    faults.handling.set(incident);
    Timer(faults.timer.replace(timer.0)).cancel();
}

pub fn finish() {
    begin(Incident::NONE, Timer::default());
    thread::current().faults.warned.set(false);
}
