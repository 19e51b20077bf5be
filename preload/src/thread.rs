//! What the library keeps for each thread.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::arch::{self, Step};
use crate::incident::Incident;

const CALL_DEPTH_LIMIT: usize = 8;

/// All zeros is its initial state, and it is never dropped.
pub struct Thread {
    depth: Cell<usize>,
    calls: [Cell<Option<&'static str>>; CALL_DEPTH_LIMIT],
    pub entrance: Cell<Entrance>,
    pub earlier_entrance: Cell<Entrance>,
    /// A copy of the last message that `dlerror` gave the program.
    pub loader_message: Cell<[u8; 512]>,
    /// What `dlerror` must say, since `dlsym` has been denied one of our hooks.
    pub missing_symbol: Cell<Option<&'static CStr>>,
    /// A function of the unwinder that is passing through our frames.
    pub unwinder: Cell<Option<NonNull<c_void>>>,
    pub is_tracing: Cell<bool>,
    /// A digest of the loader's last complaint that was recorded.
    pub loader_error: Cell<u64>,
    pub in_workspace: Cell<bool>,
    /// The bottom of the alternate stack that we gave the thread.
    pub altstack: Cell<*mut c_void>,
    pub faults: Faults,
    pub stepping: Stepping,
}

arch::reserve_thread_storage!(Thread);

/// What a link's entry point leaves for its hook.
#[derive(Clone, Copy)]
pub struct Entrance {
    pub link: *const c_void,
    /// The return address.
    pub caller: *const c_void,
}

/// The faults that the program's handlers have been given.
pub struct Faults {
    /// The outermost that is being handled.
    pub handling: Cell<Incident>,
    /// The last whose handler returned.
    pub returned: Cell<Incident>,
    /// The timer of its deadline.
    pub timer: Cell<c_int>,
    pub warned: Cell<bool>,
    /// The signal that the thread is about to die of, or zero.
    pub fatal: Cell<c_int>,
}

/// Rescue's step over a floating-point trap.
pub struct Stepping {
    pub is_under_way: Cell<bool>,
    pub step: Cell<Step>,
    /// Why the last x87 trap could not be stepped over.
    pub obstacle: Cell<Option<&'static str>>,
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
