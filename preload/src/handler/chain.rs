//! Runs the program's own handler, and watches how it ends.
//!
//! A fault that reaches a handler is no crash yet: virtual machines and CPU probes recover from theirs. It
//! becomes one when the handler ends the process, raises a fatal signal, or outlasts the deadline.

use std::ffi::c_int;

use libc::siginfo_t;

use super::in_hand;
use crate::arch::Context;
use crate::incident::Incident;
use crate::signals::deadline::Timer;
use crate::signals::disposition::{self, Disposition};
use crate::{crash, modules, process, thread};

const SEGV_ACCERR: c_int = 2;

/// Ends the watch when the handler returns or throws.
struct Watch;

impl Drop for Watch {
    fn drop(&mut self) {
        in_hand::finish();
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
    let faults = &thread::current().faults;
    let signal = incident.signal;
    if in_hand::fault().is_some() {
        return call(program, signal, info, context);
    }
    let incident = incident.traced_to(faults.returned.get());
    let is_doomed = crash::only_reports(program.handler);
    // Runtimes protect pages on purpose, and may wait in the handler for as long as a collection takes.
    let may_be_work = (incident.signal, incident.code) == (libc::SIGSEGV, SEGV_ACCERR)
        // SAFETY: the kernel gives such a fault its address.
        && !modules::is_programs_constant(unsafe { (*info).si_addr() });
    in_hand::begin(
        incident,
        if may_be_work && !is_doomed { Timer::default() } else { Timer::warning(signal) },
    );
    let _watch = Watch;
    if is_doomed {
        // Now, since such handlers are slow, and the launcher may kill this rank for another's death.
        crash::report(incident);
    }
    call(program, signal, info, context);
    faults.returned.set(incident);
    // `abort` goes on to kill the process in a way that no handler sees.
    if crash::is_abort(incident) {
        crash::report(incident);
    }
}

/// The thread is making a long jump, which is how a handler recovers.
pub fn leaving_handler() {
    if in_hand::last_begun().is_some() {
        in_hand::finish();
    }
}

/// The program is ending the process, perhaps from a crash handler.
pub fn process_is_ending(status: c_int) {
    // A fork that exits from its handler is a probe, and its status is the answer.
    if status != 0
        && in_hand::last_begun().is_some()
        && !process::is_fork()
        && let Some(incident) = in_hand::fault()
    {
        crash::report(incident);
    }
    crash::wait_for_dying_thread();
}
