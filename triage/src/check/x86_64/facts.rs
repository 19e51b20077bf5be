//! Small facts that can be read off a function's instructions.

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
        Some((prologue.filter_map(|instruction| room_made_by(&instruction)).max()?, start))
    });
    let (bytes, start) = frames.max()?;
    let function = code.layout.symbols.get(&start).map(|symbol| symbol.name.to_owned());
    Some(Frame {
        bytes,
        is_main: code.main() == Some(start) || function.as_deref() == Some("MAIN__"),
        function,
    })
}

fn room_made_by(instruction: &Instruction) -> Option<u64> {
    match instruction.mnemonic() {
        Mnemonic::Sub
            if instruction.op0_register() == Register::RSP
                && instruction.op1_kind() == OpKind::Immediate32to64 =>
        {
            u64::try_from(instruction.immediate32to64()).ok()
        }
        // With stack clash protection, a loop walks down to this address.
        Mnemonic::Lea if instruction.memory_base() == Register::RSP => {
            u64::try_from(-instruction.memory_displacement64().cast_signed()).ok()
        }
        _ => None,
    }
}
