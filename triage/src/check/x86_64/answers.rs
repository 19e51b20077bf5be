//! Where a file gets, and keeps, its knowledge of the CPU.

use std::collections::{BTreeSet, HashSet};

use super::code::Code;
use super::sweep::Region;
use crate::check::elf::{Elf, Slot};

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
    pub(super) variables: BTreeSet<u64>,
    /// The functions that return it.
    pub(super) functions: HashSet<u64>,
    /// Those of them that answer through the pointers that they are given.
    pub(super) fillers: HashSet<u64>,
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
}
