//! What the instruction at fault was doing.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::Scene;
use crate::unwind::{has_unwind_info, image_at};
use crate::x86_64::{decode, describe, explain_trap, isa_gap, isa_needs, reads_like_code};
use crate::{Address, Fault, FaultKind, FoundBy, FpUnit, Frame, Memory, Signal};

const FPE_INTDIV: i32 = 1;
/// Enough to judge whether what follows the instruction is code.
const CODE_BYTES: usize = 128;

impl<M: Memory> Scene<'_, M> {
    pub(super) fn explain_instruction(&self, fault: &mut Fault) {
        let pc = self.registers.pc;
        let bytes = self.memory.readable_prefix(pc, CODE_BYTES);
        let instruction = decode(&bytes, pc);
        fault.instruction = (!bytes.is_empty()).then(|| describe(&bytes, pc));
        match self.signal {
            Signal::ILL if !bytes.is_empty() => self.explain_illegal(fault, &bytes, instruction),
            Signal::FPE => self.explain_arithmetic(fault, instruction),
            _ => {}
        }
    }

    /// x87 may report a function's last instruction only in its caller. If that is another module's, this is
    /// the frame that belongs on top of the stack.
    pub fn returned_frame(&self, fault: &Fault) -> Option<Frame> {
        fault.fp.as_ref().filter(|fp| fp.unit == Some(FpUnit::X87))?;
        let (origin, _) = self.fp_state.filter(|state| state.x87_depth() > 0)?.x87_last_instruction();
        let image =
            image_at(self.images, origin).filter(|image| !image.module.contains(self.registers.pc))?;
        Some(Frame {
            address: Some(origin),
            module: Some(image.module.name.clone()),
            offset: Some(image.module.offset_of(origin)),
            function: image.exports(self.memory).function_at(self.memory, origin),
            found_by: Some(FoundBy::Registers),
            ..Frame::default()
        })
    }

    fn explain_illegal(&self, fault: &mut Fault, bytes: &[u8], instruction: Option<Instruction>) {
        let mnemonic = instruction.map(|found| found.mnemonic());
        let is_in_function = has_unwind_info(self.memory, self.images, self.registers.pc);
        if matches!(mnemonic, Some(Mnemonic::Ud1 | Mnemonic::Ud2)) {
            fault.kind = Some(FaultKind::DeliberateTrap);
        } else if !is_in_function && !reads_like_code(bytes) {
            fault.kind = Some(FaultKind::NotCode);
        } else {
            let mut isa = isa_gap(isa_needs(bytes), self.cpu);
            // Linux keeps the tile registers off until a process asks for them, and XCR0 doesn't show it.
            let needs_tiles = isa.needs.iter().any(|name| name.starts_with("amx_"));
            if needs_tiles && self.cpu.is_some() && isa.missing.is_empty() {
                isa.missing = isa.needs.clone();
                isa.disabled = isa.needs.clone();
            }
            fault.kind = (!isa.missing.is_empty()).then_some(FaultKind::MissingIsa);
            fault.isa = (!isa.needs.is_empty()).then_some(isa);
        }
    }

    fn explain_arithmetic(&self, fault: &mut Fault, instruction: Option<Instruction>) {
        if self.code == FPE_INTDIV {
            fault.kind = Some(FaultKind::IntegerDivide);
            fault.operation = instruction.and_then(|instruction| self.integer_division(&instruction));
        } else {
            fault.kind = Some(FaultKind::FloatingPoint);
            if let Some(state) = self.fp_state {
                explain_trap(fault, self.memory, self.registers, state, instruction.as_ref());
            }
        }
    }

    fn integer_division(&self, instruction: &Instruction) -> Option<String> {
        let register = |register| self.registers.value(register);
        let (divisor, size) = if instruction.op0_kind() == OpKind::Register {
            (register(instruction.op0_register())?, instruction.op0_register().size())
        } else {
            let size = instruction.memory_size().size();
            let address = instruction.virtual_address(0, 0, |name, _, _| register(name))?;
            let mut bytes = [0; 8];
            self.memory.read(Address(address), bytes.get_mut(..size)?)?;
            (u64::from_le_bytes(bytes), size)
        };
        let (high, low) = match size {
            1 => (Register::AH, Register::AL),
            2 => (Register::DX, Register::AX),
            4 => (Register::EDX, Register::EAX),
            8 => (Register::RDX, Register::RAX),
            _ => return None,
        };
        let bits = 8 * size;
        let dividend = u128::from(register(high)?) << bits | u128::from(register(low)?);
        let signed = |value: u128, bits: usize| (value << (128 - bits)).cast_signed() >> (128 - bits);
        match instruction.mnemonic() {
            Mnemonic::Div => Some(format!("{dividend} / {divisor}")),
            Mnemonic::Idiv => {
                Some(format!("{} / {}", signed(dividend, 2 * bits), signed(divisor.into(), bits)))
            }
            _ => None,
        }
    }
}
