//! Changes how an interrupted thread goes on, as to run one instruction with the floating-point traps off.

use std::ffi::c_int;

use fabtrace_record::Address;
use fabtrace_record::x86_64::Registers;
use libc::_libc_fpstate;

use super::Context;

const TRAP_FLAG: u64 = 1 << 8;
/// Both units have a flag for each of six exceptions. MXCSR has its mask seven bits higher, and x87 in the same
/// place of its control word.
const EXCEPTION_FLAGS: u16 = 0x3f;
const MASK_SHIFT: u32 = 7;
/// The two bits by which x87 shows that a trap is due.
const X87_PENDING: u16 = 0x8080;

/// What must be put back after the instruction.
#[derive(Clone, Copy)]
pub struct Step {
    mxcsr: u32,
    blocked: u64,
    detour: Option<Detour>,
}

/// The rest of it, where the instruction is an earlier one of x87's.
#[derive(Clone, Copy)]
struct Detour {
    registers: Registers,
    control: u16,
    flags: u16,
}

impl Step {
    /// Makes the interrupted instruction run untrapped, with these signals blocked, and SIGTRAP follow it.
    pub fn again(context: Context, blocked: u64) -> Self {
        trap_after_instruction(context);
        with_saved(context, |_, fp, mask| {
            let trapping_flags = !fp.mxcsr >> MASK_SHIFT & u32::from(EXCEPTION_FLAGS);
            let step = Self { mxcsr: fp.mxcsr & !trapping_flags, blocked: *mask, detour: None };
            fp.mxcsr |= u32::from(EXCEPTION_FLAGS) << MASK_SHIFT;
            *mask = blocked;
            step
        })
    }

    /// The same for the x87 instruction that `registers` lead to. The thread then goes on where it was.
    pub fn back(context: Context, blocked: u64, registers: &Registers) -> Self {
        mend_x87(context, None);
        let detour = with_saved(context, |general, fp, _| {
            let interrupted = Registers::from_signal_context(general, Address(0));
            let detour = Detour { registers: interrupted, control: fp.cwd, flags: fp.swd & EXCEPTION_FLAGS };
            registers.to_signal_context(general);
            fp.cwd |= EXCEPTION_FLAGS;
            detour
        });
        Self { detour: Some(detour), ..Self::again(context, blocked) }
    }

    /// Turns the traps back on, and lowers the flags that the instruction raised.
    pub fn finish(self, context: Context) {
        with_saved(context, |general, fp, mask| {
            general[libc::REG_EFL as usize] &= !TRAP_FLAG;
            (fp.mxcsr, *mask) = (self.mxcsr, self.blocked);
            if let Some(Detour { registers, control, flags }) = self.detour {
                registers.to_signal_context(general);
                (fp.cwd, fp.swd) = (control, fp.swd & !EXCEPTION_FLAGS | flags);
            }
        });
    }
}

/// Makes SIGTRAP follow the interrupted instruction, if that completes.
pub fn trap_after_instruction(context: Context) {
    with_saved(context, |general, _, _| general[libc::REG_EFL as usize] |= TRAP_FLAG);
}

pub fn unblock_on_return(context: Context, signal: c_int) {
    with_saved(context, |_, _, mask| *mask &= !(1 << (signal - 1)));
}

/// Withdraws x87's trap, and may give one of its registers, counted from the top, a new value.
pub fn mend_x87(context: Context, result: Option<(usize, [u8; 10])>) {
    with_saved(context, |_, fp, _| {
        fp.swd &= !(X87_PENDING | !fp.cwd & EXCEPTION_FLAGS);
        if let Some((from_top, value)) = result {
            let [a, b, c, d, exponent] =
                std::array::from_fn(|at| u16::from_le_bytes([value[2 * at], value[2 * at + 1]]));
            (fp._st[from_top].significand, fp._st[from_top].exponent) = ([a, b, c, d], exponent);
        }
    });
}

/// Lends the general registers, the floating-point state and the signal mask that the thread will go on with.
fn with_saved<T>(
    context: Context,
    change: impl FnOnce(&mut [u64; 23], &mut _libc_fpstate, &mut u64) -> T,
) -> T {
    let context = context.as_ptr();
    // SAFETY: a `Context` is live, and on x86-64 the kernel always saves the floating-point state. The three are
    // apart, and a `sigset_t` starts with the kernel's 64 bits.
    unsafe {
        let machine = &raw mut (*context).uc_mcontext;
        let mask = &mut *(&raw mut (*context).uc_sigmask).cast();
        change(&mut *(&raw mut (*machine).gregs).cast(), &mut *(*machine).fpregs, mask)
    }
}
