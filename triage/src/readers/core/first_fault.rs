//! Finds the signal that began a process's end. A core shows the last one, which a handler has often raised.

use fabtrace_record::unwind::Step;
use fabtrace_record::{FoundBy, Memory, Signal};

use super::notes::{Notes, Thread};
use super::x86_64::{Clues, Moment, SignalFrame};

/// The signals whose handlers report a crash. Any other handler that a thread was in is part of its work.
const FATAL: [Signal; 5] = [Signal::ILL, Signal::FPE, Signal::SEGV, Signal::BUS, Signal::ABRT];
/// These dump core too, but are a user's or a scheduler's way to end a job.
pub(super) const STOPS: [Signal; 2] = [Signal(libc::SIGQUIT), Signal(libc::SIGXCPU)];

pub(super) struct FirstFault {
    /// An index into the core's threads.
    pub thread: usize,
    pub moment: Moment,
    /// Whether a handler has run since.
    pub was_handled: bool,
}

/// `stacks` are those of the core's threads. `None` for a snapshot of a process that had met no fault.
pub(super) fn find(clues: &Clues<impl Memory>, notes: &Notes, stacks: &[Vec<Step>]) -> Option<FirstFault> {
    let dying = &notes.threads[0];
    let last = dying.signal.filter(|&signal| !notes.is_snapshot || FATAL.contains(&signal));
    let under_handlers = |thread: usize| {
        let moment = outermost_signal(clues, &notes.threads[thread], &stacks[thread], last)?;
        Some(FirstFault { thread, moment, was_handled: true })
    };
    let own = under_handlers(0).or_else(|| Some(last_signal(clues, dying, last?)));
    // While one thread's handler is busy or stuck, another thread or the user may end the process.
    // A terminal's SIGQUIT and a limit's SIGXCPU come with the kernel's code, as faults do.
    let is_asked_for = own.as_ref().is_none_or(|FirstFault { moment, .. }| {
        STOPS.contains(&moment.signal) || moment.code.is_some_and(|code| code <= 0)
    });
    (1..stacks.len()).filter(|_| is_asked_for).find_map(under_handlers).or(own)
}

/// The first fatal signal whose handler has not returned.
fn outermost_signal(
    clues: &Clues<impl Memory>,
    thread: &Thread,
    stack: &[Step],
    last: Option<Signal>,
) -> Option<Moment> {
    let trampolines = stack.windows(2).filter(|pair| pair[1].found_by == FoundBy::SignalFrame);
    let frames = trampolines.filter_map(|pair| {
        SignalFrame::at(clues.memory, pair[0].stack_pointer()?, thread.registers.thread_pointer)
    });
    let mut blocked_inside = thread.blocked;
    let moments = frames.filter_map(|frame| {
        // Most handlers run with just their own signal added to those blocked.
        let added = std::mem::replace(&mut blocked_inside, frame.blocked) & !frame.blocked;
        let blocked = FATAL.into_iter().find(|signal| added == 1 << (signal.0 - 1));
        let is_other_signal = added != 0 && FATAL.iter().all(|signal| added >> (signal.0 - 1) & 1 == 0);
        (!is_other_signal).then(|| frame.moment(clues, blocked.or(last), blocked.is_some()))?
    });
    moments.filter(|moment| FATAL.contains(&moment.signal)).last()
}

fn last_signal(clues: &Clues<impl Memory>, thread: &Thread, signal: Signal) -> FirstFault {
    let mut moment = Moment::unexplained(signal, thread.registers, thread.fp_state());
    let mut was_handled = false;
    match thread.info.filter(|info| info.signal == signal) {
        Some(info) if info.code > 0 => (moment.code, moment.address) = (Some(info.code), Some(info.address)),
        Some(info) if Some(info.sender) != clues.pid => {
            (moment.code, moment.sender) = (Some(info.code), Some(info.sender))
        }
        _ if moment.raising(clues) == Some(signal) => moment.code = Some(libc::SI_TKILL),
        // The signal is blocked while its handler runs. One that the handler raises waits until the handler has
        // returned, and then strikes the instruction that faulted, with its registers restored.
        info => {
            let spent = SignalFrame::spent(clues.memory, &thread.registers);
            let first = spent.and_then(|frame| frame.moment(clues, Some(signal), true));
            was_handled = first.is_some() || info.is_some() && !moment.is_in_system_call(clues.memory);
            moment = first.filter(|first| FATAL.contains(&first.signal)).unwrap_or(moment);
            // `kill` may give the signal to any thread, and not only to the one that called it.
            if moment.code.is_none() && moment.is_in_system_call(clues.memory) {
                moment.code = info.map(|info| info.code);
            }
        }
    }
    FirstFault { thread: 0, moment, was_handled }
}
