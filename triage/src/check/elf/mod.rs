//! A program or library on disk, as the loader will see it.

mod layout;
mod links;

use std::path::{self, Path, PathBuf};
use std::{fs, io};

use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, NoteIterator, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol};

pub use self::layout::{Layout, Slot};
pub use self::links::{ExportKind, Import, Links};
use crate::symbols::{ElfFile, ModuleFiles, Search, map_regular_file};

type Parsed<'a> = ElfFile64<'a, LE>;

pub struct Elf {
    pub file: ElfFile,
    pub links: Links,
}

/// Why a file can't be checked. It reads as the rest of a sentence that starts with the file's name.
#[derive(Debug)]
pub enum Unusable {
    Unreadable(io::Error),
    /// The loader passes over such a file and searches on.
    Foreign(String),
    Malformed(String),
    /// The loader takes it, but nothing tells its code from its data.
    Opaque,
}

impl std::fmt::Display for Unusable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unreadable(error) => write!(f, "can't be read: {error}"),
            Self::Foreign(machine) => write!(f, "is for {machine}, and fabtrace checks only x86-64 files"),
            Self::Malformed(reason) => f.write_str(reason),
            Self::Opaque => f.write_str("can't be checked: its section table has been stripped"),
        }
    }
}

impl From<object::Error> for Unusable {
    fn from(error: object::Error) -> Self {
        Self::Malformed(format!("is a damaged ELF file: {error}"))
    }
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self, Unusable> {
        let bytes = map_regular_file(path).map_err(Unusable::Unreadable)?;
        vet(&bytes)?;
        let links = Links::read(&Parsed::parse(&bytes)?)?;
        Ok(Self { file: ElfFile::new(path, bytes).map_err(Unusable::Unreadable)?, links })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The folder that it lies in, once links are followed.
    pub fn real_folder(&self) -> PathBuf {
        fs::canonicalize(self.path())
            .ok()
            .and_then(|path| Some(path.parent()?.to_owned()))
            .unwrap_or_default()
    }

    /// What `$ORIGIN` stands for. The loader follows links to a program, but not to a library.
    pub fn origin(&self) -> PathBuf {
        let as_found = path::absolute(self.path()).ok().filter(|_| !self.is_program());
        as_found.and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_else(|| self.real_folder())
    }

    /// The name that the loader and backtraces give it.
    pub fn name(&self) -> String {
        let file_name = || self.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.links.soname.clone().unwrap_or_else(file_name)
    }

    /// Whether some text stands among its constants.
    pub fn holds(&self, text: &str) -> bool {
        self.file
            .section(".rodata")
            .is_some_and(|constants| memchr::memmem::find(&constants, text.as_bytes()).is_some())
    }

    /// Whether it has an entry point of its own. glibc has one too, but is a library by its name.
    pub fn is_program(&self) -> bool {
        self.links.is_executable && self.links.soname.is_none()
    }

    /// The compilers that built it, with their flags where those were recorded.
    pub fn producers(&self) -> Vec<String> {
        let debug =
            ElfFile::open(self.path()).map(|file| ModuleFiles::of(&Search::default(), file).producers());
        let switches = self.file.section(".GCC.command.line").unwrap_or_default();
        let switches = String::from_utf8_lossy(&switches);
        debug
            .unwrap_or_default()
            .into_iter()
            .chain(switches.split_terminator('\0').map(str::to_owned))
            .collect()
    }

    /// A word of the `.note.gnu.property` note.
    pub fn property(&self, kind: u32) -> Option<u32> {
        let section = self.file.section(".note.gnu.property")?;
        let notes = NoteIterator::<FileHeader64<LE>>::new(LE, 8, &section).ok()?;
        let properties = notes.map_while(Result::ok).filter_map(|note| note.gnu_properties(LE));
        let mut properties = properties.flat_map(|properties| properties.map_while(Result::ok));
        properties.find(|property| property.pr_type() == kind)?.data_u32(LE).ok()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.links.exports(name)
            || self.file.object().symbol_by_name(name).is_some_and(|symbol| !symbol.is_undefined())
    }

    /// Whether it defines or imports a symbol, whether linked statically or not.
    pub fn mentions(&self, name: &str) -> bool {
        self.links.imports.iter().any(|import| import.name == name) || self.defines(name)
    }

    pub fn layout(&self) -> Layout<'_> {
        Layout::read(&self.file.object())
    }
}

/// Names what is wrong with a file that is not a whole x86-64 program or library.
fn vet(bytes: &[u8]) -> Result<(), Unusable> {
    let refuse = |reason: &str| Err(Unusable::Malformed(reason.to_owned()));
    match bytes {
        [] => return refuse("is empty"),
        [b'#', b'!', ..] => return refuse("is a script, not an ELF file: check the program that it starts"),
        _ if bytes.starts_with(b"!<arch>") => {
            return refuse("is a static library, not an ELF file: check a program that is linked with it");
        }
        _ if !bytes.starts_with(&elf::ELFMAG) => return refuse("is not an ELF file"),
        _ => {}
    }
    let cut_short = |size: u64| {
        refuse(&format!("is cut short: it has {} bytes, and its headers describe {size}", bytes.len()))
    };
    let Ok((header, _)) = object::pod::from_bytes::<FileHeader64<LE>>(bytes) else {
        return cut_short(size_of::<FileHeader64<LE>>() as u64);
    };
    let machine = match header.e_ident.data {
        elf::ELFDATA2MSB => header.e_machine(LE).swap_bytes(),
        _ => header.e_machine(LE),
    };
    if machine != elf::EM_X86_64 || header.e_ident.class != elf::ELFCLASS64 {
        return Err(Unusable::Foreign(machine_name(machine)));
    }
    match header.e_type(LE) {
        elf::ET_EXEC | elf::ET_DYN => {}
        elf::ET_CORE => return refuse("is a core dump: give it to `fabtrace triage`"),
        _ => return refuse("is an object file: check the program or library that it is linked into"),
    }
    let table_end =
        |start: u64, count: u16, size: u16| start.saturating_add(u64::from(count) * u64::from(size));
    let segments = header.program_headers(LE, bytes).unwrap_or_default().iter();
    let size = segments
        .map(|segment| segment.p_offset(LE).saturating_add(segment.p_filesz(LE)))
        .chain([table_end(header.e_phoff(LE), header.e_phnum(LE), header.e_phentsize(LE))])
        .fold(table_end(header.e_shoff(LE), header.e_shnum(LE), header.e_shentsize(LE)), u64::max);
    if size > bytes.len() as u64 {
        return cut_short(size);
    }
    if header.e_shoff(LE) == 0 {
        return Err(Unusable::Opaque);
    }
    Ok(())
}

fn machine_name(machine: u16) -> String {
    match machine {
        elf::EM_386 | elf::EM_X86_64 => "32-bit x86",
        elf::EM_AARCH64 => "AArch64",
        elf::EM_ARM => "32-bit Arm",
        elf::EM_PPC | elf::EM_PPC64 => "POWER",
        elf::EM_RISCV => "RISC-V",
        elf::EM_S390 => "IBM Z",
        elf::EM_LOONGARCH => "LoongArch",
        elf::EM_CUDA => "an NVIDIA GPU",
        elf::EM_AMDGPU => "an AMD GPU",
        _ => return format!("another architecture (ELF machine {machine})"),
    }
    .to_owned()
}
