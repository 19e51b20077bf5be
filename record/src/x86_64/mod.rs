//! What is particular to x86-64. A port is a folder beside this one, with the same files.

mod arithmetic;
mod decode;
mod extensions;
mod fp;
mod fp_state;
mod registers;
pub mod x87;
mod x87_result;

pub(crate) use self::decode::reads_like_code;
pub use self::decode::{decode, describe, extensions_of, isa_needs};
pub use self::extensions::{EXTENSIONS, Extension, cpu_from_cpuid, extension_of, isa_gap};
pub(crate) use self::fp::explain_trap;
pub use self::fp_state::FpState;
pub use self::registers::Registers;
pub(crate) use self::registers::{CALLEE_SAVED, FRAME_POINTER, STACK_POINTER};
