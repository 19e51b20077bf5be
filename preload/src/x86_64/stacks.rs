//! Moving from one stack to another.

use std::arch::{asm, naked_asm};
use std::ffi::{c_int, c_void};
use std::ops::Range;

use libc::siginfo_t;

use super::Context;

/// What a function may use below its stack pointer without moving it.
const RED_ZONE: u64 = 128;
const XSAVE_ALIGNMENT: u64 = 64;

/// Calls `function(argument)` on the stack that ends at `top`.
///
/// # Safety
/// `top` must be 16-byte aligned, and end memory that is unused and large enough for `function`.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: *mut c_void,
    function: extern "C" fn(*mut c_void),
    top: *mut u8,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        // For `abandon_stack`.
        "mov rsp, rdx",
        ".irp saved, rbp, rbx, r12, r13, r14, r15",
        "push \\saved",
        ".endr",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns at once from the [`call_on_stack`] that was given `top`.
///
/// # Safety
/// The thread must be inside that call, and nothing may rely on the frames in between being dropped.
#[unsafe(naked)]
pub unsafe extern "C" fn abandon_stack(top: *mut u8) -> ! {
    naked_asm!(
        "lea rsp, [rdi - 48]",
        ".irp saved, r15, r14, r13, r12, rbx, rbp",
        "pop \\saved",
        ".endr",
        "leave",
        "ret",
    )
}

/// All that the kernel pushed on an alternate stack to deliver a signal.
pub struct SignalFrame {
    bytes: Range<u64>,
    context: Context,
}

impl SignalFrame {
    /// `None` unless the kernel has just left the interrupted stack for the alternate one. `entry_stack` is
    /// the stack pointer that the handler began with; it tells the kernel from a handler that chains to us.
    pub fn on_alternate_stack(context: Context, entry_stack: u64) -> Option<Self> {
        let stack = context.alternate_stack();
        let stack = stack.ss_sp as u64..stack.ss_sp as u64 + stack.ss_size as u64;
        let from_kernel = entry_stack + 8 == context.address().0;
        (from_kernel && stack.contains(&entry_stack) && !stack.contains(&context.stack_pointer().0))
            .then_some(Self { bytes: entry_stack..stack.end, context })
    }

    /// Where the frame would have gone on the interrupted stack.
    pub fn place_on_interrupted_stack(&self) -> Range<u64> {
        let top = self.context.stack_pointer().0.wrapping_sub(RED_ZONE);
        let shift = top.wrapping_sub(self.bytes.end) & !(XSAVE_ALIGNMENT - 1);
        self.bytes.start.wrapping_add(shift)..self.bytes.end.wrapping_add(shift)
    }

    /// Moves the frame there and enters `handler` afresh, as the kernel would have.
    ///
    /// # Safety
    /// That place must be writable, and no frame of the running handler may need dropping.
    pub unsafe fn deliver_on_interrupted_stack(
        self,
        handler: usize,
        signal: c_int,
        info: *mut siginfo_t,
    ) -> ! {
        let place = self.place_on_interrupted_stack();
        let moved = |address: u64| address.wrapping_sub(self.bytes.start).wrapping_add(place.start);
        let context = moved(self.context.address().0) as *mut libc::ucontext_t;
        // SAFETY: the two stacks are apart, and the place is below all that the interrupted code uses. The
        // frame's one pointer into itself is mended, so `sigreturn` finds a whole frame at the new place.
        unsafe {
            let length = (self.bytes.end - self.bytes.start) as usize;
            std::ptr::copy_nonoverlapping(self.bytes.start as *const u8, place.start as *mut u8, length);
            let fp_area = &raw mut (*context).uc_mcontext.fpregs;
            if self.bytes.contains(&(*fp_area as u64)) {
                *fp_area = moved(*fp_area as u64) as *mut _;
            }
            asm!(
                "mov rsp, {stack}",
                "jmp {handler}",
                stack = in(reg) place.start,
                handler = in(reg) handler,
                in("edi") signal,
                in("rsi") moved(info as u64),
                in("rdx") context,
                options(noreturn),
            )
        }
    }
}
