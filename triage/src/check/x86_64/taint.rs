//! Follows what CPUID answered through one function, to the branches that test it.

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, Register,
    UsedMemory,
};

use super::answers::Answers;
use super::code::Code;
use super::flow::Flow;
use super::sweep::{address_in, is_cpuid};
use crate::check::elf::Slot;

/// One bit for each place that may hold an answer: 16 general registers, 32 vector registers, the flags,
/// and 64 stack slots, which repeat along the frame.
type Places = u128;
const FLAGS: Places = 1 << 48;
const STACK: Places = Places::MAX << 64;
const RESULT: Places = 0b101;
const ARGUMENTS: Places = 0b11_1100_0110;
const KEPT_BY_CALLS: Places = STACK | 0b1111_0000_0010_1000;

#[derive(Default)]
pub struct Taint {
    /// For each block, whether it runs whatever the CPU is.
    pub unguarded: Vec<bool>,
    /// For each block, whether it ends in a branch on an answer.
    pub is_test: Vec<bool>,
    /// Whether the function executes CPUID, itself or through a wrapper.
    pub asks: bool,
    /// Whether it branches or selects on an answer.
    pub chooses: bool,
    /// Whether its callers may learn an answer from it.
    pub shapes_result: bool,
    /// The variables in which it leaves an answer.
    pub stores: Vec<u64>,
}

impl Taint {
    pub fn trace(code: &Code, flow: &Flow, answers: &Answers) -> Self {
        let count = flow.blocks.len();
        let taint = Self { unguarded: vec![true; count], ..Self::default() };
        let mut tracer = Tracer { code, answers, taint, taken: Vec::new(), stores_indirectly: false };
        let mut factory = InstructionInfoFactory::new();
        let (mut on_entry, mut is_test) = (vec![0; count], vec![false; count]);
        // What a guarded block assigns is an answer too, so a second pass finds the tests of that.
        for _ in 0..2 {
            let mut pending: Vec<usize> = (0..count).rev().collect();
            while let Some(block) = pending.pop() {
                let mut places = on_entry[block];
                let is_guarded = !tracer.taint.unguarded[block];
                for instruction in flow.instructions(block) {
                    is_test[block] |=
                        tracer.step(instruction, factory.info(instruction), is_guarded, &mut places);
                }
                for &next in &flow.blocks[block].successors {
                    if on_entry[next] | places != on_entry[next] {
                        on_entry[next] |= places;
                        pending.push(next);
                    }
                }
            }
            if !is_test.contains(&true) {
                break;
            }
            tracer.taint.chooses = true;
            tracer.taint.unguarded = flow.reached(|block| is_test[block]);
        }
        let Tracer { mut taint, taken, stores_indirectly, .. } = tracer;
        if stores_indirectly {
            taint.stores.extend(taken);
        }
        taint.shapes_result |= taint.asks;
        taint.is_test = is_test;
        taint
    }
}

struct Tracer<'a> {
    code: &'a Code<'a>,
    answers: &'a Answers,
    taint: Taint,
    /// The variables whose address the function takes: where a store through a pointer may go.
    taken: Vec<u64>,
    stores_indirectly: bool,
}

impl Tracer<'_> {
    /// Returns whether the instruction branches on an answer.
    fn step(
        &mut self,
        instruction: &Instruction,
        info: &InstructionInfo,
        is_guarded: bool,
        places: &mut Places,
    ) -> bool {
        let named = address_in(instruction, &self.code.layout);
        let target = self.code.target_of(instruction).or(named.map(|address| self.code.resolve(address)));
        let is_told = is_cpuid(instruction) || target.is_some_and(|target| self.answers.tells(target));
        let (read, written) = accesses(instruction, info);
        let is_answer = is_told || *places & read != 0;
        self.taint.asks |= is_cpuid(instruction);
        match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => {
                self.call(target, is_told, places);
                return false;
            }
            FlowControl::Return => {
                self.taint.shapes_result |= is_guarded || *places & RESULT != 0;
                return false;
            }
            FlowControl::Next => {}
            _ => {
                self.taint.shapes_result |= is_told;
                return *places & read != 0 || is_told && instruction.is_jmp_near_indirect();
            }
        }
        // A constant that is assigned under a test records the test's outcome.
        let carries = is_answer
            || is_guarded && read & !frame_registers() == 0 && info.used_memory().iter().all(is_store);
        *places = if carries { *places | written } else { *places & !written };
        self.taint.chooses |= is_answer && instruction.rflags_read() != 0;

        let variable = match target {
            Some(Slot::Local(address)) => Some(address),
            _ => None,
        };
        let variable = variable
            .filter(|&at| self.code.layout.section_at(at).is_some_and(|section| section.is_variable()));
        match info.used_memory().iter().find(|memory| is_store(memory)) {
            Some(store) if carries && stack_slot(store) == 0 => match variable {
                Some(address) => self
                    .taint
                    .stores
                    .extend((address..address + store.memory_size().size() as u64).step_by(4)),
                None => self.stores_indirectly = true,
            },
            None if info.used_memory().is_empty() || variable != named => self.taken.extend(variable),
            _ => {}
        }
        false
    }

    fn call(&mut self, target: Option<Slot>, is_told: bool, places: &mut Places) {
        let callee = match target {
            Some(Slot::Local(address)) => self.code.region_at(address),
            _ => None,
        };
        // A wrapper around CPUID answers through the pointers that it is given.
        let fills = is_told && callee.is_none_or(|callee| callee.has_cpuid);
        let passes_on = *places & ARGUMENTS != 0 && callee.is_some_and(|callee| callee.references.is_empty());
        self.stores_indirectly |= fills;
        self.taint.asks |= fills;
        *places &= KEPT_BY_CALLS;
        *places |= if is_told || passes_on { RESULT } else { 0 } | if fills { STACK } else { 0 };
    }
}

/// The places that an instruction reads, and those that it writes.
fn accesses(instruction: &Instruction, info: &InstructionInfo) -> (Places, Places) {
    let flags = |bits: u32| if bits == 0 { 0 } else { FLAGS };
    let (mut read, mut written) = (flags(instruction.rflags_read()), flags(instruction.rflags_modified()));
    let registers = info.used_registers().iter().map(|used| (place_of(used.register()), used.access()));
    for (place, access) in
        registers.chain(info.used_memory().iter().map(|used| (stack_slot(used), used.access())))
    {
        match access {
            OpAccess::Read | OpAccess::CondRead => read |= place,
            OpAccess::Write => written |= place,
            OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite => {
                read |= place;
                written |= place;
            }
            _ => {}
        }
    }
    let is_stack_operation =
        matches!(instruction.mnemonic(), Mnemonic::Push | Mnemonic::Pop | Mnemonic::Leave);
    let ignored = place_of(Register::RSP) | if is_stack_operation { STACK } else { 0 };
    (read & !ignored, written & !ignored)
}

fn frame_registers() -> Places {
    place_of(Register::RSP) | place_of(Register::RBP)
}

fn place_of(register: Register) -> Places {
    match register.full_register() {
        full if full.is_gpr64() => 1 << full.number(),
        full if full.is_zmm() => 1 << (16 + full.number()),
        _ => 0,
    }
}

fn stack_slot(memory: &UsedMemory) -> Places {
    if place_of(memory.base()) & frame_registers() == 0 {
        0
    } else {
        1 << (64 + memory.displacement() / 4 % 64)
    }
}

fn is_store(memory: &UsedMemory) -> bool {
    !matches!(memory.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
}
