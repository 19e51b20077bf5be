//! Finds a function's entry in `.eh_frame` and applies it.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, Evaluation, EvaluationResult, FrameDescriptionEntry,
    LittleEndian, Location, Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Value,
};

use super::{Step, image_at};
use crate::image::{Bytes, Image, Section};
use crate::x86_64::{CALLEE_SAVED, STACK_POINTER};
use crate::{Address, FoundBy, Memory};

/// Version 1, with a sorted table of 32-bit offsets from the header: what every linker writes.
const SEARCHABLE_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const ENTRY_LIMIT: u32 = 1 << 20;
const EXPRESSION_STEP_LIMIT: u32 = 1000;

/// A section of just one function's CIE and FDE, copied out so that bad memory fails a read, not a parse.
struct Entry {
    section: Vec<u8>,
    fde_offset: usize,
    bases: BaseAddresses,
}

/// Whether a compiler described `address` as part of a function.
pub fn has_unwind_info(memory: &impl Memory, images: &[Image], address: Address) -> bool {
    image_at(images, address).is_some_and(|image| {
        find(memory, image, address).is_some()
            || image.frame_tables.iter().any(|table| table.covers(image.module.offset_of(address)))
    })
}

/// `None` if nothing describes the function, and `Some(None)` if it has no caller that can be found.
pub(super) fn caller(memory: &impl Memory, image: &Image, step: &Step) -> Option<Option<Step>> {
    if let Some(entry) = find(memory, image, step.site()) {
        return Some(entry.caller(memory, step));
    }
    let site = image.module.offset_of(step.site());
    image.frame_tables.iter().find(|table| table.covers(site)).map(|table| match table.find(site)? {
        (Section::Eh(section), bases, fde) => apply(&section, &bases, &fde, site.0, memory, step),
        (Section::Debug(section), bases, fde) => apply(&section, &bases, &fde, site.0, memory, step),
    })
}

fn find(memory: &impl Memory, image: &Image, site: Address) -> Option<Entry> {
    let fde_address = search(memory, image.eh_frame_hdr?, site)?;
    let copy = |at: Address| {
        let length = memory.u32(at).filter(|length| (4..ENTRY_LIMIT).contains(length))?;
        memory.bytes(at, length as usize + 4)
    };
    let distance_to_cie = memory.u32(fde_address.plus(4))?;
    let mut section = copy(fde_address.plus_signed(4 - i64::from(distance_to_cie)))?;
    let fde_offset = section.len();
    section.extend(copy(fde_address)?);
    section[fde_offset + 4..][..4].copy_from_slice(&(fde_offset as u32 + 4).to_le_bytes());
    let bases = BaseAddresses::default().set_eh_frame(fde_address.0.wrapping_sub(fde_offset as u64));
    let entry = Entry { section, fde_offset, bases };
    entry.fde()?.contains(site.0).then_some(entry)
}

/// The FDE of the last function that starts at or before `site`.
fn search(memory: &impl Memory, header: Address, site: Address) -> Option<Address> {
    if memory.array(header)? != SEARCHABLE_HEADER {
        return None;
    }
    let cell = |row: u64, column: u64| {
        let offset = memory.u32(header.plus(12 + 8 * row + 4 * column))?;
        Some(header.plus_signed(offset.cast_signed().into()))
    };
    let (mut low, mut high) = (0, u64::from(memory.u32(header.plus(8))?));
    while low < high {
        let middle = low.midpoint(high);
        if cell(middle, 0)? <= site { low = middle + 1 } else { high = middle }
    }
    cell(low.checked_sub(1)?, 1)
}

impl Entry {
    fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        let mut eh_frame = EhFrame::new(&self.section, LittleEndian);
        eh_frame.set_address_size(8);
        eh_frame
    }

    fn fde(&self) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        self.eh_frame()
            .fde_from_offset(&self.bases, EhFrameOffset(self.fde_offset), EhFrame::cie_from_offset)
            .ok()
    }

    fn caller(&self, memory: &impl Memory, step: &Step) -> Option<Step> {
        apply(&self.eh_frame(), &self.bases, &self.fde()?, step.site().0, memory, step)
    }
}

/// Finds the caller of `step` by the rules for `site`, which is numbered as the addresses in `section` are.
fn apply<'a>(
    section: &impl UnwindSection<Bytes<'a>>,
    bases: &BaseAddresses,
    fde: &FrameDescriptionEntry<Bytes<'a>>,
    site: u64,
    memory: &impl Memory,
    step: &Step,
) -> Option<Step> {
    let mut context = Box::new(UnwindContext::new());
    let row = fde.unwind_info_for_address(section, bases, &mut context, site).ok()?;
    let evaluate = |expression: &UnwindExpression<usize>, cfa| {
        evaluate(expression.get(section).ok()?.evaluation(fde.cie().encoding()), memory, step, cfa)
    };
    let cfa = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            value(step, *register)?.wrapping_add_signed(*offset)
        }
        CfaRule::Expression(expression) => evaluate(expression, None)?,
    };
    let recover = |register: Register| match row.register(register) {
        RegisterRule::Undefined if CALLEE_SAVED.contains(&register.0.into()) => value(step, register),
        RegisterRule::SameValue => value(step, register),
        RegisterRule::Offset(offset) => memory.u64(Address(cfa).plus_signed(offset)),
        RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(offset)),
        RegisterRule::Register(other) => value(step, other),
        RegisterRule::Expression(expression) => memory.u64(Address(evaluate(&expression, Some(cfa))?)),
        RegisterRule::ValExpression(expression) => evaluate(&expression, Some(cfa)),
        _ => None,
    };
    let mut registers = std::array::from_fn(|number| recover(Register(number as u16)));
    registers[STACK_POINTER].get_or_insert(cfa);
    Some(Step {
        pc: Address(recover(fde.cie().return_address_register())?),
        found_by: if fde.is_signal_trampoline() { FoundBy::SignalFrame } else { FoundBy::Cfi },
        registers,
    })
}

fn evaluate(
    mut evaluation: Evaluation<Bytes>,
    memory: &impl Memory,
    step: &Step,
    cfa: Option<u64>,
) -> Option<u64> {
    evaluation.set_max_iterations(EXPRESSION_STEP_LIMIT);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(value(step, register)?))
            }
            EvaluationResult::RequiresMemory { address, size, .. } => {
                let mut bytes = [0; 8];
                memory.read(Address(address), bytes.get_mut(..size.into())?)?;
                evaluation.resume_with_memory(Value::Generic(u64::from_le_bytes(bytes)))
            }
            _ => return None,
        };
    }
    match evaluation.result().first()?.location {
        Location::Address { address } => Some(address),
        _ => None,
    }
}

/// DWARF numbers the instruction pointer right after the general registers.
fn value(step: &Step, register: Register) -> Option<u64> {
    match usize::from(register.0) {
        number if number == step.registers.len() => Some(step.pc.0),
        number => *step.registers.get(number)?,
    }
}
