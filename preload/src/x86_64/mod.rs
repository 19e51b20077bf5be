//! What is particular to x86-64. A port is a folder beside this one, with the same files.

mod context;
mod cpu;
mod links;
mod probe;
mod stacks;
mod step;
mod storage;
mod trampolines;

pub use self::context::{Context, ContextView};
pub use self::cpu::this_cpu;
pub use self::links::LINK_ENTRY_SIZE;
pub(crate) use self::links::{export_through, export_versioned, link_entries, through_link};
pub use self::probe::{copy_if_readable, resume_failed_copy};
pub use self::stacks::{SignalFrame, abandon_stack, call_on_stack};
pub use self::step::{Step, mend_x87, trap_after_instruction, unblock_on_return};
pub(crate) use self::storage::reserve_thread_storage;
pub use self::storage::{thread_pointer, thread_storage};
pub use self::trampolines::{ENTRY_COUNT, entry_address, entry_number};
pub(crate) use self::trampolines::{
    define_with_caller, define_with_prelude, export_with_lookup, export_with_prelude, handle_signals_with,
    with_prelude,
};

/// How a seccomp filter knows this architecture.
pub const AUDIT_ARCH: u32 = 0xc000_003e;
