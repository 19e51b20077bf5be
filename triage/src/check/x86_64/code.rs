//! A file's functions and tables, and which of them refer to which.

use std::collections::BTreeSet;
use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};

use super::sweep::{Region, address_in, decoder_at, sweep};
use crate::check::elf::{Layout, Slot};

/// Functions of the C and C++ runtimes that don't return.
const ENDINGS: &[&str] = &[
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "__assert_fail",
    "__stack_chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "_Unwind_Resume",
    "_ZSt9terminatev",
    "longjmp",
    "__longjmp_chk",
    "pthread_exit",
    "err",
    "errx",
];
const ENDING_PREFIXES: &[&str] = &["_gfortran_runtime_error", "_gfortran_os_error", "_gfortran_error_stop"];

pub struct Code<'a> {
    pub layout: Layout<'a>,
    pub regions: Vec<Region>,
    /// The functions that neither a symbol nor an unwind table describes.
    called: BTreeSet<u64>,
}

impl<'a> Code<'a> {
    pub fn new(layout: Layout<'a>) -> Self {
        let mut code = Self { regions: sweep(&layout), layout, called: BTreeSet::new() };
        let calls = code.regions.iter().flat_map(|region| &region.calls).copied();
        code.called =
            calls.filter(|&to| code.region_at(to).is_some_and(|region| !region.is_function)).collect();
        code
    }

    pub fn index_at(&self, address: u64) -> Option<usize> {
        let index = self.regions.partition_point(|region| region.addresses.end <= address);
        self.regions.get(index).filter(|region| region.addresses.start <= address).map(|_| index)
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.index_at(address).map(|index| &self.regions[index])
    }

    pub fn functions(&self) -> impl Iterator<Item = &Region> {
        self.regions.iter().filter(|region| region.is_function)
    }

    /// Where a region is entered: its start and, between functions, wherever a call leads.
    pub fn entries_of(&self, region: &Region) -> Vec<u64> {
        let mut entries = vec![region.addresses.start];
        if !region.is_function {
            entries.extend(self.called.range(region.addresses.clone()));
        }
        entries
    }

    /// What a reference to `address` really means, looking through the PLT and the GOT.
    pub fn resolve(&self, address: u64) -> Slot<'a> {
        let slot = self.layout.section_at(address).and_then(|section| {
            let is_stub = section.name.starts_with(b".plt") || section.name == b".iplt";
            if is_stub { self.slot_of_stub(address) } else { section.is_offset_table().then_some(address) }
        });
        slot.and_then(|slot| self.layout.slots.get(&slot).copied()).unwrap_or(Slot::Local(address))
    }

    fn slot_of_stub(&self, address: u64) -> Option<u64> {
        let stub = decoder_at(self.layout.bytes_at(address), address);
        let jump = stub.into_iter().take(3).find(|instruction| instruction.mnemonic() == Mnemonic::Jmp)?;
        jump.is_ip_rel_memory_operand().then(|| jump.ip_rel_memory_address())
    }

    /// Where a call or jump goes, if the file alone tells.
    pub fn target_of(&self, instruction: &Instruction) -> Option<Slot<'a>> {
        if instruction.op0_kind() == OpKind::NearBranch64 {
            return Some(self.resolve(instruction.near_branch64()));
        }
        let indirect =
            matches!(instruction.flow_control(), FlowControl::IndirectCall | FlowControl::IndirectBranch);
        let slot = address_in(instruction, &self.layout).filter(|_| indirect)?;
        self.layout.section_at(slot)?.is_offset_table().then(|| self.resolve(slot))
    }

    pub fn never_returns(&self, target: Slot) -> bool {
        match target {
            Slot::Import(name) => {
                ENDINGS.contains(&name)
                    || ENDING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                    || name.starts_with("_ZSt") && name.contains("__throw_")
            }
            Slot::Local(address) => {
                self.region_at(address).is_some_and(|region| region.is_function && !region.leaves)
            }
            Slot::Resolved => false,
        }
    }

    /// A program's `main`: by its symbol, or else what the entry point hands to the C library.
    pub fn main(&self) -> Option<u64> {
        let by_name = self.layout.symbols.iter().find(|(_, symbol)| symbol.name == "main");
        by_name.map(|(&address, _)| address).or_else(|| {
            let start = self.region_at(self.layout.entry)?.decoder(&self.layout, self.layout.entry);
            let mut start =
                start.into_iter().take_while(|instruction| instruction.mnemonic() != Mnemonic::Call);
            let first_argument = start
                .find(|instruction| instruction.op0_register().full_register() == iced_x86::Register::RDI)?;
            match self.resolve(address_in(&first_argument, &self.layout)?) {
                Slot::Local(address) => Some(address),
                _ => None,
            }
        })
    }
}

/// The objects in a file's data. Without a symbol, one is taken to end where the next reference points.
pub struct Tables {
    starts: Vec<u64>,
}

impl Tables {
    pub fn new(code: &Code) -> Self {
        let layout = &code.layout;
        let pointed_to = layout.slots.values().filter_map(|slot| match slot {
            Slot::Local(address) => Some(address),
            _ => None,
        });
        let referenced = code.regions.iter().flat_map(|region| &region.references).chain(pointed_to);
        let is_data = |address: &u64| layout.section_at(*address).is_some_and(|section| !section.is_code());
        let mut starts: Vec<u64> = referenced.chain(layout.symbols.keys()).copied().filter(is_data).collect();
        starts.sort_unstable();
        starts.dedup();
        starts.retain(|&address| layout.symbol_at(address).is_none_or(|(start, _)| start == address));
        Self { starts }
    }

    pub fn around(&self, layout: &Layout, address: u64) -> Option<Range<u64>> {
        let section = &layout.section_at(address).filter(|section| !section.is_code())?.addresses;
        let next = self.starts.partition_point(|&start| start <= address);
        let start = self.starts[..next].last().map_or(section.start, |&start| start.max(section.start));
        Some(start..self.starts.get(next).map_or(section.end, |&end| end.min(section.end)))
    }
}
