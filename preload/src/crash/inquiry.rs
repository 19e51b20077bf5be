//! Questions about a fault that may yet prove harmless.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fabtrace_record::unwind::{self, FRAME_LIMIT, Step, has_unwind_info, image_at};
use fabtrace_record::{Address, FoundBy};

use super::maps::AddressSpace;
use crate::arch::ContextView;
use crate::incident::Incident;
use crate::workspace;

/// Libraries whose handlers print a backtrace and end the process.
const CRASH_REPORTERS: [&str; 7] = [
    "libgfortran",
    "libucs.",
    "libopen-pal.",
    "libinfinipath.",
    "libpsm_infinipath.",
    "libpsm2.",
    "libpetsc",
];

/// Whether the handler at this address never recovers.
pub fn only_reports(handler: usize) -> bool {
    // A virtual machine faults all the time, so its handler is looked up once.
    static OTHERS: [AtomicUsize; 8] = [const { AtomicUsize::new(0) }; 8];
    if OTHERS.iter().any(|other| other.load(Relaxed) == handler) {
        return false;
    }
    let is_reporter = workspace::enter(|memory| {
        image_at(&AddressSpace::read(memory).images, Address(handler as u64))
            .is_some_and(|image| CRASH_REPORTERS.iter().any(|name| image.module.name.starts_with(name)))
    });
    if is_reporter == Some(false) {
        OTHERS.iter().find(|other| other.load(Relaxed) == 0).unwrap_or(&OTHERS[0]).store(handler, Relaxed);
    }
    is_reporter == Some(true)
}

/// Whether `abort` raised the signal. After a mere `raise`, a program may go on.
pub fn is_abort(incident: Incident) -> bool {
    const RAISE_DEPTH: usize = 5;
    let under_abort = || {
        workspace::enter(|memory| {
            let images = AddressSpace::read(memory).images;
            let mut steps =
                unwind::walk(memory, &images, &ContextView::read(memory, incident.context)?.registers);
            steps.truncate(RAISE_DEPTH);
            Some(
                unwind::frames(memory, &images, &steps)
                    .iter()
                    .any(|frame| frame.function.as_deref() == Some("abort")),
            )
        })
    };
    incident.signal == libc::SIGABRT && incident.sender().is_none() && under_abort() == Some(Some(true))
}

/// Whether the incident's signal frame is on the stack or, where code without unwind information hides the
/// rest of the stack, is at least still intact. In doubt the answer is no, since yes may end the process.
#[inline(never)]
pub fn may_be_handling(incident: Incident) -> bool {
    let mut here = MaybeUninit::<libc::ucontext_t>::zeroed();
    // SAFETY: the context is only read afterwards, never resumed.
    unsafe { libc::getcontext(here.as_mut_ptr()) };
    let was_interrupted = |step: &Step| {
        (step.found_by, step.pc, step.stack_pointer())
            == (FoundBy::SignalFrame, incident.pc, Some(incident.stack_pointer))
    };
    let is_handling = workspace::enter(|memory| {
        let images = AddressSpace::read(memory).images;
        let steps = unwind::walk(
            memory,
            &images,
            &ContextView::read(memory, Address(here.as_ptr() as u64))?.registers,
        );
        let is_hidden = steps.len() < FRAME_LIMIT && !has_unwind_info(memory, &images, steps.last()?.pc);
        let saved = ContextView::read(memory, incident.context)?.registers;
        let is_intact = (saved.pc, saved.stack_pointer()) == (incident.pc, incident.stack_pointer);
        Some(steps.iter().any(was_interrupted) || is_hidden && is_intact)
    });
    is_handling == Some(Some(true))
}
