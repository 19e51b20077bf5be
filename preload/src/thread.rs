//! What the library keeps for each thread.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::arch;
use crate::link::Arrival;
use crate::rescue::fp_trap::ThreadStep;
use crate::signals::ThreadSignals;

const CALL_DEPTH_LIMIT: usize = 8;

/// All zeros is its initial state, and it is never dropped.
pub struct Thread {
    depth: Cell<usize>,
    calls: [Cell<Option<&'static str>>; CALL_DEPTH_LIMIT],
    pub arrival: Cell<Arrival>,
    pub earlier_arrival: Cell<Arrival>,
    /// A copy of the last message that `dlerror` gave the program.
    pub loader_message: Cell<[u8; 512]>,
    /// What `dlerror` must say, since `dlsym` has been denied one of our hooks.
    pub missing_symbol: Cell<Option<&'static CStr>>,
    pub is_tracing: Cell<bool>,
    /// A digest of the loader's last complaint that was recorded.
    pub loader_error: Cell<u64>,
    pub in_workspace: Cell<bool>,
    pub signals: ThreadSignals,
    pub step: ThreadStep,
}

/// `Thread` is not `Sync`, so the reference can't leave the thread whose storage it points into.
pub fn current() -> &'static Thread {
    // SAFETY: the storage has `Thread`'s size and alignment, starts as zeros, and lasts as long as the thread.
    unsafe { &*arch::thread_storage().cast() }
}

pub fn id() -> i32 {
    // SAFETY: gettid takes nothing and can't fail. glibc has no wrapper before 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

impl Thread {
    /// Notes that the thread is inside a hooked call, until the result is dropped.
    pub fn enter(&'static self, call: &'static str) -> Inside {
        let depth = self.depth.get();
        if let Some(slot) = self.calls.get(depth) {
            slot.set(Some(call));
        }
        // A signal handler may look at any moment.
        compiler_fence(SeqCst);
        self.depth.set(depth + 1);
        Inside { thread: self, depth }
    }

    /// Outermost first.
    pub fn active_calls(&self) -> impl Iterator<Item = &'static str> {
        self.calls.iter().take(self.depth.get()).filter_map(Cell::get)
    }
}

pub struct Inside {
    thread: &'static Thread,
    depth: usize,
}

impl Drop for Inside {
    fn drop(&mut self) {
        self.thread.depth.set(self.depth);
    }
}
