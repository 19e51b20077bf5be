//! Follows what CPUID answered through one function, to the branches that test it.

use std::collections::HashMap;

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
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
const RAX: Places = 1;
const RDX: Places = 1 << 2;
const RSP: Places = 1 << 4;
const RBP: Places = 1 << 5;
const ARGUMENTS: Places = 0b11_1100_0110;
const KEPT_BY_CALLS: Places = STACK | 0b1111_0000_0010_1000;
/// How much of a variable a function is taken to fill, given its address.
const FILLED_BYTES: u64 = 16;

#[derive(Default)]
pub struct Taint {
    /// For each block, whether it runs whatever the CPU is.
    pub unguarded: Vec<bool>,
    /// For each block, whether it ends in a branch on an answer.
    pub is_test: Vec<bool>,
    /// Whether the function branches or selects on an answer.
    pub chooses: bool,
    pub returns_answer: bool,
    /// Whether it stores an answer through a pointer that it was given.
    pub fills: bool,
    /// The variables in which it leaves an answer, word by word.
    pub stores: Vec<u64>,
}

/// What one instruction does, as far as answers go.
#[derive(Default)]
struct Effect {
    read: Places,
    written: Places,
    /// Whether it gets an answer from outside the function.
    is_told: bool,
    /// Whether all that it writes is a constant or an address.
    is_constant: bool,
    kind: Kind,
}

#[derive(Default)]
enum Kind {
    #[default]
    Other,
    Select,
    Store(Vec<u64>),
    StoreThroughPointer,
    /// With the variables that it fills, if it is a call that fills its arguments with answers.
    Call(Option<Vec<u64>>),
    Branch,
    Return,
}

impl Taint {
    pub fn trace(code: &Code, flow: &Flow, answers: &Answers) -> Self {
        let count = flow.blocks.len();
        let mut reader =
            Reader { code, answers, factory: InstructionInfoFactory::new(), pointers: HashMap::new() };
        let effects: Vec<Vec<Effect>> = (0..count)
            .map(|block| flow.instructions(block).iter().map(|one| reader.effect(one)).collect())
            .collect();
        let mut taint = Self { is_test: vec![false; count], ..Self::default() };
        let (mut on_entry, mut is_outcome) = (vec![0; count], vec![false; count]);
        // A constant that is assigned right after a test records its outcome. The second pass follows those.
        for _ in 0..2 {
            let mut pending: Vec<usize> = (0..count).rev().collect();
            while let Some(block) = pending.pop() {
                let mut places = on_entry[block];
                for effect in &effects[block] {
                    taint.is_test[block] |= taint.apply(effect, is_outcome[block], &mut places);
                }
                for &next in &flow.blocks[block].successors {
                    if on_entry[next] | places != on_entry[next] {
                        on_entry[next] |= places;
                        pending.push(next);
                    }
                }
            }
            taint.unguarded = flow.reached(|block| taint.is_test[block]);
            for test in (0..count).filter(|&block| taint.is_test[block]) {
                taint.chooses = true;
                flow.blocks[test]
                    .successors
                    .iter()
                    .for_each(|&next| is_outcome[next] = !taint.unguarded[next]);
            }
        }
        taint
    }

    /// Returns whether the instruction branches on an answer.
    fn apply(&mut self, effect: &Effect, is_outcome: bool, places: &mut Places) -> bool {
        let is_answer = effect.is_told || *places & effect.read != 0 || is_outcome && effect.is_constant;
        match &effect.kind {
            Kind::Call(filled) => {
                *places &= KEPT_BY_CALLS;
                if let Some(variables) = filled {
                    *places |= STACK;
                    self.stores.extend(variables);
                }
            }
            Kind::Branch => return is_answer,
            Kind::Return => self.returns_answer |= is_answer,
            Kind::Select => self.chooses |= *places & FLAGS != 0,
            Kind::Store(words) if is_answer => self.stores.extend(words),
            Kind::StoreThroughPointer => self.fills |= is_answer,
            Kind::Store(_) | Kind::Other => {}
        }
        *places = if is_answer { *places | effect.written } else { *places & !effect.written };
        false
    }
}

/// Reads a function's instructions in the order of their addresses.
struct Reader<'a> {
    code: &'a Code<'a>,
    answers: &'a Answers,
    factory: InstructionInfoFactory,
    /// The variable whose address each register was last given.
    pointers: HashMap<Places, u64>,
}

impl Reader<'_> {
    fn effect(&mut self, instruction: &Instruction) -> Effect {
        let flow = instruction.flow_control();
        if matches!(flow, FlowControl::Call | FlowControl::IndirectCall) {
            return self.call(self.code.target_of(instruction));
        }
        let info = self.factory.info(instruction);
        let (read, written) = accesses(instruction, info);
        let memory = info.used_memory().first().copied();
        let named = address_in(instruction, &self.code.layout);
        let through_pointer = || {
            let memory = memory?;
            Some(self.pointers.get(&place_of(memory.base()))?.wrapping_add(memory.displacement()))
        };
        let target = named.or_else(through_pointer).map(|address| self.code.resolve(address));
        let variable = match target {
            Some(Slot::Local(address)) if self.code.layout.is_variable(address) => Some(address),
            _ => None,
        };
        // Loading from the GOT takes an address, as `lea` does.
        let takes_address = named.is_some_and(|named| memory.is_none() || target != Some(Slot::Local(named)));
        let store = memory.filter(is_store);
        self.pointers.retain(|register, _| register & written == 0);
        if let (true, Some(address)) = (takes_address, variable) {
            self.pointers.insert(place_of(instruction.op0_register()), address);
            self.pointers.remove(&0);
        }

        let is_overwritten = store.is_some_and(|store| store.access() == OpAccess::Write);
        let mut effect = Effect {
            // Where an answer is stored says nothing about what is stored there.
            read: if is_overwritten { read & !place_of(instruction.memory_base()) } else { read },
            written,
            is_told: is_cpuid(instruction)
                || !is_overwritten && target.is_some_and(|target| self.answers.tells(target)),
            is_constant: takes_address || is_constant(instruction, read),
            kind: Kind::Other,
        };
        effect.kind = match (flow, store, variable) {
            (FlowControl::Return, ..) => {
                return Effect { read: RAX, kind: Kind::Return, ..Effect::default() };
            }
            (FlowControl::UnconditionalBranch, ..) => {
                let is_told =
                    self.code.target_of(instruction).is_some_and(|target| self.answers.tells(target));
                return Effect { is_told, kind: Kind::Return, ..Effect::default() };
            }
            (FlowControl::ConditionalBranch | FlowControl::IndirectBranch, ..) => Kind::Branch,
            (_, Some(store), Some(address)) => Kind::Store(words(address, store.memory_size().size() as u64)),
            (_, Some(store), None) if store.base() != Register::RSP => Kind::StoreThroughPointer,
            _ if instruction.rflags_read() != 0 => Kind::Select,
            _ => Kind::Other,
        };
        effect
    }

    fn call(&mut self, target: Option<Slot>) -> Effect {
        let is_argument = |(register, _): &(&Places, &u64)| *register & ARGUMENTS != 0;
        let given =
            self.pointers.iter().filter(is_argument).flat_map(|(_, &address)| words(address, FILLED_BYTES));
        let filled = target.is_some_and(|target| self.answers.is_filled_by(target)).then(|| given.collect());
        self.pointers.retain(|register, _| register & KEPT_BY_CALLS != 0);
        // A function that refers to nothing can only compute from its arguments, as one that tests a bit does.
        let is_pure = matches!(target, Some(Slot::Local(address))
            if self.code.region_at(address).is_some_and(|callee| callee.references.is_empty()));
        Effect {
            read: if is_pure { ARGUMENTS } else { 0 },
            written: RAX | RDX,
            is_told: target.is_some_and(|target| self.answers.tells(target)),
            is_constant: false,
            kind: Kind::Call(filled),
        }
    }
}

fn words(address: u64, size: u64) -> Vec<u64> {
    (address..address + size).step_by(4).collect()
}

fn is_constant(instruction: &Instruction, read: Places) -> bool {
    let is_immediate = !matches!(instruction.op1_kind(), OpKind::Register | OpKind::Memory);
    match instruction.mnemonic() {
        Mnemonic::Mov | Mnemonic::Or => is_immediate,
        Mnemonic::Xor => read == 0 && instruction.op1_kind() == OpKind::Register,
        _ => false,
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
        if !matches!(access, OpAccess::Write | OpAccess::NoMemAccess) {
            read |= place;
        }
        if !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess) {
            written |= place;
        }
    }
    let is_stack_operation =
        matches!(instruction.mnemonic(), Mnemonic::Push | Mnemonic::Pop | Mnemonic::Leave);
    let ignored = RSP | if is_stack_operation { STACK } else { 0 };
    (read & !ignored, written & !ignored)
}

fn place_of(register: Register) -> Places {
    match register.full_register() {
        full if full.is_gpr64() => 1 << full.number(),
        full if full.is_zmm() => 1 << (16 + full.number()),
        _ => 0,
    }
}

fn stack_slot(memory: &UsedMemory) -> Places {
    if place_of(memory.base()) & (RSP | RBP) == 0 { 0 } else { 1 << (64 + memory.displacement() / 4 % 64) }
}

fn is_store(memory: &UsedMemory) -> bool {
    !matches!(memory.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
}
