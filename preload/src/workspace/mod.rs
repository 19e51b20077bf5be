//! A place to run ordinary Rust from a signal handler: a stack and a heap of our own, and safe reads.
//!
//! One thread uses it at a time. The program holds no lock of ours, and its `malloc` is never called.

mod arena;

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use fabtrace_record::{Address, Memory};

use crate::signals::{self, altstack, cancellation, mask};
use crate::{arch, errno, thread};

const STACK_SIZE: usize = 512 << 10;

/// Static, because a process that has run out of address space can't map one.
#[repr(align(16))]
struct Stack(#[expect(dead_code, reason = "used through the stack pointer")] [u8; STACK_SIZE]);
static mut STACK: Stack = Stack([0; STACK_SIZE]);

/// The id of the process whose thread is inside. A fork's copy of it is stale, and so counts as free.
static HOLDER: AtomicU32 = AtomicU32::new(0);

/// This process's memory. It exists only in the workspace, where a bad read is survived.
pub struct LiveMemory(());

impl Memory for LiveMemory {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Option<()> {
        // SAFETY: `enter` has unblocked both signals, and has put our handler in front of the program's.
        unsafe { arch::copy_if_readable(address, buffer) }.then_some(())
    }
}

/// Runs `work`. Gives `None` if it panicked, or if this thread is inside already.
///
/// What `work` allocates must be dropped by it, hence the `Copy`.
pub fn enter<T: Copy>(work: impl FnOnce(&LiveMemory) -> T) -> Option<T> {
    let thread = thread::current();
    if thread.in_workspace.get() {
        return None;
    }
    let _cancellation = cancellation::Postponed::new();
    let _errno = errno::Saved::new();
    let _mask = mask::Changed::to_faults_only();
    let process = std::process::id();
    while HOLDER.fetch_update(Acquire, Relaxed, |holder| (holder != process).then_some(process)).is_err() {
        std::thread::sleep(Duration::from_millis(1));
    }
    thread.in_workspace.set(true);
    signals::watch_faults();

    let (mut work, mut result, mut suspended) = (Some(work), None, None);
    let mut task: &mut dyn FnMut() = &mut || {
        // The kernel would put a bad read's signal on top of the handler that brought us here.
        suspended = Some(altstack::Suspended::new());
        result = work.take().map(|work| work(&LiveMemory(())));
    };
    // No panic reaches its end: see `abandon`.
    extern "C" fn run(task: *mut c_void) {
        // SAFETY: it is the `task` above, which outlives the call.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: holding the workspace, this thread alone uses the stack.
    unsafe { arch::call_on_stack((&raw mut task).cast(), run, top()) };
    drop(suspended);

    thread.in_workspace.set(false);
    HOLDER.store(0, Release);
    result
}

/// Ends the work of a thread that has panicked in the workspace. Unwinding would need the loader.
pub fn abandon() -> ! {
    assert!(thread::current().in_workspace.get());
    // SAFETY: the thread is inside `enter`'s call. What its work holds is leaked, and is nobody else's.
    unsafe { arch::abandon_stack(top()) }
}

fn top() -> *mut u8 {
    (&raw mut STACK).wrapping_add(1).cast()
}
