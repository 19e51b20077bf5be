//! Steps over an instruction with which a library trips the application's floating-point traps.
//!
//! The instruction runs once more, alone and with the traps off, and so gives IEEE's default result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use fabtrace_record::owner::{Owner, serves_start_up};
use fabtrace_record::user_data::{is_never_reduction, may_be_reduction};
use fabtrace_record::x86_64::x87::{self, Recovery};
use fabtrace_record::{Address, Ending, FpUnit, Record, Rescue};

use super::announcement::announce;
use crate::arch::{Context, ContextView, Step, mend_x87};
use crate::crash::capture;
use crate::incident::Incident;
use crate::signals::{disposition, mask};
use crate::{settings, thread, workspace};

const FPE_INTOVF: i32 = 2;

/// Instructions that are known to be a library's own business. Finding that out takes milliseconds.
static CLEARED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
static ANNOUNCED: AtomicBool = AtomicBool::new(false);

/// Returns whether the signal was for us, and the interrupted code may go on.
pub fn handle(incident: Incident, context: Context) -> bool {
    let state = &thread::current().stepping;
    match incident.signal {
        libc::SIGTRAP if incident.code == libc::TRAP_TRACE && state.is_under_way.replace(false) => {
            state.step.get().finish(context);
            true
        }
        libc::SIGFPE if settings::get().rescue && incident.code > FPE_INTOVF => {
            step_over(incident, context).is_some()
        }
        _ => false,
    }
}

fn step_over(incident: Incident, context: Context) -> Option<()> {
    let (state, x87_origin) = (&thread::current().stepping, context.x87_origin());
    state.obstacle.set(None);
    let recovery = if x87_origin.is_some() { Some(x87_recovery(context)?) } else { None };
    let origin = x87_origin.unwrap_or(incident.pc);
    disposition::wrap(libc::SIGTRAP);
    let is_cleared = || CLEARED.iter().any(|pc| pc.load(Relaxed) == origin.0);
    (disposition::is_wrapped(libc::SIGTRAP) && (is_cleared() || examine(incident, origin)?)).then_some(())?;
    // No other handler may come between, and the thread may have SIGTRAP blocked.
    let blocked = !mask::set_of(&[libc::SIGTRAP, libc::SIGSEGV, libc::SIGBUS]);
    let begin = |step| {
        state.step.set(step);
        state.is_under_way.set(true);
    };
    match recovery {
        None => begin(Step::again(context, blocked)),
        Some(Recovery::Redo(registers)) => begin(Step::back(context, blocked, &registers)),
        Some(Recovery::Replace { from_top, value }) => mend_x87(context, Some((from_top, value))),
        Some(Recovery::Keep) => mend_x87(context, None),
    }
    Some(())
}

fn x87_recovery(context: Context) -> Option<Recovery> {
    let recovery = workspace::enter(|memory| {
        let view = ContextView::read(memory, context.address())?;
        Some(x87::recover(memory, &view.registers, &view.fp_state(memory)?))
    })??;
    thread::current().stepping.obstacle.set(recovery.err());
    recovery.ok()
}

fn examine(incident: Incident, origin: Address) -> Option<bool> {
    workspace::enter(|memory| {
        let record = capture::record(memory, Ending::Running, incident.context, Some(incident));
        let unit = record.fault.as_ref().and_then(|fault| fault.fp.as_ref()?.unit);
        // An emulator raises x87's traps in its own way, with no instruction to go back to.
        let is_as_expected = unit.is_some_and(|unit| (unit == FpUnit::X87) == (origin != incident.pc));
        let Some(blamed) = library_frame(&record).filter(|_| is_as_expected) else { return false };
        if blamed == 0
            && record.stack[0].module.as_deref().map(Owner::of_module) != Some(Owner::Application)
            && is_never_reduction(&record)
            && let Some(free) = CLEARED.iter().find(|pc| pc.load(Relaxed) == 0)
        {
            free.store(origin.0, Relaxed);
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
            announce(record, rescue);
        }
        true
    })
}

/// The frame of the library whose own arithmetic trapped.
fn library_frame(record: &Record) -> Option<usize> {
    // By the module alone: the application's functions can have any name, and generated code has no module.
    let mut owners =
        record.stack.iter().map(|frame| frame.module.as_deref().map(Owner::of_module)).enumerate();
    let (index, owner) = owners.find(|(_, owner)| *owner != Some(Owner::Runtime))?;
    // The application may have its own `MPI_Init`, which wraps the real one.
    let is_called_by_mpi = owners.any(|(_, owner)| owner == Some(Owner::Communication));
    let is_library = matches!(owner?, Owner::Communication | Owner::Gpu)
        || is_called_by_mpi && serves_start_up(record, index);
    (is_library && !may_be_reduction(record)).then_some(index)
}
