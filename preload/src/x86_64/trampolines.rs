//! Entry points that need to see, or must not disturb, their caller's stack.

use std::arch::naked_asm;

/// How many distinct signal dispositions a process can have watched.
pub const ENTRY_COUNT: usize = 128;
const ENTRY_SIZE: usize = 16;

/// A row of signal handlers. Each adds its number and its stack pointer to the three usual arguments.
#[unsafe(naked)]
extern "C" fn entries() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lfabtrace_entry, 0",
        ".rept {count}",
        "2:",
        "mov ecx, offset .Lfabtrace_entry",
        "mov r8, rsp",
        // Spelt out, since its length must be known here: jmp, with a 32-bit displacement.
        ".byte 0xe9",
        ".long 3f - . - 4",
        ".fill {size} - (. - 2b), 1, 0xcc",
        ".set .Lfabtrace_entry, .Lfabtrace_entry + 1",
        ".endr",
        "3:",
        // qemu-user 7 enters a handler with a misaligned stack.
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "and rsp, -16",
        "call fabtrace_handle_signal",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        count = const ENTRY_COUNT,
        size = const ENTRY_SIZE,
    )
}

/// Names the function that those entry points lead to. It is used once.
macro_rules! handle_signals_with {
    ($handler:path) => {
        std::arch::global_asm!(
            ".globl fabtrace_handle_signal",
            ".hidden fabtrace_handle_signal",
            "fabtrace_handle_signal:",
            ".cfi_startproc",
            "jmp {handler}",
            ".cfi_endproc",
            handler = sym $handler,
        );
    };
}
pub(crate) use handle_signals_with;

pub fn entry_address(number: usize) -> usize {
    entries as *const () as usize + number * ENTRY_SIZE
}

pub fn entry_number(handler: usize) -> Option<usize> {
    Some(handler.checked_sub(entry_address(0))? / ENTRY_SIZE).filter(|&number| number < ENTRY_COUNT)
}

/// Exports `$name`, which runs `$hook` with its own arguments and then its return address. `$register` is
/// where that further argument goes: rdi, rsi, rdx, rcx, r8 or r9.
///
/// It has two definitions. The loader binds references to the first version, which `dlsym` doesn't see. `dlsym` gets
/// the default version, an indirect function: `$look_up` answers, given the entry point, the name and an error's text.
macro_rules! export_with_lookup {
    ($name:ident => $hook:path, $register:literal, $look_up:path) => {
            std::arch::global_asm!(
                concat!(".globl \"", stringify!($name), "@FABTRACE_UNVERSIONED\""),
                concat!(".type \"", stringify!($name), "@FABTRACE_UNVERSIONED\", @function"),
                concat!("\"", stringify!($name), "@FABTRACE_UNVERSIONED\":"),
                "2:",
                ".cfi_startproc",
                concat!("mov ", $register, ", [rsp]"),
                "jmp {hook}",
                concat!(".globl \"", stringify!($name), "@@FABTRACE_LOOKUP\""),
                concat!(".type \"", stringify!($name), "@@FABTRACE_LOOKUP\", @gnu_indirect_function"),
                concat!("\"", stringify!($name), "@@FABTRACE_LOOKUP\":"),
                "lea rdi, [rip + 2b]",
                "lea rsi, [rip + 4f]",
                "lea rdx, [rip + 3f]",
                "jmp {look_up}",
                ".cfi_endproc",
                ".pushsection .rodata",
                "3: .ascii \"undefined symbol: \"",
                concat!("4: .asciz \"", stringify!($name), "\""),
                ".popsection",
                hook = sym $hook,
                look_up = sym $look_up,
            );
    };
}
pub(crate) use export_with_lookup;

/// Exports `$name`, which calls `$prelude` with its own integer arguments and then jumps to the address that
/// it returns. No frame of ours stays on the stack.
macro_rules! export_with_prelude {
    ($name:ident => $prelude:path) => {
        $crate::arch::with_prelude!(#[unsafe(no_mangle)] $name => $prelude);
    };
}
pub(crate) use export_with_prelude;

/// Defines `$name` in that way for the library's own code, Rust's runtime included.
macro_rules! define_with_prelude {
    ($name:ident => $prelude:path) => {
        $crate::arch::with_prelude!(entry => $prelude);
        std::arch::global_asm!(
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(stringify!($name), ": jmp {entry}"),
            entry = sym entry,
        );
    };
}
pub(crate) use define_with_prelude;

/// Defines `$name` for the library's own code. It runs `$hook` with its arguments and, in `$register`, its caller.
macro_rules! define_with_caller {
    ($name:ident => $hook:path, $register:literal) => {
        std::arch::global_asm!(
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(stringify!($name), ": mov ", $register, ", [rsp]"),
            "jmp {hook}",
            hook = sym $hook,
        );
    };
}
pub(crate) use define_with_caller;

/// Defines a function with a prelude, and doesn't export it.
macro_rules! with_prelude {
    ($(#[$attribute:meta])? $name:ident => $prelude:path) => {
        $(#[$attribute])?
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                ".irp saved, rax, rdi, rsi, rdx, rcx, r8, r9",
                "push \\saved",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "call {prelude}",
                "mov r11, rax",
                ".irp saved, r9, r8, rcx, rdx, rsi, rdi, rax",
                "pop \\saved",
                ".cfi_adjust_cfa_offset -8",
                ".endr",
                "jmp r11",
                ".cfi_endproc",
                prelude = sym $prelude,
            )
        }
    };
}
pub(crate) use with_prelude;
