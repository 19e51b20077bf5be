//! Where a file's code and data lie, and what its pointers hold once it is loaded.
//!
//! Every address here is one of the file's own, as `objdump` prints it. A table that is damaged is read as
//! far as it goes.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, Object, ObjectSection, SymbolIndex, elf};

use super::Parsed;

#[derive(Default)]
pub struct Layout<'a> {
    /// Sorted by address.
    sections: Vec<Section<'a>>,
    /// The functions that have unwind tables or a symbol with a size, sorted. They may overlap.
    pub functions: Vec<Range<u64>>,
    pub symbols: BTreeMap<u64, Symbol<'a>>,
    pub slots: BTreeMap<u64, Slot<'a>>,
    pub constructors: Vec<u64>,
    pub entry: u64,
    /// Whether it is loaded at its own addresses, so that its code may hold them as plain numbers.
    pub is_fixed: bool,
}

pub struct Section<'a> {
    pub addresses: Range<u64>,
    /// Empty for `.bss`.
    pub bytes: &'a [u8],
    pub name: &'a [u8],
    kind: u32,
    flags: u64,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub size: u64,
}

/// What a pointer in the file's data holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot<'a> {
    Local(u64),
    Import(&'a str),
    /// Whatever an IFUNC resolver chooses.
    Resolved,
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        self.flags & u64::from(elf::SHF_EXECINSTR) != 0
    }

    pub fn is_offset_table(&self) -> bool {
        self.name.starts_with(b".got")
    }

    fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        let words = self.bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        self.addresses.clone().step_by(8).zip(words)
    }
}

impl<'a> Layout<'a> {
    pub(super) fn read(file: &Parsed<'a>) -> Self {
        let is_fixed = file.elf_header().e_type(LE) == elf::ET_EXEC;
        let mut layout = Self { entry: file.entry(), is_fixed, ..Self::default() };
        layout.read_sections(file);
        layout.read_symbols(file);
        layout.read_frames(file);
        layout.functions.sort_unstable_by_key(|function| (function.start, std::cmp::Reverse(function.end)));
        layout.read_slots(file);
        let arrays = [elf::SHT_INIT_ARRAY, elf::SHT_PREINIT_ARRAY];
        for array in layout.sections.iter().filter(|section| arrays.contains(&section.kind)) {
            layout.constructors.extend(layout.slots.range(array.addresses.clone()).filter_map(
                |(_, slot)| {
                    if let Slot::Local(address) = slot { Some(address) } else { None }
                },
            ));
        }
        layout
    }

    pub fn code(&self) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(|section| section.is_code())
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.addresses.start <= address);
        self.sections[..after].last().filter(|section| address < section.addresses.end)
    }

    /// From `address` to the end of its section.
    pub fn bytes_at(&self, address: u64) -> &'a [u8] {
        let rest = |section: &Section<'a>| section.bytes.get((address - section.addresses.start) as usize..);
        self.section_at(address).and_then(rest).unwrap_or_default()
    }

    pub fn is_variable(&self, address: u64) -> bool {
        let is_writable = |section: &Section| section.flags & u64::from(elf::SHF_WRITE) != 0;
        self.section_at(address).is_some_and(|section| is_writable(section) && !section.is_offset_table())
    }

    /// The symbol that covers `address`, and where it starts.
    pub fn symbol_at(&self, address: u64) -> Option<(u64, Symbol<'a>)> {
        let (&start, &symbol) = self.symbols.range(..=address).next_back()?;
        (address - start < symbol.size.max(1)).then_some((start, symbol))
    }

    fn read_sections(&mut self, file: &Parsed<'a>) {
        let table = file.elf_section_table();
        for header in table.iter() {
            let (start, flags, kind) = (header.sh_addr(LE), header.sh_flags(LE), header.sh_type(LE));
            let is_thread_zeros = kind == elf::SHT_NOBITS && flags & u64::from(elf::SHF_TLS) != 0;
            let is_loaded = flags & u64::from(elf::SHF_ALLOC) != 0 && !is_thread_zeros;
            // No real address has the top bit, and sums of the others can't overflow.
            let end = start.checked_add(header.sh_size(LE)).filter(|end| end >> 63 == 0);
            if let (true, Some(end), Ok(bytes)) = (is_loaded, end, header.data(LE, file.data())) {
                let name = table.section_name(LE, header).unwrap_or_default();
                self.sections.push(Section { addresses: start..end, bytes, name, kind, flags });
            }
        }
        self.sections.retain(|section| !section.addresses.is_empty());
        self.sections.sort_by_key(|section| section.addresses.start);
        self.sections.dedup_by(|later, earlier| later.addresses.start < earlier.addresses.end);
    }

    fn read_symbols(&mut self, file: &Parsed<'a>) {
        for table in [file.elf_dynamic_symbol_table(), file.elf_symbol_table()] {
            for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
                let (address, size) = (symbol.st_value(LE), symbol.st_size(LE));
                match symbol.st_type() {
                    elf::STT_FUNC | elf::STT_GNU_IFUNC => {
                        self.functions.push(address..address.saturating_add(size));
                    }
                    elf::STT_OBJECT => {}
                    _ => continue,
                }
                if let Ok(Ok(name)) = table.symbol_name(LE, symbol).map(str::from_utf8) {
                    self.symbols.entry(address).or_insert(Symbol { name, size });
                }
            }
        }
    }

    fn read_frames(&mut self, file: &Parsed<'a>) {
        let Some(section) = file.section_by_name(".eh_frame") else { return };
        let frames = EhFrame::new(section.data().unwrap_or_default(), gimli::LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let mut entries = frames.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
            {
                self.functions.push(frame.initial_address()..frame.end_address());
            }
        }
    }

    fn read_slots(&mut self, file: &Parsed<'a>) {
        let mut slots = Vec::new();
        if self.is_fixed {
            // Nothing marks the pointers of such a file, so any word that looks like one counts.
            let holds_pointers = |section: &&Section| {
                !section.is_code()
                    && !matches!(section.kind, elf::SHT_DYNSYM | elf::SHT_DYNAMIC | elf::SHT_RELA)
            };
            let words = self.sections.iter().filter(holds_pointers).flat_map(Section::words);
            let pointers = words.filter(|&(_, word)| self.section_at(word).is_some());
            slots.extend(pointers.map(|(address, word)| (address, Slot::Local(word))));
        }
        for header in file.elf_section_table().iter() {
            if let Ok(Some(packed)) = header.relr(LE, file.data()) {
                slots.extend(packed.filter_map(|address| {
                    Some((address, Slot::Local(u64::from_le_bytes(*self.bytes_at(address).first_chunk()?))))
                }));
            }
            if let Ok(Some((relocations, _))) = header.rela(LE, file.data())
                && header.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0
            {
                slots.extend(
                    relocations.iter().filter_map(|entry| Some((entry.r_offset.get(LE), slot(file, entry)?))),
                );
            }
        }
        // Of two values for one address the later, the relocation's, stays.
        self.slots = slots.into_iter().collect();
    }
}

fn slot<'a>(file: &Parsed<'a>, relocation: &elf::Rela64<LE>) -> Option<Slot<'a>> {
    let addend = relocation.r_addend.get(LE);
    match relocation.r_type(LE, false) {
        elf::R_X86_64_RELATIVE => Some(Slot::Local(addend.cast_unsigned())),
        elf::R_X86_64_IRELATIVE => Some(Slot::Resolved),
        elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT => {
            let table = file.elf_dynamic_symbol_table();
            let symbol = table.symbol(SymbolIndex(relocation.r_sym(LE, false) as usize)).ok()?;
            Some(if symbol.is_undefined(LE) {
                Slot::Import(str::from_utf8(table.symbol_name(LE, symbol).ok()?).ok()?)
            } else if symbol.st_type() == elf::STT_GNU_IFUNC {
                Slot::Resolved
            } else {
                Slot::Local(symbol.st_value(LE).wrapping_add_signed(addend))
            })
        }
        _ => None,
    }
}
