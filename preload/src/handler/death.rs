//! Ends the process as the kernel would have.

use std::ffi::c_int;

use libc::siginfo_t;

use super::in_hand;
use crate::arch::{self, Context};
use crate::incident::Incident;
use crate::signals::deadline::Timer;
use crate::signals::{cancellation, disposition, mask};
use crate::{crash, thread};

/// Takes the default action. The signal comes again once the handler returns, so the exit status, the core
/// dump and the kernel's log are those of the original.
pub(super) fn die(incident: Incident, details: &siginfo_t, context: Context) {
    let faults = &thread::current().faults;
    let first = in_hand::fault().unwrap_or(incident.traced_to(faults.returned.get()));
    if ignores_sent_signals() && incident.code <= 0 {
        return survive(incident, first);
    }
    std::mem::forget(cancellation::Postponed::new());
    in_hand::begin(first, Timer::warning(incident.signal));
    crash::announce_death();
    if first.signal == libc::SIGTERM {
        crash::note_stop(first);
        crash::wait_for_other_ranks();
    } else {
        crash::report(first);
    }
    in_hand::finish();
    disposition::surrender(incident.signal);
    if incident.recurs() {
        // Another thread may have mapped the page meanwhile, or made room for it.
        faults.fatal.set(incident.signal);
        disposition::wrap(libc::SIGTRAP);
        arch::unblock_on_return(context, libc::SIGTRAP);
        arch::trap_after_instruction(context);
    } else {
        // `sigsuspend` and `ppoll` return to the mask from before the call.
        arch::unblock_on_return(context, incident.signal);
        send_again(incident.signal, details);
    }
}

/// SIGTRAP on a thread that should be dead says that its instruction did not fault again.
pub(super) fn complete_if_survived(signal: c_int) {
    let fatal = thread::current().faults.fatal.get();
    if signal == libc::SIGTRAP && fatal != 0 {
        die_now(fatal);
    }
}

fn send_again(signal: c_int, details: &siginfo_t) {
    // SAFETY: a thread may queue any signal for itself, and `details` is a whole `siginfo_t`.
    let queued = unsafe {
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, std::process::id(), thread::id(), signal, details)
    };
    if queued != 0 {
        die_now(signal);
    }
}

/// The first process of a container gets only those for which it has a handler.
fn ignores_sent_signals() -> bool {
    std::process::id() == 1
}

/// The process goes on, but SIGKILL is likely to follow SIGTERM, and `abort` has other means.
fn survive(incident: Incident, first: Incident) {
    if incident.signal == libc::SIGTERM {
        crash::note_stop(incident);
    } else if crash::is_abort(incident) {
        crash::report(first);
    }
}

pub(super) fn die_now(signal: c_int) -> ! {
    loop {
        disposition::surrender(signal);
        mask::unblock(signal);
        // SAFETY: these calls take numbers.
        unsafe {
            libc::syscall(libc::SYS_tgkill, std::process::id(), thread::id(), signal);
            if ignores_sent_signals() {
                libc::syscall(libc::SYS_exit_group, 128 + signal);
            }
        }
    }
}
