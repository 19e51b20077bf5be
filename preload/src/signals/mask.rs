//! The calling thread's signal mask, as the kernel's 64 bits.

use std::ffi::c_int;
use std::ptr::null;

const SET_SIZE: usize = size_of::<u64>();

pub fn set_of(signals: &[c_int]) -> u64 {
    signals.iter().fold(0, |set, signal| set | 1 << (signal - 1))
}

/// Returns the mask as it was.
fn change(how: c_int, set: u64) -> u64 {
    let mut old = 0_u64;
    // SAFETY: both sets are as large as the kernel is told.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const set, &raw mut old, SET_SIZE) };
    old
}

pub fn unblock(signal: c_int) {
    change(libc::SIG_UNBLOCK, set_of(&[signal]));
}

/// Whether the word at `address` can be written. It makes the main stack grow, as a store would.
///
/// # Safety
/// The word is overwritten, so it must not be in use.
pub unsafe fn can_write(address: u64) -> bool {
    // SAFETY: with no new set the call only stores the old one, and fails if it can't.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, null::<u64>(), address, SET_SIZE) == 0 }
}

/// Puts the mask back when dropped.
pub struct Changed {
    old: u64,
    pending: u64,
}

impl Changed {
    /// Keeps the program's handlers out, and lets through what an instruction of ours can raise.
    pub fn to_faults_only() -> Self {
        let old =
            change(libc::SIG_SETMASK, !set_of(&[libc::SIGILL, libc::SIGFPE, libc::SIGSEGV, libc::SIGBUS]));
        let mut pending = 0_u64;
        // SAFETY: the set is as large as the kernel is told.
        unsafe { libc::syscall(libc::SYS_rt_sigpending, &raw mut pending, SET_SIZE) };
        Self { old, pending }
    }
}

impl Drop for Changed {
    fn drop(&mut self) {
        // A write to a closed pipe, or past the file size limit, must not change how the process dies.
        let ours = set_of(&[libc::SIGPIPE, libc::SIGXFSZ]) & !self.pending;
        let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set is as large as the kernel is told, and no details are asked for.
        while unsafe {
            libc::syscall(libc::SYS_rt_sigtimedwait, &raw const ours, 0_u64, &raw const now, SET_SIZE)
        } > 0
        {}
        change(libc::SIG_SETMASK, self.old);
    }
}
