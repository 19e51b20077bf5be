//! How to give an x87 instruction that has trapped its default result.
//!
//! x87 reports an exception only as its next instruction starts, and other code has run by then. After an invalid
//! operation, a division by zero or a denormal operand, and in place of a store, it has done nothing, so the
//! instruction can run again unless that other code depended on it. After an overflow or underflow in a register,
//! it has left a result whose exponent is wrapped.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, RflagsBits,
};

use super::decode::decode_at;
use super::fp::{mnemonic_of, waits_for_x87};
use super::{FpState, Registers, x87_result};
use crate::{Address, FpException, Memory};

/// More instructions than this between two of x87's are not followed.
const PATH_LIMIT: usize = 200;
const CONDITION_CODES: u32 = RflagsBits::C0 | RflagsBits::C2 | RflagsBits::C3;
const COMPARISON_FLAGS: u32 = RflagsBits::ZF | RflagsBits::PF | RflagsBits::CF;

const UNKNOWN: &str = "the x87 instruction that trapped is no longer known";
const USED: &str = "x87 traps late, and the code in between may have used the missing result";
const CHANGED: &str = "x87 traps late, and the code in between may have changed an operand";
const INEXACT: &str = "x87 has not kept enough of the operands to compute the default result exactly";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Run it again with the traps off, and with these registers. They differ from the thread's in the program
    /// counter, and perhaps in the base of the operand.
    Redo(Registers),
    /// It has run, and this is what its destination must hold.
    Replace { from_top: usize, value: [u8; 10] },
    /// It has run, and its result is the default.
    Keep,
}

/// For a thread that x87 has just interrupted. The error says why no recovery is exact.
pub fn recover(
    memory: &impl Memory,
    registers: &Registers,
    state: &FpState,
) -> Result<Recovery, &'static str> {
    use FpException::{Denormal, DivideByZero, Invalid, Overflow, Underflow};
    let (origin, operand) = state.x87_last_instruction();
    let instruction = decode_at(memory, origin).filter(waits_for_x87).ok_or(UNKNOWN)?;
    if state.has_x87_stack_fault() {
        return Err("the x87 register stack has overflowed or run empty");
    }
    let keeps_values = state.x87_depth() > instruction.fpu_stack_increment_info().increment().max(0) as u32
        || destination(&instruction).is_some();
    let between =
        Effects::between(memory, Address(instruction.next_ip()), registers.pc, keeps_values).ok_or(USED)?;
    if between.returns && state.x87_depth() == 0 {
        // Then nothing was returned, and the flag may be older than its trap.
        return Err(UNKNOWN);
    }
    let own = Effects::of([instruction]);
    if own.writes_memory && (between.reads_memory || between.writes_memory || between.returns) {
        return Err(USED);
    }
    let raised = |exception| state.x87_status().suspects().contains(&exception);
    let is_out_of_range = raised(Overflow) || raised(Underflow);
    if raised(Denormal) && instruction.mnemonic() == Mnemonic::Fld {
        // Intel documents that this load is completed, and AMD does not.
        Err(UNKNOWN)
    } else if raised(Invalid)
        || raised(DivideByZero)
        || raised(Denormal)
        || is_out_of_range && own.writes_memory
    {
        let outputs = instruction.rflags_written();
        if outputs & COMPARISON_FLAGS != 0 && (between.touches_flags || between.returns)
            || outputs & CONDITION_CODES != 0 && (between.reads_status || between.returns)
        {
            return Err(USED);
        }
        if own.reads_memory && (between.writes_memory || between.returns) {
            return Err(CHANGED);
        }
        let registers = Registers { pc: origin, ..*registers };
        let has_operand = own.reads_memory || own.writes_memory;
        let registers =
            if has_operand { reaching(operand, &instruction, registers) } else { Some(registers) };
        registers.map(Recovery::Redo).ok_or(CHANGED)
    } else if is_out_of_range {
        let from_top = destination(&instruction).ok_or(INEXACT)?;
        let default = if raised(Overflow) { x87_result::of_overflow } else { x87_result::of_underflow };
        Ok(Recovery::Replace { from_top, value: default(state, from_top).ok_or(INEXACT)? })
    } else {
        Ok(Recovery::Keep)
    }
}

/// Where the result of plain arithmetic is, once the instruction has popped what it pops.
fn destination(instruction: &Instruction) -> Option<usize> {
    let name = mnemonic_of(instruction);
    ["add", "sub", "mul", "div", "scale"].iter().find(|operation| name.contains(*operation))?;
    if instruction.op_count() == 2 && instruction.op0_kind() == OpKind::Register {
        let pops = instruction.fpu_stack_increment_info().increment().try_into().ok()?;
        instruction.op0_register().number().checked_sub(pops)
    } else {
        Some(0)
    }
}

/// The registers with which the instruction finds its operand again, as after a loop has moved its pointer on.
fn reaching(operand: Address, instruction: &Instruction, registers: Registers) -> Option<Registers> {
    let index = (0..instruction.op_count()).find(|&index| instruction.op_kind(index) == OpKind::Memory)?;
    let address =
        |registers: &Registers| instruction.virtual_address(index, 0, |name, _, _| registers.value(name));
    let (base, distance) = (instruction.memory_base(), operand.0.wrapping_sub(address(&registers)?));
    if distance == 0 {
        return Some(registers);
    }
    // If the frame has been left, the signal may have been delivered on top of the operand.
    let moved =
        registers.advanced(base, distance).filter(|_| ![Register::RSP, Register::RBP].contains(&base))?;
    (address(&moved)? == operand.0).then_some(moved)
}

/// What some instructions may have done.
#[derive(Default)]
struct Effects {
    reads_memory: bool,
    writes_memory: bool,
    touches_flags: bool,
    reads_status: bool,
    /// What the caller then did is not seen.
    returns: bool,
}

impl Effects {
    /// Of every way from `start` to the next instruction that waits for x87. `None` unless that can be the one
    /// at `end`, and all ways are known.
    fn between(memory: &impl Memory, start: Address, end: Address, keeps_values: bool) -> Option<Self> {
        let (mut seen, mut ahead, mut arrives) = (Vec::<Instruction>::new(), vec![start.0], false);
        while let Some(at) = ahead.pop() {
            arrives |= at == end.0;
            if at == end.0 || seen.iter().any(|known| known.ip() == at) {
                continue;
            }
            let next = decode_at(memory, Address(at)).filter(|_| seen.len() < PATH_LIMIT)?;
            match next.mnemonic() {
                Mnemonic::Fnstcw | Mnemonic::Fnstsw => {}
                // The instruction may have finished untrapped, before this turned the trap on.
                Mnemonic::Fldcw | Mnemonic::Fldenv | Mnemonic::Frstor => return None,
                _ if waits_for_x87(&next) => continue,
                _ => {}
            }
            match next.flow_control() {
                FlowControl::Next => ahead.push(next.next_ip()),
                FlowControl::UnconditionalBranch => ahead.push(next.near_branch_target()),
                FlowControl::ConditionalBranch => ahead.extend([next.next_ip(), next.near_branch_target()]),
                FlowControl::Return => arrives = true,
                // The ABI empties the x87 stack for a call, unless it never returns, as the stack protector's.
                FlowControl::Call if keeps_values => continue,
                _ => return None,
            }
            seen.push(next);
        }
        arrives.then(|| Self::of(seen))
    }

    fn of(instructions: impl IntoIterator<Item = Instruction>) -> Self {
        let (mut effects, mut factory) = (Self::default(), InstructionInfoFactory::new());
        for instruction in instructions {
            for used in factory.info(&instruction).used_memory() {
                effects.reads_memory |= !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite);
                effects.writes_memory |= !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            }
            effects.touches_flags |= (instruction.rflags_read() | instruction.rflags_modified())
                & !(CONDITION_CODES | RflagsBits::C1)
                != 0;
            effects.reads_status |= instruction.mnemonic() == Mnemonic::Fnstsw;
            effects.returns |= instruction.flow_control() == FlowControl::Return;
        }
        effects
    }
}
