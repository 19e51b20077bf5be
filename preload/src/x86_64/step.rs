//! Runs one instruction with the floating-point traps off.

use super::Context;
use crate::signals::mask;

const TRAP_FLAG: i64 = 1 << 8;
/// MXCSR has a flag for each of six exceptions, and its mask seven bits higher.
const EXCEPTION_FLAGS: u32 = 0x3f;
const MASK_SHIFT: u32 = 7;

/// What must be put back after the instruction.
#[derive(Clone, Copy)]
pub struct Step {
    mxcsr: u32,
    blocked: u64,
}

impl Step {
    /// Makes the interrupted instruction run untrapped, and SIGTRAP follow it.
    pub fn begin(context: Context) -> Self {
        let (flags, mxcsr, blocked) = fields(context);
        // SAFETY: the fields lie in a live signal frame.
        unsafe {
            let trapping_flags = !*mxcsr >> MASK_SHIFT & EXCEPTION_FLAGS;
            let step = Self { mxcsr: *mxcsr & !trapping_flags, blocked: *blocked };
            *mxcsr |= EXCEPTION_FLAGS << MASK_SHIFT;
            *flags |= TRAP_FLAG;
            // No other handler may come between, and the thread may have SIGTRAP blocked.
            *blocked = !mask::set_of(&[libc::SIGTRAP, libc::SIGSEGV, libc::SIGBUS]);
            step
        }
    }

    /// Turns the traps back on, and lowers the flags that the instruction raised.
    pub fn finish(self, context: Context) {
        let (flags, mxcsr, blocked) = fields(context);
        // SAFETY: the fields lie in a live signal frame.
        unsafe {
            *flags &= !TRAP_FLAG;
            *mxcsr = self.mxcsr;
            *blocked = self.blocked;
        }
    }
}

fn fields(context: Context) -> (*mut i64, *mut u32, *mut u64) {
    let context = context.as_ptr();
    // SAFETY: a `Context` is live, and on x86-64 the kernel always saves the floating-point state.
    unsafe {
        let machine = &raw mut (*context).uc_mcontext;
        let flags = &raw mut (*machine).gregs[libc::REG_EFL as usize];
        (flags, &raw mut (*(*machine).fpregs).mxcsr, (&raw mut (*context).uc_sigmask).cast())
    }
}
