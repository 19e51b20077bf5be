//! Gives every thread an alternate signal stack, without which an exhausted stack runs no handler.

use std::ffi::{c_int, c_void};
use std::ptr::{self, null, null_mut};
use std::sync::OnceLock;

use libc::stack_t;

use crate::{errno, thread};

/// Handlers that ask for an alternate stack get ours if the program has set none, so it is generous. Only
/// the pages in use cost memory.
const SIZE: usize = 1 << 20;
const GUARD: usize = 4096;
const DISABLED: stack_t = stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

/// A mapping of a guard page and a stack.
pub struct AltStack(*mut c_void);

impl AltStack {
    /// Makes system calls itself, because UCX and Open MPI hook `mmap` and `munmap`.
    pub fn map() -> Option<Self> {
        let _errno = errno::Saved::new();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping disturbs nothing, and only its own first page is protected.
        unsafe {
            let start =
                usize::try_from(libc::syscall(libc::SYS_mmap, 0_u64, GUARD + SIZE, access, flags, -1, 0_u64))
                    .ok()?;
            libc::syscall(libc::SYS_mprotect, start, GUARD, libc::PROT_NONE);
            Some(Self(start as *mut c_void))
        }
    }

    /// The stack's lowest address. Until the stack is installed, its memory is free for other use.
    pub fn bottom(&self) -> *mut c_void {
        self.0.wrapping_byte_add(GUARD)
    }

    /// # Safety
    /// `bottom` must be that of a stack that was forgotten, and is taken back only once.
    pub unsafe fn from_bottom(bottom: *mut c_void) -> Self {
        Self(bottom.wrapping_byte_sub(GUARD))
    }

    /// Installs the stack, to be unmapped when the calling thread ends.
    pub fn give_to_new_thread(self) {
        static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the key's values are what `release` expects.
            (unsafe { libc::pthread_key_create(&raw mut key, Some(release)) } == 0).then_some(key)
        });
        // SAFETY: the key is ours, and `install` forgets the stack.
        if key.is_some_and(|key| unsafe { libc::pthread_setspecific(key, self.bottom()) } == 0) {
            self.install();
        }
    }

    fn install(self) {
        thread::current().altstack.set(self.bottom());
        std::mem::forget(self);
        restore_if_disabled();
    }
}

impl Drop for AltStack {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and is not installed.
        unsafe { libc::syscall(libc::SYS_munmap, self.0, GUARD + SIZE) };
    }
}

unsafe extern "C" fn release(bottom: *mut c_void) {
    // Disabling fails if the thread is ending from a handler that still runs on the stack.
    if !is_ours(&current()) || set(&DISABLED, null_mut()) == 0 {
        thread::current().altstack.set(null_mut());
        // SAFETY: `give_to_new_thread` forgot it, and a key's destructor runs once.
        drop(unsafe { AltStack::from_bottom(bottom) });
    }
}

pub fn give_to_main_thread() {
    if let Some(stack) = AltStack::map() {
        stack.install();
    }
}

fn set(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the kernel checks both pointers, and callers pass null or their own values.
    unsafe { libc::syscall(libc::SYS_sigaltstack, new, old) as c_int }
}

fn current() -> stack_t {
    let mut stack = DISABLED;
    set(null(), &raw mut stack);
    stack
}

pub fn is_ours(stack: &stack_t) -> bool {
    !stack.ss_sp.is_null() && stack.ss_sp == thread::current().altstack.get()
}

/// What the program would see in place of `stack` without us.
pub fn as_the_program_sees(stack: stack_t) -> stack_t {
    if is_ours(&stack) { DISABLED } else { stack }
}

pub fn restore_if_disabled() {
    let bottom = thread::current().altstack.get();
    if !bottom.is_null() && current().ss_flags & libc::SS_DISABLE != 0 {
        set(&stack_t { ss_sp: bottom, ss_flags: 0, ss_size: SIZE }, null_mut());
    }
}

/// Turns the thread's alternate stack off until dropped. The thread must not be running on it.
pub struct Suspended(stack_t);

impl Suspended {
    pub fn new() -> Self {
        let mut old = DISABLED;
        set(&DISABLED, &raw mut old);
        Self(old)
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        set(ptr::from_ref(&self.0), null_mut());
    }
}
