//! Entry points that tell a hook who called it, and through which [`Link`].
//!
//! Both facts travel in the thread's storage and no frame is pushed, so a hook may have any arguments.

use std::arch::naked_asm;
use std::mem::offset_of;

use crate::link::{Arrival, LINKS, Link};
use crate::thread::Thread;

const ENTRY_SIZE: usize = 16;

/// Expects the link's address in r10.
#[unsafe(naked)]
pub unsafe extern "C" fn enter_link() {
    naked_asm!(
        ".cfi_startproc",
        "mov r11, [rip + fabtrace_thread@GOTTPOFF]",
        // This may be a signal handler's call, made while another arrival has yet to be taken.
        "mov rax, fs:[r11 + {link}]",
        "mov fs:[r11 + {link} + {to_earlier}], rax",
        "mov rax, fs:[r11 + {caller}]",
        "mov fs:[r11 + {caller} + {to_earlier}], rax",
        "mov fs:[r11 + {link}], r10",
        "mov rax, [rsp]",
        "mov fs:[r11 + {caller}], rax",
        "jmp [r10 + {hook}]",
        ".cfi_endproc",
        link = const offset_of!(Thread, arrival) + offset_of!(Arrival, link),
        caller = const offset_of!(Thread, arrival) + offset_of!(Arrival, caller),
        to_earlier = const offset_of!(Thread, earlier_arrival) as isize - offset_of!(Thread, arrival) as isize,
        hook = const offset_of!(Link, hook),
    )
}

/// One entry point for each of [`LINKS`].
#[unsafe(naked)]
unsafe extern "C" fn entries() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lfabtrace_link, 0",
        ".rept {count}",
        "2:",
        "lea r10, [rip + {links} + .Lfabtrace_link * {link_size}]",
        // Spelt out, since its length must be known here: jmp, with a 32-bit displacement.
        ".byte 0xe9",
        ".long 3f - . - 4",
        ".fill {size} - (. - 2b), 1, 0xcc",
        ".set .Lfabtrace_link, .Lfabtrace_link + 1",
        ".endr",
        "3:",
        "jmp {enter}",
        ".cfi_endproc",
        count = const LINKS.len(),
        links = sym LINKS,
        link_size = const size_of::<Link>(),
        size = const ENTRY_SIZE,
        enter = sym enter_link,
    )
}

pub fn link_entry(number: usize) -> usize {
    entries as *const () as usize + number * ENTRY_SIZE
}

/// Exports `$name@$version`, which leads through the static `$link`.
///
/// It is never the default version, so `dlsym` never takes us for the real library.
macro_rules! export_versioned {
    ($name:ident, $version:literal, $link:path) => {
        std::arch::global_asm!(
            concat!(".globl \"", stringify!($name), "@", $version, "\""),
            concat!(".type \"", stringify!($name), "@", $version, "\", @function"),
            concat!("\"", stringify!($name), "@", $version, "\":"),
            ".cfi_startproc",
            "lea r10, [rip + {link}]",
            "jmp {enter}",
            ".cfi_endproc",
            link = sym $link,
            enter = sym $crate::arch::enter_link,
        );
    };
}
pub(crate) use export_versioned;

/// Exports `$name`, which leads through the static `$link`.
macro_rules! export_through {
    ($name:ident, $link:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "lea r10, [rip + {link}]",
                "jmp {enter}",
                ".cfi_endproc",
                link = sym $link,
                enter = sym $crate::arch::enter_link,
            )
        }
    };
}
pub(crate) use export_through;
