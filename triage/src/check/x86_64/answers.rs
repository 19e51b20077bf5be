//! Where a file gets, and keeps, its knowledge of the CPU.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;

use super::code::Code;
use super::flow::Flow;
use super::sweep::Region;
use super::taint::Taint;
use crate::check::elf::Slot;

/// How many calls or variables an answer is followed through. Beyond that, all of a file depends on it.
const ROUNDS: usize = 4;
/// A larger function does more than report on the CPU, and its result says nothing about that.
const LARGEST_ACCESSOR: u64 = 400;

/// Parts of the names, in lower case and without `_`, under which libraries offer their knowledge.
const ORACLES: &[&str] = &[
    "cpuid",
    "cpufeature",
    "cpuflag",
    "cpumodel",
    "cpucap",
    "cpuinfo",
    "cpudetect",
    "cpusupport",
    "cpuindicator",
    "cpuhas",
    "checkcpu",
    "hostcpu",
    "hwcap",
    "ia32cap",
    "rtldglobalro",
    "supportedtargets",
    "chosentarget",
    "hardwaresupport",
    "hasavx",
    "hassse",
];

#[derive(Default)]
pub struct Answers {
    /// Whether the file has any means of learning what the CPU offers.
    pub can_ask: bool,
    /// The variables that hold what it learned, or something chosen by that.
    pub variables: BTreeSet<u64>,
    /// The functions that return it.
    pub functions: HashSet<u64>,
}

pub fn is_oracle(symbol: &str) -> bool {
    let plain = symbol.to_ascii_lowercase().replace('_', "");
    ORACLES.iter().any(|oracle| plain.contains(oracle))
}

impl Answers {
    pub fn find(code: &Code) -> Self {
        let layout = &code.layout;
        let mut answers = Self::default();
        for (&address, symbol) in layout.symbols.iter().filter(|(_, symbol)| is_oracle(symbol.name)) {
            if layout.section_at(address).is_some_and(|section| section.is_variable()) {
                answers.variables.extend((address..address + symbol.size.clamp(1, 512)).step_by(4));
            }
        }
        let is_imported_oracle = |slot: &Slot| matches!(slot, Slot::Import(name) if is_oracle(name));
        let has_resolver = layout.slots.values().any(|slot| *slot == Slot::Resolved);
        let reads_cpuinfo = layout.data_holds(b"/proc/cpuinfo");
        answers.can_ask = has_resolver
            || reads_cpuinfo
            || !answers.variables.is_empty()
            || layout.slots.values().any(is_imported_oracle)
            || code.regions.iter().any(|region| region.has_cpuid);
        if answers.can_ask {
            (0..ROUNDS).take_while(|_| answers.spread(code)).count();
        }
        answers
    }

    /// Whether reading or calling `target` tells something about the CPU.
    pub fn tells(&self, target: Slot) -> bool {
        match target {
            Slot::Local(address) => {
                // Code often tests one byte of a word that was stored whole.
                let mut words = self.variables.range(address.saturating_sub(3)..=address);
                words.next().is_some() || self.functions.contains(&address)
            }
            Slot::Import(name) => is_oracle(name),
            Slot::Resolved => false,
        }
    }

    /// Whether a region gets any answer at first hand.
    pub fn informs(&self, code: &Code, region: &Region) -> bool {
        region.has_cpuid || region.references.iter().any(|&address| self.tells(code.resolve(address)))
    }

    /// Learns from the functions that get an answer where they put it. Returns whether any of that was new.
    fn spread(&mut self, code: &Code) -> bool {
        let informed = code.regions.par_iter().filter(|region| self.informs(code, region));
        let lessons: Vec<_> = informed
            .flat_map_iter(|region| code.entries_of(region).into_iter().map(move |entry| (region, entry)))
            .filter_map(|(region, entry)| {
                let flow = Flow::new(code, entry)?;
                let taint = Taint::trace(code, &flow, self);
                let reports = taint.asks || !region.is_function || region.size() <= LARGEST_ACCESSOR;
                let answering = (reports && taint.shapes_result).then_some(entry);
                Some((taint.stores, answering))
            })
            .collect();
        let known = self.variables.len() + self.functions.len();
        for (stores, answering) in lessons {
            self.variables.extend(stores);
            self.functions.extend(answering);
        }
        self.variables.len() + self.functions.len() > known
    }
}
