//! An ELF file on this machine.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::ops::{Deref, Range};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use fabtrace_record::Offset;
use memmap2::Mmap;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, elf};

const PAGE: u64 = 4096;

/// Maps a file whose name came from outside. Opening a FIFO could hang, and opening a device could act on it.
pub fn map_regular_file(path: &Path) -> io::Result<Mmap> {
    let regular = |metadata: fs::Metadata| {
        if metadata.is_file() { Ok(()) } else { Err(io::Error::other("not a regular file")) }
    };
    regular(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    regular(file.metadata()?)?;
    // SAFETY: the mapping is read-only, and is read only through parsers that check every bound. Linkers and
    // package managers replace a file; they don't rewrite it in place.
    unsafe { Mmap::map(&file) }
}

/// A 64-bit, little-endian executable, library or debug file.
pub struct ElfFile {
    path: PathBuf,
    bytes: Box<dyn Deref<Target = [u8]> + Send + Sync>,
}

impl ElfFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(path, map_regular_file(path)?)
    }

    pub(crate) fn new(
        path: &Path,
        bytes: impl Deref<Target = [u8]> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        ElfFile64::<LE>::parse(&*bytes).map_err(|_| io::Error::other("not a whole 64-bit ELF file"))?;
        Ok(Self { path: path.to_owned(), bytes: Box::new(bytes) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn object(&self) -> ElfFile64<'_, LE> {
        ElfFile64::parse(self.bytes()).expect("it parsed when it was opened")
    }

    /// In hexadecimal.
    pub fn build_id(&self) -> Option<String> {
        self.object().build_id().ok()?.map(hex::encode)
    }

    /// A section's contents, decompressed.
    pub fn section(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        self.object().section_by_name(name)?.uncompressed_data().ok().filter(|data| !data.is_empty())
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.object().section_by_name(name).is_some_and(|section| section.file_range().is_some())
    }

    /// Whether it always runs at the addresses that it was linked for.
    pub fn is_fixed_in_place(&self) -> bool {
        self.object().elf_header().e_type(LE) == elf::ET_EXEC
    }

    /// The offsets that the loader maps, from the start of the first page.
    pub fn span(&self) -> Option<Range<Offset>> {
        let ends = self.loads().map(|load| load.p_vaddr(LE).saturating_add(load.p_memsz(LE)));
        Some(Offset(self.loads().next()?.p_vaddr(LE) & !(PAGE - 1))..Offset(ends.max()?))
    }

    pub fn loads(&self) -> impl Iterator<Item = &elf::ProgramHeader64<LE>> {
        self.object().elf_program_headers().iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
    }

    /// The bytes that are loaded at `offset`, to the end of their segment.
    pub fn loaded_at(&self, offset: Offset) -> Option<&[u8]> {
        self.in_segments(self.loads(), offset)
    }

    /// As [`Self::loaded_at`], among some of this file's segments.
    pub fn in_segments<'a>(
        &self,
        mut segments: impl Iterator<Item = &'a elf::ProgramHeader64<LE>>,
        offset: Offset,
    ) -> Option<&[u8]> {
        segments.find_map(|load| {
            let skipped = usize::try_from(offset.0.checked_sub(load.p_vaddr(LE))?).ok()?;
            load.data(LE, self.bytes()).ok()?.get(skipped..).filter(|rest| !rest.is_empty())
        })
    }
}
