//! Where a file gets, and keeps, its knowledge of the CPU.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;

use super::code::Code;
use super::flow::Flow;
use super::sweep::Region;
use super::taint::Taint;
use crate::check::elf::{Elf, Slot};

/// How many calls or variables an answer is followed through. Beyond that, all of a file depends on it.
const ROUNDS: usize = 4;
/// Sizes in bytes, past which a function is taken to do more than pass an answer on: one that executes
/// CPUID, one that returns what another found, and one that sets variables by it.
const LARGEST_DETECTOR: u64 = 4000;
const LARGEST_ACCESSOR: u64 = 400;
const LARGEST_SETTER: u64 = 1500;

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
    "cpugetflag",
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
    variables: BTreeSet<u64>,
    /// The functions that return it.
    functions: HashSet<u64>,
    /// Those of them that answer through the pointers that they are given.
    fillers: HashSet<u64>,
}

fn is_oracle(symbol: &str) -> bool {
    let plain = symbol.to_ascii_lowercase().replace('_', "");
    ORACLES.iter().any(|oracle| plain.contains(oracle))
}

impl Answers {
    /// Finds the means that a file has. [`Self::follow`] finds where their answers go.
    pub fn new(elf: &Elf, code: &Code) -> Self {
        let layout = &code.layout;
        let mut answers = Self::default();
        for (&address, symbol) in &layout.symbols {
            if layout.is_variable(address) && is_oracle(symbol.name) {
                answers.variables.extend((address..address + symbol.size.clamp(1, 512)).step_by(4));
            }
        }
        answers.can_ask = !answers.variables.is_empty()
            || code.regions.iter().any(|region| region.has_cpuid)
            || layout
                .slots
                .values()
                .any(|&slot| slot == Slot::Resolved || matches!(slot, Slot::Import(name) if is_oracle(name)))
            || elf.holds("/proc/cpuinfo");
        answers
    }

    pub fn follow(&mut self, code: &Code) {
        for _ in 0..ROUNDS {
            if !self.can_ask || !self.spread(code) {
                break;
            }
        }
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

    pub fn is_filled_by(&self, callee: Slot) -> bool {
        match callee {
            Slot::Local(address) => self.fillers.contains(&address),
            _ => self.tells(callee),
        }
    }

    /// Whether a region gets any answer at first hand.
    pub fn informs(&self, code: &Code, region: &Region) -> bool {
        region.has_cpuid || region.references.iter().any(|&address| self.tells(code.resolve(address)))
    }

    /// Learns from the functions that get an answer where they put it. Returns whether any of that was new.
    fn spread(&mut self, code: &Code) -> bool {
        let is_small = |region: &Region, limit| region.size() <= limit || !region.is_function;
        let is_source = |region: &&Region| {
            let calls_for_it = |&address: &u64| self.tells(code.resolve(address));
            region.has_cpuid
                || region.calls.iter().any(calls_for_it)
                || is_small(region, LARGEST_SETTER) && self.informs(code, region)
        };
        let sources = code.regions.par_iter().filter(is_source);
        let lessons: Vec<_> = sources
            .flat_map_iter(|region| code.entries_of(region).into_iter().map(move |entry| (region, entry)))
            .filter_map(|(region, entry)| {
                Some((region, entry, Taint::trace(code, &Flow::new(code, entry)?, self)))
            })
            .collect();
        let known = self.count();
        for (region, entry, taint) in lessons {
            self.variables.extend(taint.stores);
            if is_small(region, if region.has_cpuid { LARGEST_DETECTOR } else { LARGEST_ACCESSOR }) {
                let fills = taint.fills && region.has_cpuid;
                self.fillers.extend(fills.then_some(entry));
                self.functions.extend((taint.returns_answer || fills).then_some(entry));
            }
        }
        self.count() > known
    }

    fn count(&self) -> usize {
        self.variables.len() + self.functions.len()
    }
}
