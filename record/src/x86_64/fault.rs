//! From a signal and a thread's state to a [`Fault`].

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::decode::{decode, describe, isa_needs, reads_like_code};
use super::{FpState, Registers, fp, isa_gap};
use crate::image::{Image, abort_message};
use crate::unwind::{has_unwind_info, image_at};
use crate::{Access, Address, Cpu, Fault, FaultKind, FoundBy, FpUnit, Frame, Mapping, Memory, Signal};

const SI_KERNEL: i32 = 0x80;
const FPE_INTDIV: i32 = 1;
/// Enough to judge whether what follows the instruction is code.
const CODE_BYTES: usize = 128;

/// Everything known about a thread at the moment of a signal.
pub struct Scene<'a, M> {
    pub signal: Signal,
    /// The `si_code`. Above 0, the instruction itself faulted.
    pub code: i32,
    /// The `si_addr` of a fault.
    pub address: Option<Address>,
    /// The `si_pid` of a signal that another process sent.
    pub sender: Option<u32>,
    /// The CPU's error code for a page fault.
    pub page_fault_error: Option<u64>,
    pub registers: &'a Registers,
    pub fp_state: Option<&'a FpState>,
    pub cpu: Option<&'a Cpu>,
    pub memory: &'a M,
    pub images: &'a [Image],
    /// The main thread's stack must have the path `[stack]`.
    pub mappings: &'a [Mapping],
}

impl<M: Memory> Scene<'_, M> {
    pub fn fault(&self) -> Fault {
        let mut fault = Fault::of(self.signal);
        fault.code = self.signal.code_name(self.code).map(str::to_owned);
        if self.code <= 0 {
            fault.sender = self.sender;
            fault.kind = Some(if self.sender.is_some() { FaultKind::Sent } else { FaultKind::Raised });
            if self.signal == Signal::ABRT && self.sender.is_none() {
                fault.message = abort_message(self.memory, self.images);
            }
            return fault;
        }
        let pc = self.registers.pc;
        let bytes = self.memory.readable_prefix(pc, CODE_BYTES);
        let instruction = decode(&bytes, pc);
        fault.instruction = (!bytes.is_empty()).then(|| describe(&bytes, pc));
        match self.signal {
            Signal::ILL if !bytes.is_empty() => self.explain_illegal(&mut fault, &bytes, instruction),
            Signal::FPE => self.explain_arithmetic(&mut fault, instruction),
            Signal::SEGV | Signal::BUS => self.explain_access(&mut fault),
            _ => {}
        }
        fault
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
                fp::explain(fault, self.memory, self.registers, state, instruction.as_ref());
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

    fn explain_access(&self, fault: &mut Fault) {
        const WRITE: u64 = 1 << 1;
        fault.kind = Some(FaultKind::BadAccess);
        // A general protection fault, as for a pointer that is not canonical, comes without an address.
        let Some(address) = self.address.filter(|_| self.code != SI_KERNEL) else { return };
        fault.address = Some(address);
        fault.mapping = self.mapping_at(address).cloned();
        if address == self.registers.pc {
            fault.access = Some(Access::Execute);
            fault.instruction = None;
            fault.kind =
                Some(if self.signal == Signal::SEGV { FaultKind::NotCode } else { FaultKind::BadAccess });
            return;
        }
        fault.access =
            self.page_fault_error.map(|error| if error & WRITE == 0 { Access::Read } else { Access::Write });
        if self.signal == Signal::SEGV && self.ran_off_the_stack(address) {
            fault.kind = Some(FaultKind::StackOverflow);
        }
    }

    fn ran_off_the_stack(&self, address: Address) -> bool {
        /// How far below the stack pointer a probe may reach, and how deep a guard may be.
        const NEAR: u64 = 64 << 10;
        /// A stack pointer further than this from its stack is corrupt, not the work of a large array.
        const LARGEST_FRAME: u64 = 1 << 40;
        let sp = self.registers.stack_pointer();
        let writable =
            |address| self.mapping_at(address).is_some_and(|mapping| mapping.allows(Access::Write));
        let lies_below = |address: Address, stack: &Mapping, reach| {
            stack.start.0.checked_sub(address.0).is_some_and(|distance| (1..=reach).contains(&distance))
        };
        if writable(address) || address.plus(NEAR) < sp {
            return false;
        }
        let mut stacks = self.mappings.iter().filter(|mapping| mapping.allows(Access::Write));
        // Any stack, a coroutine's too, that filled up frame by frame.
        let crept = address <= sp.plus(4096) && stacks.clone().any(|stack| lies_below(address, stack, NEAR));
        // The thread's own stack, left in one leap. glibc keeps a thread's control block on top of it.
        let is_own = |stack: &Mapping| {
            stack.path.as_deref() == Some("[stack]") || stack.contains(self.registers.thread_pointer)
        };
        let reach = if writable(sp) { NEAR } else { LARGEST_FRAME };
        crept
            || stacks.any(|stack| {
                is_own(stack) && lies_below(sp, stack, LARGEST_FRAME) && lies_below(address, stack, reach)
            })
    }

    fn mapping_at(&self, address: Address) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.contains(address))
    }
}
