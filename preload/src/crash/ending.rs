//! The ways to end without a crash: an abort, an exit, being told to stop, and the deaths of others that this process outlives.

use std::mem::MaybeUninit;

use fabtrace_record::{Address, Ending, Phase, Record, Signal, summary, telling};
use fabtrace_recorder::Abandoned;

use super::report::{note_peers, publish};
use super::state::{NOTED_STOP, REPORTED};
use super::{capture, output};
use crate::incident::Incident;
use crate::{process, recorder, settings, workspace};

/// Prints and records an abort or an exit, if there is anything to say. `amend` has the last word.
#[inline(never)]
pub fn report_ending(ending: Ending, amend: impl FnOnce(&mut Record)) {
    let mut here = MaybeUninit::<libc::ucontext_t>::zeroed();
    // SAFETY: the context is only read afterwards, never resumed.
    unsafe { libc::getcontext(here.as_mut_ptr()) };
    workspace::enter(|memory| {
        if NOTED_STOP.is_set() || REPORTED.is_set() {
            return;
        }
        let mut record = capture::record(memory, ending, Address(here.as_ptr() as u64), None);
        let ours = record.stack.first().and_then(|frame| frame.module.clone());
        record.stack.drain(..record.stack.iter().take_while(|frame| frame.module == ours).count());
        record.registers.clear();
        amend(&mut record);
        let is_failure = ending != Ending::Exited { status: 0 };
        let is_mismatched = telling::ranks_unseen(&record).is_some();
        if matches!(ending, Ending::Aborted { .. }) || is_failure && has_news(&record) {
            REPORTED.set();
            publish(&record);
        } else if is_mismatched
            || settings::get().traces
            || is_failure && (telling::uses_mpi(&record) || record.calls.iter().any(|call| call.failed))
        {
            REPORTED.set();
            if let Err(error) = output::store(&record) {
                output::say(&record.process, &format!("no record was written ({error})"));
            }
        }
        recorder::retire();
    });
}

/// Whether the lines would tell more than the launcher does.
fn has_news(record: &Record) -> bool {
    !telling::failures(record).is_empty()
        || telling::two_mpis(record).is_some()
        || record.oom_kills.is_some_and(|kills| kills > 0)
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

/// Writes the records of the killed processes that were this one's children, or of its job's folder.
pub fn report_vanished() {
    workspace::enter(|_| {
        let is_ours = |dir: &_, parent| parent == std::process::id() || settings::get().dir() == Some(dir);
        for abandoned in fabtrace_recorder::abandoned(is_ours) {
            let Abandoned { dir, record, .. } = &abandoned;
            output::with_a_descriptor(|| fabtrace_recorder::store(dir, record)).ok();
            // A launcher kills the others after any failure, and a start-up that is cut short has failed probes.
            if record.oom_kills.is_some_and(|kills| kills > 0)
                || record.active_calls.is_empty() && has_news(record)
            {
                summary::lines(record).iter().for_each(|line| output::print(line));
            }
        }
    });
}

/// Whether this process, as it exits, may have outlived ranks that were killed.
pub fn may_have_outlived_ranks(status: i32) -> bool {
    let has_had_children = || {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: all zeros is a valid `rusage`, and the call fills it in.
        unsafe {
            libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr()) == 0
                && usage.assume_init().ru_maxrss > 0
        }
    };
    // A daemon may have forked to detach itself.
    (process::is_launchers_daemon() || status != 0 && !process::is_fork()) && has_had_children()
}
