//! Entry points that tell a hook who called it, and through which link.
//!
//! Both facts travel in the thread's storage and no frame is pushed, so a hook may have any arguments.

pub const LINK_ENTRY_SIZE: usize = 16;

/// Defines `enter_link`, and `link_entry` for the array `$links`. `$hook` is an offset in a link, and the others
/// are offsets in the thread's storage.
macro_rules! link_entries {
    ($links:ident, hook: $hook:expr, link: $link:expr, caller: $caller:expr, to_earlier: $to_earlier:expr $(,)?) => {
        /// Expects the link's address in r10.
        #[unsafe(naked)]
        pub unsafe extern "C" fn enter_link() {
            std::arch::naked_asm!(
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
                link = const $link,
                caller = const $caller,
                to_earlier = const $to_earlier,
                hook = const $hook,
            )
        }

        /// One entry point for each link.
        #[unsafe(naked)]
        unsafe extern "C" fn entries() {
            std::arch::naked_asm!(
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
                count = const $links.len(),
                links = sym $links,
                link_size = const size_of_val(&$links[0]),
                size = const $crate::arch::LINK_ENTRY_SIZE,
                enter = sym enter_link,
            )
        }

        fn link_entry(number: usize) -> usize {
            entries as *const () as usize + number * $crate::arch::LINK_ENTRY_SIZE
        }
    };
}
pub(crate) use link_entries;

/// The code of an export that leads through the static `$link`, as the arguments of `$asm!`.
macro_rules! through_link {
    ($asm:ident, $link:path, $enter:path $(, $directive:expr)*) => {
        std::arch::$asm!(
            $($directive,)*
            ".cfi_startproc",
            "lea r10, [rip + {link}]",
            "jmp {enter}",
            ".cfi_endproc",
            link = sym $link,
            enter = sym $enter,
        );
    };
}
pub(crate) use through_link;

/// Exports `$name@$version`, which leads through the static `$link`.
///
/// It is never the default version, so `dlsym` never takes us for the real library.
macro_rules! export_versioned {
    ($name:ident, $version:literal, $link:path, $enter:path) => {
        $crate::arch::through_link!(
            global_asm,
            $link,
            $enter,
            concat!(".globl \"", stringify!($name), "@", $version, "\""),
            concat!(".type \"", stringify!($name), "@", $version, "\", @function"),
            concat!("\"", stringify!($name), "@", $version, "\":")
        );
    };
}
pub(crate) use export_versioned;

/// Exports `$name`, which leads through the static `$link`.
macro_rules! export_through {
    ($name:ident, $link:path, $enter:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            $crate::arch::through_link!(naked_asm, $link, $enter);
        }
    };
}
pub(crate) use export_through;
