//! A copy that fails, instead of crashing, on memory that can't be read.

use std::arch::naked_asm;

use fabtrace_record::Address;

use super::Context;

/// The length of `rep movsb`.
const COPY_INSTRUCTION_LENGTH: u64 = 2;

/// Returns how many bytes are left uncopied. The arguments arrive in the registers that `movsb` uses.
#[unsafe(naked)]
unsafe extern "C" fn copy(to: *mut u8, from: u64, unused: usize, length: usize) -> usize {
    naked_asm!(".cfi_startproc", "rep movsb", "mov rax, rcx", "ret", ".cfi_endproc")
}

/// # Safety
/// SIGSEGV and SIGBUS must be unblocked, and reach a handler that calls [`resume_failed_copy`].
pub unsafe fn copy_if_readable(from: Address, to: &mut [u8]) -> bool {
    // SAFETY: only `to` is written, and the caller has arranged for a bad read to end the copy.
    unsafe { copy(to.as_mut_ptr(), from.0, 0, to.len()) == 0 }
}

/// If the fault was in the copy, makes it return.
pub fn resume_failed_copy(context: Context) -> bool {
    let in_copy = context.pc().0 == copy as *const () as u64;
    if in_copy {
        context.set_pc(context.pc().plus(COPY_INSTRUCTION_LENGTH));
    }
    in_copy
}
