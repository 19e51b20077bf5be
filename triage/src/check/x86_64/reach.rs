//! What a file's entry points lead to without any test of the CPU on the way.

use std::collections::{BinaryHeap, HashMap, HashSet};

use iced_x86::{FlowControl, Instruction};

use super::Extensions;
use super::answers::Answers;
use super::code::{Code, Tables};
use super::flow::Flow;
use super::sweep::{Region, address_in};
use super::taint::Taint;
use crate::check::elf::Slot;

/// How surely code runs, the least sure first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It is one version of a function, offered to callers that know their CPU.
    Offered,
    /// Its address is taken, or stands in a table.
    Pointer,
    /// It is called under some condition.
    Conditional,
    /// Every call of an exported function runs it.
    Entry,
    /// It runs whenever the file is loaded, or the program started.
    Startup,
}

/// An instruction that needs an extension, in a function that is reached.
pub struct Use {
    pub instruction: Instruction,
    pub function: u64,
    pub reach: Reach,
    /// Whether every call of the function runs it.
    pub is_unavoidable: bool,
}

#[derive(Default)]
pub struct Walk<'a> {
    pub uses: Vec<Use>,
    pub imports: HashMap<&'a str, Reach>,
    /// For each function or table that was reached, the one that led to it.
    came_from: HashMap<u64, Option<u64>>,
    pending: BinaryHeap<(Reach, u64, Option<u64>)>,
}

/// Which functions and tables refer to which, whatever the conditions.
pub struct Referrers<'a> {
    code: &'a Code<'a>,
    tables: Tables,
    of_local: HashMap<u64, Vec<u64>>,
    of_import: HashMap<&'a str, Vec<u64>>,
}

impl<'a> Referrers<'a> {
    pub fn new(code: &'a Code<'a>) -> Self {
        let mut referrers =
            Self { code, tables: Tables::new(code), of_local: HashMap::new(), of_import: HashMap::new() };
        for region in &code.regions {
            for &address in &region.references {
                referrers.add(region.addresses.start, code.resolve(address));
            }
        }
        for (&address, &slot) in &code.layout.slots {
            let is_table = code.layout.section_at(address).is_some_and(|section| !section.is_offset_table());
            if let Some(table) = referrers.unit_at(address).filter(|_| is_table) {
                referrers.add(table, slot);
            }
        }
        referrers
    }

    fn add(&mut self, from: u64, to: Slot<'a>) {
        match to {
            Slot::Local(address) => {
                if let Some(unit) = self.unit_at(address).filter(|&unit| unit != from) {
                    self.of_local.entry(unit).or_default().push(from);
                }
            }
            Slot::Import(name) => self.of_import.entry(name).or_default().push(from),
            Slot::Resolved => {}
        }
    }

    /// The start of the region or table around `address`.
    fn unit_at(&self, address: u64) -> Option<u64> {
        let region = self.code.region_at(address).map(|region| region.addresses.start);
        region.or_else(|| Some(self.tables.around(&self.code.layout, address)?.start))
    }

    pub fn is_referred_to(&self, address: u64) -> bool {
        self.unit_at(address).is_some_and(|unit| self.of_local.contains_key(&unit))
    }

    /// Everything from which some path leads to one of `regions` or `imports`. No walk needs the rest.
    pub fn leading_to(
        &self,
        regions: impl Fn(&Region) -> bool,
        imports: impl Fn(&str) -> bool,
    ) -> HashSet<u64> {
        let own =
            self.code.regions.iter().filter(|region| regions(region)).map(|region| &region.addresses.start);
        let importing = self.of_import.iter().filter(|(name, _)| imports(name)).flat_map(|(_, units)| units);
        let mut pending: Vec<u64> = own.chain(importing).copied().collect();
        let mut found = HashSet::new();
        while let Some(unit) = pending.pop() {
            if found.insert(unit) {
                pending.extend(self.of_local.get(&unit).into_iter().flatten());
            }
        }
        found
    }
}

impl<'a> Walk<'a> {
    /// Visits what `roots` lead to among `within`, each function once, by its surest path.
    pub fn new(
        roots: &[(u64, Reach)],
        within: &HashSet<u64>,
        referrers: &Referrers<'a>,
        answers: &mut Answers,
    ) -> Self {
        let code = referrers.code;
        if roots.iter().any(|&(root, _)| referrers.unit_at(root).is_some_and(|unit| within.contains(&unit))) {
            answers.follow(code);
        }
        let mut walk = Self::default();
        walk.pending.extend(roots.iter().map(|&(address, reach)| (reach, address, None)));
        // Entries into the middle of one another make the same code count many times. This bounds the work.
        let mut budget = 4 * code.regions.iter().map(Region::size).sum::<u64>() as usize;
        while let Some((reach, address, from)) = walk.pending.pop() {
            let Some(unit) = referrers.unit_at(address).filter(|unit| within.contains(unit)) else {
                continue;
            };
            let table = referrers.tables.around(&code.layout, address);
            let address = if table.is_some() { unit } else { address };
            if walk.came_from.contains_key(&address) {
                continue;
            }
            walk.came_from.insert(address, from);
            if let Some(table) = table {
                code.layout
                    .slots
                    .range(table)
                    .for_each(|(_, &slot)| walk.note(address, slot, Reach::Pointer));
            } else if let Some(flow) = Flow::new(code, address) {
                let Some(left) = budget.checked_sub(flow.size()) else { break };
                budget = left;
                walk.visit(code, answers, address, &flow, reach);
            }
        }
        walk
    }

    /// The functions and tables from an entry point to `function`.
    pub fn path_to(&self, function: u64) -> Vec<u64> {
        let mut path: Vec<_> =
            std::iter::successors(Some(function), |step| *self.came_from.get(step)?).collect();
        path.reverse();
        path
    }

    fn note(&mut self, from: u64, target: Slot<'a>, reach: Reach) {
        match target {
            Slot::Local(address) => self.pending.push((reach, address, Some(from))),
            Slot::Import(name) => {
                let surest = self.imports.entry(name).or_insert(reach);
                *surest = reach.max(*surest);
            }
            Slot::Resolved => {}
        }
    }

    fn visit(&mut self, code: &Code<'a>, answers: &Answers, function: u64, flow: &Flow, reach: Reach) {
        let Some(region) = code.region_at(function) else { return };
        let taint =
            (answers.can_ask && answers.informs(code, region)).then(|| Taint::trace(code, flow, answers));
        let on_every_path = flow.unavoidable();
        let duplicated = duplicated_steps(code, region, flow);
        // What has been noted as avoidable, and what as unavoidable.
        let mut noted = [Extensions::NONE; 2];
        for (block, &is_on_every_path) in on_every_path.iter().enumerate() {
            let is_open = taint.as_ref().is_none_or(|taint| taint.unguarded[block]);
            for instruction in flow.instructions(block) {
                let step = Step::of(code, region, instruction);
                let is_unavoidable = is_on_every_path || step.is_some_and(|step| duplicated.contains(&step));
                match step {
                    _ if !is_open && !is_unavoidable => {}
                    Some(Step::Use(needs)) => {
                        let noted = &mut noted[usize::from(is_unavoidable)];
                        if !(needs - *noted).is_empty() {
                            *noted |= needs;
                            self.uses.push(Use {
                                instruction: *instruction,
                                function,
                                reach,
                                is_unavoidable,
                            });
                        }
                    }
                    Some(Step::Call(target)) if is_unavoidable => self.note(function, target, reach),
                    Some(Step::Branch(_)) if taint.as_ref().is_some_and(|taint| taint.is_test[block]) => {}
                    Some(Step::Call(target) | Step::Branch(target)) => {
                        self.note(function, target, reach.min(Reach::Conditional));
                    }
                    // A function that selects on the CPU has the address of every candidate at hand.
                    None if taint.as_ref().is_some_and(|taint| taint.chooses) => {}
                    None => {
                        if let Some(address) = address_in(instruction, &code.layout) {
                            self.note(function, code.resolve(address), Reach::Pointer);
                        }
                    }
                }
            }
        }
    }
}

/// An instruction that a walk takes note of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step<'a> {
    Use(Extensions),
    /// A call, or a jump that stands for one.
    Call(Slot<'a>),
    /// A conditional jump out of the function.
    Branch(Slot<'a>),
}

impl<'a> Step<'a> {
    fn of(code: &Code<'a>, region: &Region, instruction: &Instruction) -> Option<Self> {
        let flow = instruction.flow_control();
        match code.target_of(instruction) {
            Some(Slot::Local(to)) if flow != FlowControl::Call && is_jump_within(code, region, to) => None,
            Some(target) if flow == FlowControl::ConditionalBranch => Some(Self::Branch(target)),
            Some(target) => Some(Self::Call(target)),
            None => Some(Extensions::of(instruction)).filter(|needs| !needs.is_empty()).map(Self::Use),
        }
    }
}

/// The steps that every path takes though no one block is on every path: compilers copy a function's tail
/// into each arm of a branch.
fn duplicated_steps<'a>(code: &Code<'a>, region: &Region, flow: &Flow) -> HashSet<Step<'a>> {
    /// Each step costs a search of the function.
    const MOST_BLOCKS: usize = 128;
    let mut blocks_of: HashMap<Step, Vec<usize>> = HashMap::new();
    for block in (0..flow.blocks.len()).filter(|_| flow.blocks.len() <= MOST_BLOCKS) {
        for step in flow.instructions(block).iter().filter_map(|one| Step::of(code, region, one)) {
            blocks_of.entry(step).or_default().push(block);
        }
    }
    blocks_of.retain(|_, blocks| blocks.first() != blocks.last() && !flow.can_exit_without(blocks));
    blocks_of.into_keys().collect()
}

/// Whether a jump stays in its function, or returns from a part that the compiler moved out of line.
fn is_jump_within(code: &Code, region: &Region, target: u64) -> bool {
    let is_parent = |other: &Region| {
        other.addresses.start != target
            && other.references.iter().any(|address| region.addresses.contains(address))
    };
    region.addresses.contains(&target) || code.region_at(target).is_some_and(is_parent)
}
