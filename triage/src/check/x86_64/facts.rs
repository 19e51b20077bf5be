//! Small facts that can be read off a function's instructions.

use std::collections::HashMap;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::code::Code;
use super::sweep::decoder_at;
use crate::check::elf::Elf;

/// The constants that an exported function moves before it returns, if that is all it does.
pub fn constants_of(elf: &Elf, function: &str) -> Option<Vec<u64>> {
    const LONGEST: usize = 16;
    let address = elf.links.exports.iter().find(|export| export.name == function)?.address;
    let bytes = elf.file.loaded_at(fabtrace_record::Offset(address))?;
    let mut constants = Vec::new();
    for instruction in decoder_at(bytes, address).into_iter().take(LONGEST) {
        match (instruction.flow_control(), instruction.mnemonic()) {
            (FlowControl::Return, _) => return Some(constants),
            (_, Mnemonic::Mov) => constants.extend(instruction.try_immediate(1).ok()),
            (_, Mnemonic::Xor) if instruction.op0_register() == instruction.op1_register() => {
                constants.push(0)
            }
            (FlowControl::Next, _) => {}
            _ => break,
        }
    }
    None
}

/// A function's room on the stack.
pub struct Frame {
    pub bytes: u64,
    pub function: Option<String>,
    /// Whether it is the main program's, which every run needs.
    pub is_main: bool,
}

/// The largest frame of fixed size.
pub fn largest_frame(elf: &Elf) -> Option<Frame> {
    /// Room is made in the prologue.
    const PROLOGUE: usize = 24;
    let code = Code::new(elf.layout());
    let frames = code.functions().filter_map(|function| {
        let start = function.addresses.start;
        let prologue = function.decoder(&code.layout, start).into_iter().take(PROLOGUE);
        let mut constants = Constants::default();
        let rooms = prologue.filter_map(|instruction| {
            let room = room_made_by(&instruction, &constants);
            constants.follow(&instruction);
            room
        });
        Some((rooms.max()?, start))
    });
    let (bytes, start) = frames.max()?;
    let function = code.layout.symbols.get(&start).map(|symbol| symbol.name.to_owned());
    Some(Frame {
        bytes,
        is_main: code.main() == Some(start) || function.as_deref() == Some("MAIN__"),
        function,
    })
}

/// The registers that are known to hold a constant, along straight code.
#[derive(Default)]
pub(super) struct Constants(HashMap<Register, i64>);

impl Constants {
    pub fn get(&self, register: Register) -> Option<i64> {
        self.0.get(&register).copied()
    }

    pub fn follow(&mut self, instruction: &Instruction) {
        let written = instruction.op0_register();
        match instruction.try_immediate(1) {
            _ if instruction.flow_control() != FlowControl::Next => self.0.clear(),
            Ok(value)
                if instruction.mnemonic() == Mnemonic::Mov && (written.is_gpr32() || written.is_gpr64()) =>
            {
                self.0.insert(written.full_register(), value.cast_signed());
            }
            _ => {
                self.0.remove(&written.full_register());
            }
        }
    }
}

fn room_made_by(instruction: &Instruction, constants: &Constants) -> Option<u64> {
    let (first, second) = (instruction.op0_register(), instruction.op1_register());
    match instruction.mnemonic() {
        Mnemonic::Sub if first == Register::RSP && instruction.op1_kind() == OpKind::Immediate32to64 => {
            u64::try_from(instruction.immediate32to64()).ok()
        }
        // A size past 2 GiB fits no immediate, and comes in a register.
        Mnemonic::Sub if first == Register::RSP => u64::try_from(constants.get(second)?).ok(),
        Mnemonic::Add if first == Register::RSP || second == Register::RSP => {
            u64::try_from(constants.get(first).or(constants.get(second))?.checked_neg()?).ok()
        }
        // With stack clash protection, a loop walks down to this address.
        Mnemonic::Lea if instruction.memory_base() == Register::RSP => {
            u64::try_from(-instruction.memory_displacement64().cast_signed()).ok()
        }
        _ => None,
    }
}
