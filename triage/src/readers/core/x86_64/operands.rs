//! The memory that an instruction touches. A core doesn't say whether a fault was a read or a write, nor, after
//! a handler has raised the signal again, where it was.

use std::ops::Range;

use fabtrace_record::x86_64::Registers;
use fabtrace_record::{Access, Address, Mapping};
use iced_x86::{Instruction, InstructionInfoFactory, OpAccess};

pub(super) struct Operand {
    pub range: Range<Address>,
    pub access: Access,
}

/// Reads come first, as in the CPU.
pub(super) fn memory_operands(instruction: &Instruction, registers: &Registers) -> Vec<Operand> {
    let mut factory = InstructionInfoFactory::new();
    let operand = |used: &iced_x86::UsedMemory| {
        let start = Address(used.virtual_address(0, |register, _, _| registers.value(register))?);
        let access = match used.access() {
            OpAccess::Read | OpAccess::CondRead => Access::Read,
            OpAccess::None | OpAccess::NoMemAccess => return None,
            _ => Access::Write,
        };
        Some(Operand { range: start..start.plus(used.memory_size().size().max(1) as u64), access })
    };
    let mut operands: Vec<_> = factory.info(instruction).used_memory().iter().filter_map(operand).collect();
    operands.sort_by_key(|operand| operand.access == Access::Write);
    operands
}

impl Operand {
    /// The first of its bytes that the mappings don't allow it.
    pub fn forbidden_byte(&self, mappings: &[Mapping]) -> Option<Address> {
        const PAGE: u64 = 4096;
        let last_page = Address(self.range.end.0.wrapping_sub(1) & !(PAGE - 1)).max(self.range.start);
        [self.range.start, last_page].into_iter().find(|&at| !is_allowed(mappings, at, self.access))
    }
}

pub(super) fn is_allowed(mappings: &[Mapping], address: Address, access: Access) -> bool {
    mappings.iter().any(|mapping| mapping.contains(address) && mapping.allows(access))
}

/// Whether the CPU takes it for an address at all.
pub(super) fn is_canonical(address: Address) -> bool {
    matches!(address.0.cast_signed() >> 47, 0 | -1)
}
