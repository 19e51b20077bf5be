//! Thread-local storage at a fixed offset from the thread pointer.
//!
//! Rust's own goes through `__tls_get_addr`, which calls `malloc` after a library has been loaded.

use std::arch::asm;

use fabtrace_record::Address;

/// Gives each thread the zeroed room for a `$type` that [`thread_storage`] points to. It is used once.
macro_rules! reserve_thread_storage {
    ($type:ty) => {
        std::arch::global_asm!(
            ".pushsection .tbss,\"awT\",@nobits",
            ".globl fabtrace_thread",
            ".hidden fabtrace_thread",
            ".type fabtrace_thread,@object",
            ".balign {alignment}",
            "fabtrace_thread: .zero {size}",
            ".popsection",
            alignment = const align_of::<$type>(),
            size = const size_of::<$type>(),
        );
    };
}
pub(crate) use reserve_thread_storage;

pub fn thread_storage() -> *mut u8 {
    let offset: u64;
    // SAFETY: this reads a word that the loader has filled in.
    unsafe {
        asm!("mov {}, [rip + fabtrace_thread@GOTTPOFF]", out(reg) offset, options(nostack, pure, readonly))
    };
    thread_pointer().plus(offset).0 as *mut u8
}

pub fn thread_pointer() -> Address {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer's own value in the word that it points at.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly)) };
    Address(pointer)
}
