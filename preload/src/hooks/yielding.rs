//! MPICH yields the CPU after every poll, even the one that completes its request. That system call takes
//! longer than a short message does on our transport, so it is left out there.

use std::ffi::c_int;

use crate::next::Next;

pub static SCHED_YIELD: Next = Next::new(c"sched_yield");

/// At most one call for each poll that brought something is left out, so a thread that waits still yields.
#[unsafe(no_mangle)]
extern "C" fn sched_yield() -> c_int {
    if fabtrace_provider::take_news() {
        return 0;
    }
    // SAFETY: that is its type, and it takes no argument.
    unsafe { SCHED_YIELD.function::<unsafe extern "C" fn() -> c_int>()() }
}
