use std::collections::BTreeMap;

use iced_x86::Register;

use crate::Address;

/// In DWARF's order.
const GENERAL: [(Register, &str); 16] = [
    (Register::RAX, "rax"),
    (Register::RDX, "rdx"),
    (Register::RCX, "rcx"),
    (Register::RBX, "rbx"),
    (Register::RSI, "rsi"),
    (Register::RDI, "rdi"),
    (Register::RBP, "rbp"),
    (Register::RSP, "rsp"),
    (Register::R8, "r8"),
    (Register::R9, "r9"),
    (Register::R10, "r10"),
    (Register::R11, "r11"),
    (Register::R12, "r12"),
    (Register::R13, "r13"),
    (Register::R14, "r14"),
    (Register::R15, "r15"),
];
/// Where each of those is among the `gregs` of a `ucontext_t`.
const SLOTS: [usize; 16] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7];
pub const FRAME_POINTER: usize = 6;
pub const STACK_POINTER: usize = 7;
pub const CALLEE_SAVED: [usize; 6] = [3, 6, 12, 13, 14, 15];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: Address,
    /// By DWARF number: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15.
    pub general: [u64; 16],
    pub flags: u64,
    /// The base of `fs`. Zero if unknown.
    pub thread_pointer: Address,
}

impl Registers {
    /// From the `gregs` of a signal's `ucontext_t`.
    pub fn from_signal_context(gregs: &[u64; 23], thread_pointer: Address) -> Self {
        Self {
            pc: Address(gregs[16]),
            general: SLOTS.map(|slot| gregs[slot]),
            flags: gregs[17],
            thread_pointer,
        }
    }

    /// Writes the program counter and the general registers back.
    pub fn to_signal_context(&self, gregs: &mut [u64; 23]) {
        gregs[16] = self.pc.0;
        SLOTS.into_iter().zip(self.general).for_each(|(slot, value)| gregs[slot] = value);
    }

    /// With `distance` added to a general register.
    pub(super) fn advanced(mut self, register: Register, distance: u64) -> Option<Self> {
        let value = &mut self.general[GENERAL.iter().position(|(known, _)| *known == register)?];
        *value = value.wrapping_add(distance);
        Some(self)
    }

    pub fn stack_pointer(&self) -> Address {
        Address(self.general[STACK_POINTER])
    }

    pub fn by_name(&self) -> BTreeMap<String, Address> {
        let general = GENERAL.iter().map(|(_, name)| *name).zip(self.general);
        let special = [("rip", self.pc.0), ("rflags", self.flags), ("fs_base", self.thread_pointer.0)];
        general.chain(special).map(|(name, value)| (name.to_owned(), Address(value))).collect()
    }

    /// The value of a general register of any width, or the base of a segment.
    pub fn value(&self, register: Register) -> Option<u64> {
        match register {
            Register::FS => return Some(self.thread_pointer.0),
            Register::CS | Register::DS | Register::ES | Register::SS => return Some(0),
            _ => {}
        }
        let full = self.general[GENERAL.iter().position(|(known, _)| *known == register.full_register())?];
        let is_high_byte = (Register::AH..=Register::BH).contains(&register);
        Some((full >> if is_high_byte { 8 } else { 0 }) & (u64::MAX >> (64 - 8 * register.size())))
    }
}
