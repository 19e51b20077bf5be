//! The address space of the process: what was dumped, and the rest from the binaries.

use std::ops::Range;

use fabtrace_record::{Address, Mapping, Memory, Offset};
use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, elf};

use super::dump::{Dump, gather};
use crate::symbols::ElfFile;

pub(super) struct Space<'a> {
    pub dump: &'a Dump<'a>,
    /// In order of address.
    binaries: Vec<Binary>,
}

/// A file, and where its header was loaded.
pub(super) struct Binary {
    start: Address,
    bias: u64,
    /// The segments that a process doesn't write to, or that serve as well unrelocated.
    constant: Vec<elf::ProgramHeader64<LE>>,
    dynamic: Option<Offset>,
    file: ElfFile,
}

impl Binary {
    pub fn new(file: ElfFile, start: Address) -> Option<Self> {
        let headers = file.object().elf_program_headers();
        let is_constant = |header: &&elf::ProgramHeader64<LE>| match header.p_type(LE) {
            elf::PT_LOAD => header.p_flags(LE) & elf::PF_W == 0,
            kind => kind == elf::PT_DYNAMIC,
        };
        let dynamic = headers.iter().find(|header| header.p_type(LE) == elf::PT_DYNAMIC);
        Some(Self {
            start,
            bias: start.0.wrapping_sub(file.span()?.start.0),
            constant: headers.iter().filter(is_constant).copied().collect(),
            dynamic: dynamic.map(|header| Offset(header.p_vaddr(LE))),
            file,
        })
    }

    /// Whether the core's copy of the dynamic section is this file's. That section holds the places and sizes
    /// of many tables, so it tells builds apart where there is no build id.
    pub fn agrees_with(&self, dump: &Dump) -> bool {
        let Some(at) = self.dynamic.map(|offset| Address(offset.0.wrapping_add(self.bias))) else {
            return true;
        };
        let Some((own, dumped)) = self.bytes_at(at).zip(dump.bytes_at(at)) else { return true };
        let entries = |bytes| {
            let (words, _) = <[u8]>::as_chunks::<8>(bytes);
            words.chunks_exact(2).map(|entry| (u64::from_le_bytes(entry[0]), u64::from_le_bytes(entry[1])))
        };
        entries(own).zip(entries(dumped)).all(|((tag, value), (dumped_tag, dumped_value))| {
            let is_set_by_loader = tag == u64::from(elf::DT_DEBUG);
            tag == dumped_tag
                && (is_set_by_loader || [value, value.wrapping_add(self.bias)].contains(&dumped_value))
        })
    }

    fn bytes_at(&self, address: Address) -> Option<&[u8]> {
        let offset = address.0.wrapping_sub(self.bias);
        self.file.in_segments(self.constant.iter(), Offset(offset))
    }
}

impl<'a> Space<'a> {
    pub fn new(dump: &'a Dump<'a>) -> Self {
        Self { dump, binaries: Vec::new() }
    }

    pub fn add(&mut self, binary: Binary) {
        self.binaries.insert(self.binaries.partition_point(|other| other.start < binary.start), binary);
    }

    /// As in `/proc/PID/maps`, but a core doesn't tell private from shared.
    pub fn mappings(&self) -> Vec<Mapping> {
        let notes = &self.dump.notes;
        let file_at = |address| {
            let after = notes.files.partition_point(|file| file.range.start <= address);
            notes.files[..after].last().filter(|file| file.range.contains(&address))
        };
        let special = [(libc::AT_RANDOM, "[stack]"), (libc::AT_SYSINFO_EHDR, "[vdso]")]
            .map(|(key, name)| (notes.auxiliary(key), name));
        let dumped = self.dump.segments.iter().map(|segment| {
            let name = special.iter().find(|(at, _)| at.is_some_and(|at| segment.range.contains(&at)));
            let path = file_at(segment.range.start).map(|file| file.path.as_str());
            (&segment.range, segment.flags, path.or(name.map(|(_, name)| *name)))
        });
        // gdb leaves out the segments of files that the process has not written to.
        let undumped = notes.files.iter().filter(|file| self.dump.segment_at(file.range.start).is_none());
        let undumped =
            undumped.map(|file| (&file.range, self.flags_at(file.range.start), Some(file.path.as_str())));
        let mapping = |(range, flags, path): (&Range<Address>, u32, Option<&str>)| Mapping {
            start: range.start,
            end: range.end,
            permissions: [(elf::PF_R, 'r'), (elf::PF_W, 'w'), (elf::PF_X, 'x')]
                .map(|(flag, letter)| if flags & flag == 0 { '-' } else { letter })
                .iter()
                .collect(),
            path: path.map(str::to_owned),
        };
        dumped.chain(undumped).map(mapping).collect()
    }

    fn flags_at(&self, page: Address) -> u32 {
        let in_binary = self.binary_before(page).and_then(|binary| {
            let offset = page.0.wrapping_sub(binary.bias);
            binary.file.loads().find(|load| offset.wrapping_sub(load.p_vaddr(LE)) < load.p_memsz(LE))
        });
        in_binary.map_or(elf::PF_R, |load| load.p_flags(LE))
    }

    fn binary_before(&self, address: Address) -> Option<&Binary> {
        self.binaries[..self.binaries.partition_point(|binary| binary.start <= address)].last()
    }
}

impl Memory for Space<'_> {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Option<()> {
        gather(address, buffer, |at| self.dump.bytes_at(at).or_else(|| self.binary_before(at)?.bytes_at(at)))
    }
}
