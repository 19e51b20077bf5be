//! `sigaction`, `signal` and `sigaltstack`: the program sees what it set, and never our handler or stack.

use std::ffi::c_int;

use libc::{sighandler_t, stack_t};

use crate::errno;
use crate::next::Next;
use crate::signals::{altstack, disposition, is_watched};

static SIGACTION: Next = Next::new(c"sigaction");
static SIGALTSTACK: Next = Next::new(c"sigaltstack");

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
    // SAFETY: that is its type, and the caller's arguments are passed on.
    let call = || unsafe { SIGACTION.function::<Sigaction>()(signal, new, old) };
    let result =
        if is_watched(signal) && !new.is_null() { disposition::with_unwrapped(signal, call) } else { call() };
    if result == 0 && !old.is_null() {
        // SAFETY: the call has just filled it in.
        disposition::unwrap_in_place(unsafe { &mut *old });
    }
    result
}

macro_rules! signal_hooks {
    ($($name:ident: $next:ident = $symbol:literal;)*) => {
        $(
            static $next: Next = Next::new($symbol);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(signal: c_int, handler: sighandler_t) -> sighandler_t {
                // SAFETY: that is its type, and the caller's arguments are passed on.
                let call = || unsafe { $next.function::<unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t>()(signal, handler) };
                disposition::unwrap_handler(if is_watched(signal) { disposition::with_unwrapped(signal, call) } else { call() })
            }
        )*

        pub const ALL: [&Next; 7] = [&SIGACTION, &SIGALTSTACK, $(&$next),*];
    };
}

// Under a strict C standard, the header turns `signal` into `__sysv_signal`.
signal_hooks! {
    signal: SIGNAL = c"signal";
    bsd_signal: BSD_SIGNAL = c"bsd_signal";
    sysv_signal: SYSV_SIGNAL = c"sysv_signal";
    __sysv_signal: STRICT_SIGNAL = c"__sysv_signal";
    sigset: SIGSET = c"sigset";
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: that is its type, and the caller's arguments are passed on.
    let result = unsafe {
        SIGALTSTACK.function::<unsafe extern "C" fn(*const stack_t, *mut stack_t) -> c_int>()(new, old)
    };
    if result == 0 {
        let _errno = errno::Saved::new();
        // SAFETY: the call has succeeded, so `old` is null or has just been filled in.
        if let Some(old) = unsafe { old.as_mut() } {
            *old = altstack::as_the_program_sees(*old);
        }
        if !new.is_null() {
            altstack::restore_if_disabled();
        }
    }
    result
}
