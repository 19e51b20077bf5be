//! This process's flight recorder. Only a process that calls MPI, libfabric or verbs gets one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use fabtrace_record::{Phase, Record};
use fabtrace_recorder::Recorder;

use crate::{process, settings};

/// With the id of the process that it belongs to, since a fork doesn't inherit its memory.
static CURRENT: AtomicPtr<(u32, Recorder)> = AtomicPtr::new(std::ptr::null_mut());
static STARTER: AtomicU32 = AtomicU32::new(0);

/// Safe in a signal handler.
pub fn current() -> Option<&'static Recorder> {
    // SAFETY: what is stored here is never freed.
    let (owner, recorder) = unsafe { CURRENT.load(Acquire).as_ref() }?;
    (*owner == std::process::id()).then_some(recorder)
}

/// `None` while another thread is starting it, which is never waited for.
pub fn current_or_start(outline: impl FnOnce() -> Record) -> Option<&'static Recorder> {
    current().or_else(|| {
        // A fork is no rank, and is often killed once it has served. So it gets no file.
        let pid = std::process::id();
        let recorder = (STARTER.swap(pid, Acquire) != pid)
            .then(|| Recorder::start(settings::get().dir().filter(|_| !process::is_fork()), outline()))??;
        CURRENT.store(Box::into_raw(Box::new((pid, recorder))), Release);
        current()
    })
}

/// Moves the process on, where the one who finds it killed can see that.
pub fn advance_to(phase: Phase) {
    process::advance_to(phase);
    current().inspect(|recorder| recorder.ring().set_phase(process::phase()));
}

/// For a process that has ended well, or has written its record itself.
pub fn retire() {
    current().inspect(|recorder| recorder.remove_file());
}

static UNRECORDED: AtomicU64 = AtomicU64::new(0);

/// Counts a call that is not worth a place. It makes no system call.
pub fn count_unrecorded() {
    UNRECORDED.fetch_add(1, Relaxed);
}

/// Gives a record this process's calls. Safe in the workspace.
pub fn fill(record: &mut Record) {
    if let Some(recorder) = current() {
        recorder.ring().fill(record);
        let dropped = record.calls_dropped.unwrap_or_default() + UNRECORDED.load(Relaxed);
        record.calls_dropped = (dropped > 0).then_some(dropped);
    }
}
