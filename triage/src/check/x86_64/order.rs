//! Whether a program makes one call before it can have made certain others.

use std::collections::{HashMap, HashSet};

use iced_x86::{FlowControl, Register};

use super::code::Code;
use super::facts::Constants;
use super::flow::Flow;
use super::reach::Referrers;
use crate::check::elf::{Elf, Slot};

/// Whether a constructor or `main` always calls `function`, with a constant first argument that has one of
/// `bits`, before it can reach any import but the `harmless` ones.
pub fn calls_first(elf: &Elf, function: &str, bits: i64, harmless: &HashSet<&str>) -> bool {
    let code = Code::new(elf.layout());
    let risky = Referrers::new(&code).leading_to(|_| false, |name| !harmless.contains(name));
    let mut search = Search { code: &code, function, bits, harmless, risky, known: HashMap::new() };
    code.layout.constructors.iter().copied().chain(code.main()).any(|start| search.succeeds_in(start, 0))
}

struct Search<'a> {
    code: &'a Code<'a>,
    function: &'a str,
    bits: i64,
    harmless: &'a HashSet<&'a str>,
    /// The file's functions that lead to an import that is not harmless.
    risky: HashSet<u64>,
    known: HashMap<u64, bool>,
}

/// What a block comes to first.
enum First {
    Wanted,
    Risk,
    Neither,
}

impl Search<'_> {
    fn succeeds_in(&mut self, start: u64, depth: usize) -> bool {
        const DEEPEST: usize = 4;
        if depth > DEEPEST {
            return false;
        }
        if let Some(&known) = self.known.get(&start) {
            return known;
        }
        let succeeds = Flow::new(self.code, start).is_some_and(|flow| self.holds_on_every_path(&flow, depth));
        self.known.insert(start, succeeds);
        succeeds
    }

    fn holds_on_every_path(&mut self, flow: &Flow, depth: usize) -> bool {
        let (mut pending, mut seen, mut calling) = (vec![flow.entry], HashSet::new(), Vec::new());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                match self.first_in(flow, block, depth) {
                    First::Wanted => calling.push(block),
                    First::Risk => return false,
                    First::Neither => pending.extend(&flow.blocks[block].successors),
                }
            }
        }
        !calling.is_empty() && !flow.can_exit_without(&calling)
    }

    fn first_in(&mut self, flow: &Flow, block: usize, depth: usize) -> First {
        let (code, mut constants) = (self.code, Constants::default());
        for instruction in flow.instructions(block) {
            let has_bits = constants.get(Register::RDI).is_some_and(|value| value & self.bits != 0);
            constants.follow(instruction);
            let target = code.target_of(instruction);
            let is_within = matches!(target, Some(Slot::Local(to)) if code.index_at(to) == code.index_at(instruction.ip()));
            let is_taken = match instruction.flow_control() {
                FlowControl::Call | FlowControl::IndirectCall | FlowControl::IndirectBranch => true,
                FlowControl::UnconditionalBranch if !is_within => true,
                FlowControl::ConditionalBranch if !is_within => false,
                _ => continue,
            };
            let name = match target {
                Some(Slot::Import(name)) => Some(name),
                Some(Slot::Local(to)) => code.layout.symbols.get(&to).map(|symbol| symbol.name),
                _ => None,
            };
            match target {
                _ if is_taken && has_bits && name == Some(self.function) => return First::Wanted,
                Some(Slot::Local(to)) if is_taken && self.succeeds_in(to, depth + 1) => return First::Wanted,
                Some(Slot::Local(to)) if !self.risky.contains(&to) => {}
                Some(Slot::Import(name)) if self.harmless.contains(name) => {}
                _ => return First::Risk,
            }
        }
        First::Neither
    }
}
