//! Steps over an instruction with which a library trips the application's floating-point traps.
//!
//! The instruction runs once more, alone and with the traps off, and so gives IEEE's default result.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use fabtrace_record::owner::{Owner, serves_start_up};
use fabtrace_record::user_data::{is_never_reduction, may_be_reduction};
use fabtrace_record::{Ending, FpUnit, Record, Rescue};

use crate::arch::{Context, Step};
use crate::crash::capture;
use crate::signals::{Incident, disposition, mask};
use crate::{thread, workspace};

const FPE_INTOVF: i32 = 2;

/// Instructions that are known to be a library's own business. Finding that out takes milliseconds.
static CLEARED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
static ANNOUNCED: AtomicBool = AtomicBool::new(false);

/// All zeros is its initial state.
pub struct ThreadStep {
    is_under_way: Cell<bool>,
    step: Cell<Step>,
}

/// Returns whether the signal was for us, and the interrupted code may go on.
pub fn handle(incident: Incident, context: Context) -> bool {
    let state = &thread::current().step;
    match incident.signal {
        libc::SIGTRAP if incident.code == libc::TRAP_TRACE && state.is_under_way.replace(false) => {
            state.step.get().finish(context);
            true
        }
        libc::SIGFPE if super::is_on() && incident.code > FPE_INTOVF && may_step_over(incident) => {
            state.step.set(Step::begin(context));
            state.is_under_way.set(true);
            true
        }
        _ => false,
    }
}

/// A thread that starts with all signals blocked would be killed by a trap, with no handler run.
pub fn prepare_thread() {
    if super::is_on() {
        mask::unblock(libc::SIGFPE);
    }
}

fn may_step_over(incident: Incident) -> bool {
    disposition::wrap(libc::SIGTRAP);
    disposition::is_wrapped(libc::SIGTRAP)
        && (CLEARED.iter().any(|pc| pc.load(Relaxed) == incident.pc.0) || examine(incident) == Some(true))
}

fn examine(incident: Incident) -> Option<bool> {
    workspace::enter(|memory| {
        let record = capture::record(memory, Ending::Running, incident.context, Some(incident));
        let Some(blamed) = library_frame(&record) else { return false };
        if blamed == 0
            && record.stack[0].module.as_deref().map(Owner::of_module) != Some(Owner::Application)
            && is_never_reduction(&record)
            && let Some(free) = CLEARED.iter().find(|pc| pc.load(Relaxed) == 0)
        {
            free.store(incident.pc.0, Relaxed);
        }
        if !ANNOUNCED.swap(true, Relaxed) {
            let rescue = Rescue {
                cause: "fp-trap-in-library".to_owned(),
                culprit: record.stack[blamed].module.clone(),
                action:
                    "the library's arithmetic gets IEEE's default result, and the application's traps stay \
                         on; each trap costs a signal"
                        .to_owned(),
            };
            super::announce(record, rescue);
        }
        true
    })
}

/// The frame of the library whose own arithmetic trapped.
///
/// x87 is left out: it traps only at its next instruction, when the one at fault can't be run again.
fn library_frame(record: &Record) -> Option<usize> {
    let unit = record.fault.as_ref()?.fp.as_ref()?.unit?;
    // By the module alone: the application's functions can have any name, and generated code has no module.
    let mut owners =
        record.stack.iter().map(|frame| frame.module.as_deref().map(Owner::of_module)).enumerate();
    let (index, owner) = owners.find(|(_, owner)| *owner != Some(Owner::Runtime))?;
    let is_library = matches!(owner?, Owner::Communication | Owner::Gpu) || serves_start_up(record, index);
    (unit != FpUnit::X87 && is_library && !may_be_reduction(record)).then_some(index)
}
