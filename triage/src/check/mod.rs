pub mod elf;
pub mod x86_64;
