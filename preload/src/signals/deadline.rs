//! Timers that end a crash which does not end by itself.

use std::ffi::c_int;
use std::time::Duration;

use libc::siginfo_t;

use super::{disposition, mask};
use crate::{errno, settings, thread};

/// Marks our timers' signals.
const TOKEN: usize = 0x6661_6274_7261_6365;
/// A process that was only suspended gets this long after it wakes.
const SECOND_CHANCE: Duration = Duration::from_millis(100);
/// How long after the deadline SIGKILL comes, for a thread that no other signal reaches.
const KILL_DELAY: Duration = Duration::from_secs(2);

/// The kernel's id of a timer, plus one, so that zero is none.
#[derive(Clone, Copy, Default)]
pub struct Timer(pub c_int);

impl Timer {
    /// Interrupts this thread at the deadline, and often after it, while it handles `signal`.
    ///
    /// It borrows another of the fault signals, since those are the only ones whose handler is ours.
    pub fn warning(signal: c_int) -> Self {
        let _errno = errno::Saved::new();
        let mut others =
            [libc::SIGBUS, libc::SIGILL, libc::SIGFPE].into_iter().filter(|&other| other != signal);
        let carrier = others.find(|&other| disposition::is_wrapped(other));
        settings::get().deadline.zip(carrier).map_or_else(Self::default, |(deadline, carrier)| {
            mask::unblock(carrier);
            Self::start(carrier, deadline)
        })
    }

    fn start(signal: c_int, delay: Duration) -> Self {
        let timespec = |time: Duration| libc::timespec {
            tv_sec: time.as_secs().try_into().unwrap_or(i64::MAX),
            tv_nsec: time.subsec_nanos().into(),
        };
        let times = libc::itimerspec { it_value: timespec(delay), it_interval: timespec(SECOND_CHANCE) };
        let mut id: c_int = -1;
        // SAFETY: all zeros is a valid `sigevent`, and every pointer is to a local of the type that the
        // kernel expects. The C library's `timer_create` may allocate.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_value.sival_ptr = TOKEN as *mut _;
            event.sigev_signo = signal;
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread::id();
            if libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw const event, &raw mut id)
                == 0
            {
                libc::syscall(libc::SYS_timer_settime, id, 0, &raw const times, 0_u64);
            }
        }
        Self(id + 1)
    }

    pub fn cancel(self) {
        if self.0 != 0 {
            let _errno = errno::Saved::new();
            // SAFETY: the call takes a number.
            unsafe { libc::syscall(libc::SYS_timer_delete, self.0 - 1) };
        }
    }
}

/// Runs `work` for a process that is sure to die, and kills the process if it hangs where no handler can run,
/// as in a write to NFS. It must cover nothing more: SIGKILL would cut a core dump short.
pub fn or_kill<T>(work: impl FnOnce() -> T) -> T {
    let delay = settings::get().deadline.map(|deadline| deadline.saturating_add(KILL_DELAY));
    let timer = delay.map_or_else(Timer::default, |delay| Timer::start(libc::SIGKILL, delay));
    let result = work();
    timer.cancel();
    result
}

pub fn is_warning(info: &siginfo_t) -> bool {
    // SAFETY: a timer's signal carries a value.
    info.si_code == libc::SI_TIMER && unsafe { info.si_value() }.sival_ptr as usize == TOKEN
}
