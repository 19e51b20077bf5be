//! The core file itself: its segments of memory, and its notes.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use fabtrace_record::{Address, Memory};
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{LittleEndian as LE, pod};

use super::notes::Notes;

pub(super) struct Dump<'a> {
    /// In order of address.
    pub segments: Vec<Segment<'a>>,
    pub notes: Notes<'a>,
    /// The file's size, and the size that it has when whole.
    pub sizes: (u64, u64),
}

pub(super) struct Segment<'a> {
    pub range: Range<Address>,
    /// `PF_R`, `PF_W` and `PF_X`.
    pub flags: u32,
    /// Its first bytes. Dumpers leave out what a file holds, and a cut core loses more.
    bytes: &'a [u8],
}

impl<'a> Dump<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        check_architecture(bytes)?;
        let headers = program_headers(bytes).context("the core is cut or damaged within its headers")?;
        let contents = |header: &ProgramHeader64<LE>| {
            let rest = bytes.get(header.p_offset(LE) as usize..).unwrap_or_default();
            &rest[..rest.len().min(header.p_filesz(LE) as usize)]
        };
        let of_type = |kind| headers.iter().filter(move |header| header.p_type(LE) == kind);
        let segment = |header: &ProgramHeader64<LE>| {
            let start = header.p_vaddr(LE);
            let range = Address(start)..Address(start.checked_add(header.p_memsz(LE))?);
            Some(Segment { range, flags: header.p_flags(LE), bytes: contents(header) })
        };
        let mut segments: Vec<_> = of_type(elf::PT_LOAD).filter_map(segment).collect();
        segments.sort_by_key(|segment| segment.range.start);

        let mut notes = Notes::default();
        notes.is_snapshot = has_sections(bytes);
        let lists = of_type(elf::PT_NOTE)
            .flat_map(|header| NoteIterator::<FileHeader64<LE>>::new(LE, 4, contents(header)));
        for note in lists.flat_map(|list| list.map_while(Result::ok)) {
            notes.add(note.name(), note.n_type(LE), note.desc());
        }
        let sizes = (bytes.len() as u64, whole_size(bytes).unwrap_or_default());
        if notes.threads.is_empty() && sizes.0 < sizes.1 {
            bail!(
                "the core is cut at {} of its {} bytes, before the registers of its first thread",
                sizes.0,
                sizes.1
            );
        }
        ensure!(!notes.threads.is_empty(), "the core is damaged: it holds no thread");
        Ok(Self { segments, notes, sizes })
    }

    pub fn segment_at(&self, address: Address) -> Option<&Segment<'a>> {
        let after = self.segments.partition_point(|segment| segment.range.start <= address);
        self.segments[..after].last().filter(|segment| segment.range.contains(&address))
    }

    /// The bytes that were dumped from `address` on, to the end of their segment.
    pub fn bytes_at(&self, address: Address) -> Option<&'a [u8]> {
        let segment = self.segment_at(address)?;
        segment.bytes.get((address.0 - segment.range.start.0) as usize..).filter(|bytes| !bytes.is_empty())
    }
}

impl Memory for Dump<'_> {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Option<()> {
        gather(address, buffer, |address| self.bytes_at(address))
    }
}

/// Fills `buffer` from pieces. `piece_at` must give one byte at least.
pub(super) fn gather<'a>(
    mut address: Address,
    mut buffer: &mut [u8],
    piece_at: impl Fn(Address) -> Option<&'a [u8]>,
) -> Option<()> {
    while !buffer.is_empty() {
        let piece = piece_at(address)?;
        let length = piece.len().min(buffer.len());
        buffer.split_off_mut(..length)?.copy_from_slice(&piece[..length]);
        address = address.plus(length as u64);
    }
    Some(())
}

/// The size that the headers at the start of a core promise.
pub(super) fn whole_size(bytes: &[u8]) -> Option<u64> {
    let with_contents = program_headers(bytes)?.iter().filter(|header| header.p_filesz(LE) > 0);
    with_contents.map(|header| header.p_offset(LE).saturating_add(header.p_filesz(LE))).max()
}

/// gdb describes each segment in a section too. Linux writes at most one, to count very many segments, and qemu none.
fn has_sections(bytes: &[u8]) -> bool {
    FileHeader64::<LE>::parse(bytes).is_ok_and(|header| header.e_shoff(LE) != 0 && header.e_shnum(LE) != 1)
}

fn program_headers(bytes: &[u8]) -> Option<&[ProgramHeader64<LE>]> {
    let header = FileHeader64::<LE>::parse(bytes).ok()?;
    let table = bytes.get(header.e_phoff(LE) as usize..)?;
    // A count past 65,534 stands at the end of the file, which may be lost. Linux puts the notes after the table.
    let count = header.phnum(LE, bytes).ok().or_else(|| {
        let (notes, _) = pod::from_bytes::<ProgramHeader64<LE>>(table).ok()?;
        Some(notes.p_offset(LE).checked_sub(header.e_phoff(LE))? as usize / size_of_val(notes))
    })?;
    pod::slice_from_bytes(table, count).ok().map(|(headers, _)| headers)
}

pub(super) fn check_architecture(bytes: &[u8]) -> Result<()> {
    let [_, _, _, _, class, order, .., first, second] =
        *bytes.first_chunk::<20>().context("the core is cut within its first header")?;
    let machine =
        if order == elf::ELFDATA2MSB { u16::from_be_bytes } else { u16::from_le_bytes }([first, second]);
    let name = match machine {
        elf::EM_X86_64 if class == elf::ELFCLASS64 => return Ok(()),
        elf::EM_X86_64 | elf::EM_386 => "32-bit x86".to_owned(),
        elf::EM_AARCH64 => "aarch64".to_owned(),
        elf::EM_ARM => "32-bit Arm".to_owned(),
        elf::EM_PPC64 | elf::EM_PPC => "POWER".to_owned(),
        elf::EM_RISCV => "RISC-V".to_owned(),
        elf::EM_S390 => "IBM Z".to_owned(),
        elf::EM_CUDA => "an NVIDIA GPU".to_owned(),
        elf::EM_AMDGPU => "an AMD GPU".to_owned(),
        other => format!("ELF machine {other}"),
    };
    bail!(
        "the core is from {name}, and fabtrace reads only x86-64 cores: give it the output of \
         `gdb -batch -ex bt PROGRAM CORE` instead"
    )
}
