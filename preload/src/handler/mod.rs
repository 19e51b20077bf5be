//! Decides what a signal means.

mod chain;
mod death;
mod in_hand;

use std::ffi::c_int;

use libc::{SIG_DFL, siginfo_t, ucontext_t};

pub use self::chain::{leaving_handler, process_is_ending};
use self::death::{die, die_now};
use crate::arch::{self, Context, SignalFrame};
use crate::incident::Incident;
use crate::signals::deadline::{self, Timer};
use crate::signals::disposition::Disposition;
use crate::signals::{altstack, mask};
use crate::{crash, errno, rescue, thread};

/// The least room that is worth running a handler in.
const HANDLER_ROOM: u64 = 4096;

arch::handle_signals_with!(handle);

/// Every entry point leads here.
///
/// # Safety
/// The first three arguments must be those of a signal handler with `SA_SIGINFO`.
unsafe extern "C-unwind" fn handle(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut ucontext_t,
    entry: usize,
    entry_stack: u64,
) {
    // SAFETY: the caller's promise.
    let (details, context) = unsafe { (&*info, Context::new(context)) };
    let incident = Incident::new(signal, details, context);
    if incident.recurs() && arch::resume_failed_copy(context) {
        return;
    }
    if deadline::is_warning(details) {
        return on_deadline();
    }
    if thread::current().in_workspace.get() {
        // Our own code has faulted. The process was dying anyway, and should do so of its own signal.
        die_now(in_hand::fault().unwrap_or(incident).signal);
    }
    death::complete_if_survived(signal);
    if rescue::fp_trap::handle(incident, context) {
        return;
    }
    let program = Disposition::behind(entry);
    if program.handler == SIG_DFL {
        return die(incident, details, context);
    }
    if let Some(frame) = SignalFrame::on_alternate_stack(context, entry_stack)
        && (!program.has(libc::SA_ONSTACK) || altstack::is_ours(&context.alternate_stack()))
    {
        if !has_room(&frame) {
            // Without us the kernel would have found no room either, and killed the process.
            return die(incident, details, context);
        }
        // SAFETY: the place was just written to, and this function holds nothing to drop.
        unsafe { frame.deliver_on_interrupted_stack(arch::entry_address(entry), signal, info) }
    }
    if signal == libc::SIGTERM {
        crash::note_stop(incident);
        chain::call(program, signal, info, context);
    } else {
        chain::call_and_watch(program, incident, info, context);
    }
}

/// Whether the interrupted stack can take the handler that the program meant to run there.
fn has_room(frame: &SignalFrame) -> bool {
    let _errno = errno::Saved::new();
    let place = frame.place_on_interrupted_stack();
    let Some(lowest) = place.start.checked_sub(HANDLER_ROOM).filter(|_| !place.is_empty()) else {
        return false;
    };
    // SAFETY: all these words are below what the interrupted code uses.
    (lowest..=place.end - 8).rev().step_by(2048).all(|address| unsafe { mask::can_write(address) })
}

fn on_deadline() {
    if let Some(incident) = in_hand::fault()
        && thread::current().faults.warned.replace(true)
    {
        in_hand::begin(incident, Timer::default());
        crash::report(incident);
        crash::report_deadline();
        die_now(incident.signal);
    }
}
