//! Wraps each of the program's dispositions in a handler of ours.
//!
//! Every distinct disposition gets its own entry point, and keeps it. So the kernel alone holds the state:
//! there is no lock, `fork` and `vfork` need no care, and a library that saves our handler behind our back
//! and later restores or calls it gets exactly the disposition that it displaced.

use std::ffi::c_int;
use std::ptr::{self, null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction};

use crate::{arch, errno};

unsafe extern "C" {
    /// The C library's own name for `sigaction`, which nothing interposes.
    fn __sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
}

/// The C library sets this flag on every disposition that passes through it.
const SA_RESTORER: c_int = 0x0400_0000;

/// A disposition as the kernel keeps it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Disposition {
    pub handler: usize,
    pub flags: c_int,
    mask: u64,
}

static WRAPPED: [OnceLock<Disposition>; arch::ENTRY_COUNT] = [const { OnceLock::new() }; arch::ENTRY_COUNT];
static USED: AtomicUsize = AtomicUsize::new(0);

impl Disposition {
    const DEFAULT: Self = Self { handler: SIG_DFL, flags: 0, mask: 0 };

    /// The program's disposition for which entry point `number` stands.
    pub fn behind(number: usize) -> Self {
        WRAPPED.get(number).and_then(OnceLock::get).copied().unwrap_or(Self::DEFAULT)
    }

    pub fn has(self, flag: c_int) -> bool {
        self.flags & flag != 0
    }

    fn from_c(action: &sigaction) -> Self {
        // SAFETY: a `sigset_t` starts with the kernel's 64 bits.
        let mask = unsafe { *ptr::from_ref(&action.sa_mask).cast() };
        Self { handler: action.sa_sigaction, flags: action.sa_flags, mask }
    }

    fn to_c(self) -> sigaction {
        // SAFETY: all zeros is a valid `sigaction`, and its set starts with the kernel's 64 bits.
        unsafe {
            let mut action: sigaction = std::mem::zeroed();
            *(&raw mut action.sa_mask).cast() = self.mask;
            sigaction { sa_sigaction: self.handler, sa_flags: self.flags, ..action }
        }
    }

    fn unwrapped(self) -> Self {
        match arch::entry_number(self.handler).map(Self::behind) {
            None => self,
            Some(program) if program.handler == SIG_DFL => program,
            // `siginterrupt` changes this flag in place, behind the hooks.
            Some(program) => Self { flags: program.flags & !SA_RESTART | self.flags & SA_RESTART, ..program },
        }
    }

    /// An ignored signal stays as it is, because `exec` must hand it on. So does any, once entry points run out.
    fn wrapped(self, signal: c_int) -> Self {
        let program = self.unwrapped();
        let Some(number) = (program.handler != SIG_IGN).then(|| program.entry()).flatten() else {
            return program;
        };
        let wanted = if program.handler == SIG_DFL { SA_RESTART } else { program.flags & !SA_RESETHAND };
        let stack = if signal == libc::SIGSEGV { SA_ONSTACK } else { 0 };
        Self {
            handler: arch::entry_address(number),
            flags: wanted | stack | SA_SIGINFO | SA_RESTORER,
            ..program
        }
    }

    fn entry(self) -> Option<usize> {
        WRAPPED.iter().take(USED.load(Relaxed)).position(|known| known.get() == Some(&self)).or_else(|| {
            let number = USED.fetch_add(1, Relaxed);
            WRAPPED.get(number)?.set(self).ok().map(|()| number)
        })
    }
}

fn exchange(signal: c_int, new: Option<Disposition>) -> Option<Disposition> {
    let (new, mut old) = (new.map(Disposition::to_c), Disposition::DEFAULT.to_c());
    // SAFETY: a handler installed here is one of ours, or one that the program had installed.
    let result = unsafe { __sigaction(signal, new.as_ref().map_or(null(), ptr::from_ref), &raw mut old) };
    (result == 0).then(|| Disposition::from_c(&old))
}

/// Replaces the disposition with `change` of it. If another thread set one meanwhile, the exchange hands
/// that one back, and it is taken as the truth.
fn update(signal: c_int, change: impl Fn(Disposition) -> Disposition) -> Option<()> {
    let _errno = errno::Saved::new();
    let same = |a: Disposition, b: Disposition| {
        (a.handler, a.flags | SA_RESTORER) == (b.handler, b.flags | SA_RESTORER)
    };
    let mut installed = exchange(signal, None)?;
    let mut wanted = change(installed);
    while !same(wanted, installed) {
        let displaced = exchange(signal, Some(wanted))?;
        let raced = !same(displaced, installed);
        installed = wanted;
        if raced {
            wanted = change(displaced);
        }
    }
    Some(())
}

pub fn wrap(signal: c_int) {
    update(signal, |installed| installed.wrapped(signal));
}

/// Runs `call` with the program's own disposition in the kernel, so that every way to set or read one
/// works as it does without us.
pub fn with_unwrapped<T>(signal: c_int, call: impl FnOnce() -> T) -> T {
    update(signal, Disposition::unwrapped);
    let result = call();
    wrap(signal);
    result
}

/// For a disposition that is handed to the program.
pub fn unwrap_in_place(action: &mut sigaction) {
    if arch::entry_number(action.sa_sigaction).is_some() {
        let restorer = action.sa_restorer;
        *action = Disposition::from_c(action).unwrapped().to_c();
        action.sa_restorer = restorer.filter(|_| action.sa_flags & SA_RESTORER != 0);
    }
}

pub fn unwrap_handler(handler: usize) -> usize {
    Disposition { handler, ..Disposition::DEFAULT }.unwrapped().handler
}

pub fn is_wrapped(signal: c_int) -> bool {
    exchange(signal, None).is_some_and(|installed| arch::entry_number(installed.handler).is_some())
}

/// What the kernel does for `SA_RESETHAND`, but still watched.
pub fn reset_handler(signal: c_int) {
    update(signal, |installed| Disposition { handler: SIG_DFL, ..installed.unwrapped() }.wrapped(signal));
}

/// Lets the next such signal take its default action, unseen.
pub fn surrender(signal: c_int) {
    // SAFETY: the default disposition has no handler.
    unsafe { __sigaction(signal, &Disposition::DEFAULT.to_c(), null_mut()) };
}
