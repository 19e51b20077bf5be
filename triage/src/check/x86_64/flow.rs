//! The paths through one function.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic};

use super::code::Code;
use super::sweep::Region;

pub struct Flow {
    /// Sorted by address.
    instructions: Vec<Instruction>,
    pub blocks: Vec<Block>,
    pub entry: usize,
    /// For each block, the first that every path from it to an exit must pass.
    joins: Vec<Option<usize>>,
}

pub struct Block {
    instructions: Range<usize>,
    pub successors: Vec<usize>,
    exits: bool,
}

/// Where control goes after an instruction.
#[derive(Default)]
struct Onward {
    falls_through: bool,
    /// Within the function.
    jumps_to: Option<u64>,
    exits: bool,
    switches: bool,
}

impl Onward {
    fn of(instruction: &Instruction, code: &Code, region: &Region) -> Self {
        let flow = instruction.flow_control();
        match flow {
            FlowControl::UnconditionalBranch
            | FlowControl::ConditionalBranch
            | FlowControl::XbeginXabortXend => {
                let jumps = instruction.near_branch_target() != 0;
                let jumps_to =
                    Some(instruction.near_branch_target()).filter(|to| region.addresses.contains(to));
                let leaves = jumps && jumps_to.is_none();
                let exits = leaves && !code.target_of(instruction).is_some_and(|to| code.never_returns(to));
                Self {
                    falls_through: flow != FlowControl::UnconditionalBranch,
                    jumps_to,
                    exits,
                    switches: false,
                }
            }
            FlowControl::Call | FlowControl::IndirectCall => {
                let ends = code.target_of(instruction).is_some_and(|target| code.never_returns(target));
                // Whatever follows such a call is not the rest of this path.
                Self { falls_through: !ends, exits: ends, ..Self::default() }
            }
            FlowControl::IndirectBranch => {
                Self { exits: true, switches: !instruction.is_ip_rel_memory_operand(), ..Self::default() }
            }
            FlowControl::Return => Self { exits: true, ..Self::default() },
            FlowControl::Next => {
                Self { falls_through: instruction.mnemonic() != Mnemonic::Hlt, ..Self::default() }
            }
            FlowControl::Interrupt | FlowControl::Exception => Self::default(),
        }
    }

    fn ends_block(&self) -> bool {
        !self.falls_through || self.jumps_to.is_some() || self.exits
    }
}

impl Flow {
    /// Follows the branches from `entry`, so that data between the instructions is never decoded.
    pub fn new(code: &Code, entry: u64) -> Option<Self> {
        let region = code.region_at(entry)?;
        let mut found = Found { code, region, instructions: BTreeMap::new(), leaders: BTreeSet::new() };
        found.follow(entry);
        let is_whole = region.is_function && entry == region.addresses.start;
        let switches = found.instructions.values().any(|(_, onward)| onward.switches);
        let cases = if is_whole && switches { found.follow_cases() } else { Vec::new() };
        let Found { instructions, leaders, .. } = found;

        let (instructions, onward): (Vec<_>, Vec<_>) = instructions.into_values().unzip();
        let starts_block = |&index: &usize| {
            index == 0
                || onward[index - 1].ends_block()
                || leaders.contains(&instructions[index].ip())
                || instructions[index - 1].next_ip() != instructions[index].ip()
        };
        let firsts: Vec<usize> = (0..instructions.len()).filter(starts_block).collect();
        let block_at =
            |address| firsts.binary_search_by_key(&address, |&first| instructions[first].ip()).ok();
        let ends = firsts.iter().skip(1).copied().chain([instructions.len()]);
        let block = |(&first, end): (&usize, usize)| {
            let (next, onward) = (instructions[end - 1].next_ip(), &onward[end - 1]);
            let cases = cases.iter().copied().take(if onward.switches { usize::MAX } else { 0 });
            let targets =
                onward.falls_through.then_some(next).into_iter().chain(onward.jumps_to).chain(cases);
            let runs_off = onward.falls_through && !region.addresses.contains(&next);
            let successors = targets.filter_map(block_at).collect();
            Block { instructions: first..end, successors, exits: onward.exits || runs_off }
        };
        let blocks: Vec<Block> = firsts.iter().zip(ends).map(block).collect();
        Some(Self { entry: block_at(entry)?, joins: post_dominators(&blocks), blocks, instructions })
    }

    pub fn size(&self) -> usize {
        self.instructions.len()
    }

    pub fn instructions(&self, block: usize) -> &[Instruction] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }

    /// The blocks that every call executes.
    pub fn unavoidable(&self) -> Vec<bool> {
        self.reached(|_| true)
    }

    /// Whether some path to an exit passes none of `avoided`. A function that never returns counts too.
    pub fn can_exit_without(&self, avoided: &[usize]) -> bool {
        let mut closed = vec![false; self.blocks.len()];
        avoided.iter().for_each(|&block| closed[block] = true);
        let mut pending = vec![self.entry];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut closed[block], true) {
                if self.blocks[block].exits {
                    return true;
                }
                pending.extend(&self.blocks[block].successors);
            }
        }
        !self.blocks.iter().any(|block| block.exits)
    }

    /// The blocks that are reached without depending on the outcome of any branch that `is_skipped`.
    pub fn reached(&self, is_skipped: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.blocks.len()];
        let mut pending = vec![self.entry];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                let Block { successors, exits, .. } = &self.blocks[block];
                if is_skipped(block) && successors.len() + usize::from(*exits) > 1 {
                    pending.extend(self.joins[block]);
                } else {
                    pending.extend(successors);
                }
            }
        }
        reached
    }
}

struct Found<'a> {
    code: &'a Code<'a>,
    region: &'a Region,
    instructions: BTreeMap<u64, (Instruction, Onward)>,
    leaders: BTreeSet<u64>,
}

impl Found<'_> {
    fn follow(&mut self, start: u64) {
        let mut pending = vec![start];
        while let Some(start) = pending.pop() {
            self.leaders.insert(start);
            for instruction in self.region.decoder(&self.code.layout, start) {
                if self.instructions.contains_key(&instruction.ip()) {
                    self.leaders.insert(instruction.ip());
                    break;
                }
                let onward = Onward::of(&instruction, self.code, self.region);
                let goes_on = onward.falls_through;
                pending.extend(onward.jumps_to);
                self.instructions.insert(instruction.ip(), (instruction, onward));
                if !goes_on {
                    break;
                }
            }
        }
    }

    /// Takes whatever no branch leads to, padding aside, for the cases of the function's jump tables.
    fn follow_cases(&mut self) -> Vec<u64> {
        let mut cases = Vec::new();
        let mut address = self.region.addresses.start;
        while address < self.region.addresses.end {
            let known = self.instructions.get(&address).map(|(instruction, _)| *instruction);
            let instruction =
                known.unwrap_or_else(|| self.region.decoder(&self.code.layout, address).decode());
            if known.is_none() && !matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
                cases.push(address);
                self.follow(address);
            }
            address = instruction.next_ip().max(address + 1);
        }
        cases
    }
}

/// The algorithm of Cooper, Harvey and Kennedy, on the reversed graph with one exit added.
fn post_dominators(blocks: &[Block]) -> Vec<Option<usize>> {
    let exit = blocks.len();
    let after =
        |block: usize| blocks[block].successors.iter().copied().chain(blocks[block].exits.then_some(exit));
    let mut before = vec![Vec::new(); exit + 1];
    for block in 0..exit {
        after(block).for_each(|successor| before[successor].push(block));
    }
    let (mut order, mut rank) = (Vec::new(), vec![None; exit + 1]);
    let mut path = vec![exit];
    while let Some(&block) = path.last() {
        match before[block].pop() {
            Some(earlier) if rank[earlier].is_none() => {
                rank[earlier] = Some(0);
                path.push(earlier);
            }
            Some(_) => {}
            None => {
                rank[block] = Some(order.len());
                order.extend(path.pop());
            }
        }
    }

    let mut joins = vec![None; exit + 1];
    joins[exit] = Some(exit);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order.iter().rev().skip(1) {
            let join = after(block).filter(|&next| joins[next].is_some()).reduce(|mut a, mut b| {
                while a != b {
                    let lower = if rank[a] < rank[b] { &mut a } else { &mut b };
                    *lower = joins[*lower].unwrap_or(exit);
                }
                a
            });
            changed |= std::mem::replace(&mut joins[block], join) != join;
        }
    }
    joins.into_iter().map(|join| join.filter(|&join| join != exit)).collect()
}
