//! A thread at the moment of a signal, with as much of the kernel's account of it as has survived.

use fabtrace_record::image::Image;
use fabtrace_record::x86_64::{FpState, Registers, decode, isa_needs};
use fabtrace_record::{Access, Address, Cpu, Fault, FaultKind, Frame, Mapping, Memory, Scene, Signal};
use iced_x86::{Instruction, Mnemonic, Register};
use libc::{SI_KERNEL, SI_TKILL};

use super::operands::{is_allowed, is_canonical, memory_operands};

const FPE_INTDIV: i32 = 1;
/// Any other code above 0 says only that the instruction faulted.
const SOME_FAULT: i32 = 2;
const SYSCALL: [u8; 2] = [0x0f, 0x05];
const LONGEST_INSTRUCTION: usize = 15;

/// What the core shows of the whole process.
pub struct Clues<'a, M> {
    pub memory: &'a M,
    pub mappings: &'a [Mapping],
    pub pid: Option<u32>,
}

impl<M> Clues<'_, M> {
    fn is_in_file(&self, address: Address) -> bool {
        let mapping = self.mappings.iter().find(|mapping| mapping.contains(address));
        mapping.and_then(|mapping| mapping.path.as_ref()).is_some_and(|path| path.starts_with('/'))
    }
}

pub struct Moment {
    pub signal: Signal,
    /// The `si_code`.
    pub code: Option<i32>,
    pub address: Option<Address>,
    /// The process that sent the signal, if it was another.
    pub sender: Option<u32>,
    pub page_fault_error: Option<u64>,
    pub registers: Registers,
    pub fp_state: Option<FpState>,
}

impl Moment {
    pub fn unexplained(signal: Signal, registers: Registers, fp_state: Option<FpState>) -> Self {
        Self { signal, code: None, address: None, sender: None, page_fault_error: None, registers, fp_state }
    }

    /// Whether the thread was entering or leaving the kernel, where no instruction of its own can have faulted.
    pub fn is_in_system_call(&self, memory: &impl Memory) -> bool {
        // `syscall` leaves its return address in rcx, but not under qemu. A call to be restarted is backed up.
        let (pc, rcx) = (self.registers.pc, self.registers.value(Register::RCX).map(Address));
        let is_by_rcx = rcx == Some(pc) || rcx == Some(pc.plus(2));
        let code = |at| memory.array(at).map(|bytes| bytes == SYSCALL);
        match code(pc.plus_signed(-2)) {
            Some(follows_call) => follows_call || is_by_rcx && code(pc) == Some(true),
            // A jump through rcx to nowhere looks the same, but r11 doesn't then hold the flags.
            None => {
                is_by_rcx && self.registers.value(Register::R11).is_some_and(|r11| r11 & !0x24_0cd5 == 0x202)
            }
        }
    }

    /// The signal that the thread has just sent to its own process, as `raise` does.
    pub fn raising(&self, clues: &Clues<impl Memory>) -> Option<Signal> {
        let register = |name| self.registers.value(name);
        let is_tgkill = register(Register::RAX)? == 0 && register(Register::RDI)? == u64::from(clues.pid?);
        let signal = register(Register::RDX).filter(|number| (1..32).contains(number))?;
        (is_tgkill && self.is_in_system_call(clues.memory)).then_some(Signal(signal as i32))
    }

    /// Whether the system call is the `sigprocmask` with which `raise` ends in glibc 2.24 to 2.33.
    pub(super) fn is_restoring_signals(&self) -> bool {
        let arguments = [Register::RAX, Register::RDI, Register::RDX, Register::R10];
        arguments.map(|name| self.registers.value(name)) == [0, libc::SIG_SETMASK as u64, 0, 8].map(Some)
    }

    /// The CPU sets the resume flag in the state that it saves for a fault. Emulators don't.
    pub(super) fn has_fault_flag(&self) -> bool {
        self.registers.flags & 1 << 16 != 0
    }

    /// With the frame that belongs on top of the stack, if the function at fault had returned.
    pub fn fault(
        &self,
        clues: &Clues<impl Memory>,
        images: &[Image],
        cpu: Option<&Cpu>,
    ) -> (Fault, Option<Frame>) {
        let Clues { memory, mappings, .. } = *clues;
        let address =
            self.address.filter(|_| self.code != Some(SI_KERNEL)).or_else(|| self.guess_address(clues));
        let address = address.filter(|&address| is_canonical(address));
        // With no room on the stack for the handler, Linux drops the fault and sends a bare SIGSEGV of its own.
        let code = self.code.filter(|&code| code != SI_KERNEL || address.is_none());
        let Some(likely_code) = code.or_else(|| self.guess_code(clues)) else {
            let kind = self.cannot_have_faulted(memory).then_some(FaultKind::Sent);
            return (Fault { kind, ..Fault::of(self.signal) }, None);
        };
        let scene = Scene {
            signal: self.signal,
            code: likely_code,
            address,
            sender: self.sender,
            page_fault_error: self.page_fault_error,
            registers: &self.registers,
            fp_state: self.fp_state.as_ref(),
            cpu,
            memory,
            images,
            mappings,
        };
        let mut fault = scene.fault();
        fault.code = fault.code.filter(|_| code.is_some());
        if let (None, Some(address)) = (fault.access, fault.address) {
            let operands = self.instruction(memory).map(|found| memory_operands(&found, &self.registers));
            let operand = operands.into_iter().flatten().find(|operand| operand.range.contains(&address));
            fault.access = operand.map(|operand| operand.access);
        }
        let returned_frame = scene.returned_frame(&fault);
        (fault, returned_frame)
    }

    /// A code for a signal that came without one, if the thread's state bears out that the thread caused it.
    pub fn guess_code(&self, clues: &Clues<impl Memory>) -> Option<i32> {
        if self.is_in_system_call(clues.memory) {
            // The calls that send and unblock signals succeed; one that a signal interrupts doesn't.
            return (self.registers.value(Register::RAX)? == 0).then_some(SI_TKILL);
        }
        let mnemonic = self.instruction(clues.memory).map(|instruction| instruction.mnemonic());
        let is_borne_out = match self.signal {
            Signal::FPE if matches!(mnemonic, Some(Mnemonic::Div | Mnemonic::Idiv)) => {
                return Some(FPE_INTDIV);
            }
            Signal::FPE => return self.fp_state.as_ref()?.has_trapped().then_some(SOME_FAULT),
            Signal::ILL => {
                matches!(mnemonic, None | Some(Mnemonic::Ud0 | Mnemonic::Ud1 | Mnemonic::Ud2))
                    || !isa_needs(&self.code_bytes(clues.memory)).is_empty()
            }
            Signal::SEGV | Signal::BUS => self.address.or_else(|| self.guess_address(clues)).is_some(),
            _ => return None,
        };
        (is_borne_out || self.has_fault_flag()).then_some(SOME_FAULT)
    }

    /// Given that nothing bears out a fault. qemu, which saves no floating-point state, sets no flag either.
    fn cannot_have_faulted(&self, memory: &impl Memory) -> bool {
        let would_show =
            self.fp_state.is_some() && self.instruction(memory).is_some() && !self.has_fault_flag();
        self.is_in_system_call(memory) || would_show && self.signal != Signal::TRAP
    }

    fn guess_address(&self, clues: &Clues<impl Memory>) -> Option<Address> {
        let pc = self.registers.pc;
        // Without its binary, gdb's core doesn't show that a file's pages are code.
        let may_be_code = clues.is_in_file(pc) && self.code_bytes(clues.memory).is_empty();
        if !is_allowed(clues.mappings, pc, Access::Execute) && !may_be_code {
            return Some(pc);
        }
        let operands = memory_operands(&self.instruction(clues.memory)?, &self.registers);
        // A bus error strikes pages that are mapped, but that their file can't back.
        let in_file = || operands.iter().map(|operand| operand.range.start).find(|&at| clues.is_in_file(at));
        let forbidden = operands.iter().find_map(|operand| operand.forbidden_byte(clues.mappings));
        forbidden.or_else(|| in_file().filter(|_| self.signal == Signal::BUS))
    }

    fn code_bytes(&self, memory: &impl Memory) -> Vec<u8> {
        memory.readable_prefix(self.registers.pc, LONGEST_INSTRUCTION)
    }

    fn instruction(&self, memory: &impl Memory) -> Option<Instruction> {
        decode(&self.code_bytes(memory), self.registers.pc)
    }
}
