//! Finds which floating-point exception an instruction raised, and from which operands.

use iced_x86::{CpuidFeature, EncodingKind, Instruction, MemorySize, Mnemonic, OpKind, Register};

use super::arithmetic::{Number, Operation};
use super::decode::{LONGEST_INSTRUCTION, decode, describe, text_of};
use super::fp_state::Status;
use super::{FpState, Registers};
use crate::{Address, Fault, FpException, FpTrap, FpUnit, Memory};

/// Fills in `fp` and `operation`, and for x87 replaces `instruction` with the one that really faulted.
pub(crate) fn explain_trap(
    fault: &mut Fault,
    memory: &impl Memory,
    registers: &Registers,
    state: &FpState,
    at_pc: Option<&Instruction>,
) {
    let x87 = state.x87_status();
    if !x87.suspects().is_empty() && at_pc.is_none_or(waits_for_x87) {
        let (pc, operand) = state.x87_last_instruction();
        let bytes = memory.readable_prefix(pc, LONGEST_INSTRUCTION);
        fault.instruction = Some(&bytes).filter(|bytes| !bytes.is_empty()).map(|bytes| describe(bytes, pc));
        // After the other exceptions, x87 has already replaced the operands with a scaled result.
        let operands_intact = x87.suspects().iter().any(|exception| {
            matches!(exception, FpException::Invalid | FpException::Denormal | FpException::DivideByZero)
        });
        let instruction = decode(&bytes, pc).filter(|_| operands_intact);
        let lane = instruction.and_then(|instruction| x87_lane(&instruction, memory, state, operand));
        conclude(fault, Some(FpUnit::X87), &x87, lane.as_slice());
    } else {
        let unit = at_pc
            .map(|found| if found.encoding() == EncodingKind::Legacy { FpUnit::Sse } else { FpUnit::Avx });
        let lanes = at_pc.map(|instruction| vector_lanes(instruction, memory, registers, state));
        conclude(fault, unit, &state.sse_status(), &lanes.unwrap_or_default());
    }
}

/// The operands settle which of the raised flags is this instruction's. The kernel's `si_code` can't: it
/// names the first flag that is up, however old.
fn conclude(fault: &mut Fault, unit: Option<FpUnit>, status: &Status, lanes: &[Operation]) {
    let suspects = status.suspects();
    let proven =
        suspects.iter().find_map(|&suspect| Some((suspect, lanes.iter().find(|lane| lane.raises(suspect))?)));
    let exception = proven.map(|(exception, _)| exception).or(suspects.first().copied());
    fault.operation = proven.map(|(_, lane)| lane.to_string());
    fault.fp = Some(FpTrap { exception, unit, traps: status.traps() });
}

pub(super) fn waits_for_x87(instruction: &Instruction) -> bool {
    use CpuidFeature::{FPU, FPU287, FPU387, MMX};
    instruction.mnemonic() == Mnemonic::Wait
        || instruction.mnemonic() == Mnemonic::Fisttp
        || instruction.cpuid_features().iter().any(|feature| matches!(feature, FPU | FPU287 | FPU387 | MMX))
}

pub(super) fn mnemonic_of(instruction: &Instruction) -> String {
    text_of(instruction).split(' ').next().unwrap_or_default().to_owned()
}

fn operator(name: &str) -> Option<char> {
    [("add", '+'), ("sub", '-'), ("mul", '*'), ("div", '/')]
        .into_iter()
        .find_map(|(word, sign)| (name == word).then_some(sign))
}

fn x87_lane(
    instruction: &Instruction,
    memory: &impl Memory,
    state: &FpState,
    at: Address,
) -> Option<Operation> {
    let register = |number| Number::from_bytes(&state.x87_register(number));
    let operand = |index| match instruction.op_kind(index) {
        OpKind::Register => register(instruction.op_register(index).number()),
        _ => Number::from_bytes(&memory.bytes(at, instruction.memory_size().size())?),
    };
    let pair = || match instruction.op_count() {
        0 => Some((register(0)?, register(1)?)),
        1 => Some((register(0)?, operand(0)?)),
        _ => Some((operand(0)?, operand(1)?)),
    };
    let mnemonic = mnemonic_of(instruction);
    let name = mnemonic.strip_prefix('f')?.trim_end_matches('p');
    Some(match name {
        "sqrt" => Operation::SquareRoot(register(0)?),
        "ist" | "istt" => Operation::ToInteger(register(0)?, 8 * instruction.memory_size().size() as u32),
        "com" | "comi" | "ucom" | "ucomi" => pair().map(|(a, b)| Operation::Order("compare", a, b))?,
        _ => match (name.strip_suffix('r'), pair()?) {
            (Some(reversed), (a, b)) => Operation::Binary(b, operator(reversed)?, a),
            (None, (a, b)) => Operation::Binary(a, operator(name)?, b),
        },
    })
}

fn vector_lanes(
    instruction: &Instruction,
    memory: &impl Memory,
    registers: &Registers,
    state: &FpState,
) -> Vec<Operation> {
    let shape = instruction.memory_size();
    if !matches!(shape.element_type(), MemorySize::Float32 | MemorySize::Float64) {
        return Vec::new();
    }
    let width = shape.element_size();
    let operand = |index: u32, lane: usize| {
        let bytes = if instruction.op_kind(index) == OpKind::Register {
            let register =
                Some(instruction.op_register(index)).filter(|register| register.is_vector_register())?;
            state.vector(register.number()).get(lane * width..)?.get(..width)?.to_vec()
        } else {
            let start = instruction.virtual_address(index, 0, |register, _, _| registers.value(register))?;
            let lane = if instruction.is_broadcast() { 0 } else { lane };
            memory.bytes(Address(start).plus((lane * width) as u64), width)?
        };
        Number::from_bytes(&bytes)
    };
    let count = if instruction.is_broadcast() {
        instruction.op0_register().size() / width
    } else {
        shape.element_count()
    };
    let active = match instruction.op_mask() {
        Register::None => u64::MAX,
        mask => state.opmask(mask.number()),
    };
    let mnemonic = mnemonic_of(instruction);
    (0..count)
        .filter(|lane| active >> lane & 1 == 1)
        .filter_map(|lane| vector_lane(instruction, &mnemonic, |index| operand(index, lane)))
        .collect()
}

fn vector_lane(
    instruction: &Instruction,
    mnemonic: &str,
    operand: impl Fn(u32) -> Option<Number>,
) -> Option<Operation> {
    let name = mnemonic.trim_start_matches('v');
    let last =
        (0..instruction.op_count()).rfind(|&index| instruction.op_kind(index) != OpKind::Immediate8)?;
    if let Some((_, target)) = name.strip_prefix("cvt").and_then(|types| types.split_once('2')) {
        return Some(match target {
            "ss" | "ps" => Operation::ToSingle(operand(last)?),
            "sd" | "pd" => Operation::ToDouble(operand(last)?),
            "si" => Operation::ToInteger(operand(last)?, 8 * instruction.op0_register().size() as u32),
            "dq" => Operation::ToInteger(operand(last)?, 32),
            "qq" => Operation::ToInteger(operand(last)?, 64),
            _ => return None,
        });
    }
    // What is left ends in its type: ss, sd, ps or pd.
    let name = name.get(..name.len().checked_sub(2)?)?;
    let pair = || Some((operand(last.checked_sub(1)?)?, operand(last)?));
    let order = |word| pair().map(|(a, b)| Operation::Order(word, a, b));
    match name {
        "sqrt" => operand(last).map(Operation::SquareRoot),
        "min" => order("min"),
        "max" => order("max"),
        "comi" | "ucomi" => order("compare"),
        _ if name.starts_with("cmp") => order("compare"),
        _ if name.starts_with('f') => fused(name, operand),
        _ => pair().and_then(|(a, b)| Some(Operation::Binary(a, operator(name)?, b))),
    }
}

/// Takes a name such as `fnmadd231`, whose digits give the order of the operands.
fn fused(name: &str, operand: impl Fn(u32) -> Option<Number>) -> Option<Operation> {
    let (kind, order) = name.split_at_checked(name.len().checked_sub(3)?)?;
    let mut operands = order.chars().map(|digit| operand(digit.to_digit(4)?.checked_sub(1)?));
    let (a, b, c) = (operands.next()??, operands.next()??, operands.next()??);
    Some(match kind.strip_prefix("fnm") {
        Some(kind) => Operation::Fused(a.negated(), b, operator(kind)?, c),
        None => Operation::Fused(a, b, operator(kind.strip_prefix("fm")?)?, c),
    })
}
