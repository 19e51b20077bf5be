//! Runs the program's own handler, and watches how it ends.
//!
//! A fault that reaches a handler is no crash yet: virtual machines and CPU probes recover from theirs. It
//! becomes one when the handler ends the process, raises a fatal signal, or outlasts the deadline.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use libc::siginfo_t;

use super::Incident;
use super::deadline::Timer;
use super::disposition::{self, Disposition};
use crate::arch::Context;
use crate::{crash, process, thread};

const SEGV_ACCERR: c_int = 2;

/// All zeros is its initial state.
pub struct ThreadSignals {
    /// The bottom of the alternate stack that we gave the thread.
    pub(super) altstack: Cell<*mut c_void>,
    /// The outermost fault that is being handled.
    handling: Cell<Incident>,
    /// The last fault whose handler returned.
    pub(super) returned: Cell<Incident>,
    timer: Cell<Timer>,
    pub(super) warned: Cell<bool>,
}

impl ThreadSignals {
    /// The fault whose handler this thread is in. A handler can leave unseen, as by `__builtin_longjmp`, so the
    /// stack has the last word.
    pub(super) fn fault_in_hand(&self) -> Option<Incident> {
        let incident = self.handling.get().exists()?;
        if thread::current().in_workspace.get() || crash::may_be_handling(incident) {
            return Some(incident);
        }
        self.finish();
        None
    }

    pub(super) fn begin(&self, incident: Incident, timer: Timer) {
        self.handling.set(incident);
        self.timer.replace(timer).cancel();
    }

    pub(super) fn finish(&self) {
        self.begin(Incident::NONE, Timer::default());
        self.warned.set(false);
    }
}

/// Ends the watch when the handler returns or throws.
struct Watch;

impl Drop for Watch {
    fn drop(&mut self) {
        thread::current().signals.finish();
    }
}

/// Calls the program's handler as the kernel would have.
pub(super) fn call(program: Disposition, signal: c_int, info: *mut siginfo_t, context: Context) {
    type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut libc::ucontext_t);
    if program.has(libc::SA_RESETHAND) {
        disposition::reset_handler(signal);
    }
    // SAFETY: the program installed this address as a handler. The kernel, too, passes all three arguments
    // whichever kind it is.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(program.handler) };
    handler(signal, info, context.as_ptr());
}

pub(super) fn call_and_watch(
    program: Disposition,
    incident: Incident,
    info: *mut siginfo_t,
    context: Context,
) {
    let state = &thread::current().signals;
    let signal = incident.signal;
    if state.fault_in_hand().is_some() {
        return call(program, signal, info, context);
    }
    let incident = incident.traced_to(state.returned.get());
    let is_doomed = crash::only_reports(program.handler);
    // Runtimes protect pages on purpose, and may wait in the handler for as long as a collection takes.
    let may_be_work = (incident.signal, incident.code) == (libc::SIGSEGV, SEGV_ACCERR);
    state.begin(incident, if may_be_work && !is_doomed { Timer::default() } else { Timer::warning(signal) });
    let _watch = Watch;
    if is_doomed {
        // Now, since such handlers are slow, and the launcher may kill this rank for another's death.
        crash::report(incident);
    }
    call(program, signal, info, context);
    state.returned.set(incident);
    // `abort` goes on to kill the process in a way that no handler sees.
    if crash::is_abort(incident) {
        crash::report(incident);
    }
}

/// The thread is making a long jump, which is how a handler recovers.
pub fn leaving_handler() {
    let state = &thread::current().signals;
    if state.handling.get().exists().is_some() {
        state.finish();
    }
}

/// The program is ending the process, perhaps from a crash handler.
pub fn process_is_ending(status: c_int) {
    // A fork that exits from its handler is a probe, and its status is the answer.
    if status != 0
        && thread::current().signals.handling.get().exists().is_some()
        && !process::is_fork()
        && let Some(incident) = thread::current().signals.fault_in_hand()
    {
        crash::report(incident);
    }
    crash::wait_for_dying_thread();
}
