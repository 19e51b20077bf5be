//! `open`, `write` and sleeps act on a pending `pthread_cancel`, even in a signal handler.

use std::ffi::c_int;

const DISABLE: c_int = 1;

unsafe extern "C-unwind" {
    /// glibc's only changes a word of the thread's own, so a handler may call it.
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Keeps the calling thread from being cancelled until dropped.
pub struct Postponed(c_int);

impl Postponed {
    pub fn new() -> Self {
        let mut old = DISABLE;
        // SAFETY: the call fills in `old`.
        unsafe { pthread_setcancelstate(DISABLE, &raw mut old) };
        Self(old)
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        // SAFETY: it is a state that the thread had.
        unsafe { pthread_setcancelstate(self.0, &raw mut self.0) };
    }
}
