//! The words through which loaded modules reach other modules' functions, and changing them.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};

use crate::modules;

const PAGE: usize = 4096;
const STB_WEAK: u8 = 2;

/// Tags of a dynamic section.
const DT_PLTRELSZ: usize = 2;
pub const DT_STRTAB: usize = 5;
pub const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// One word that the loader fills with the address of another module's symbol. It is valid while its module is loaded.
pub struct Import {
    name: *const c_char,
    pub is_weak: bool,
    word: *mut usize,
    /// The loader has made its page read-only.
    is_sealed: bool,
}

impl Import {
    pub fn name(&self) -> &CStr {
        // SAFETY: it points into the module's string table.
        unsafe { CStr::from_ptr(self.name) }
    }

    pub fn place(&self) -> *const c_void {
        self.word.cast()
    }

    pub fn target(&self) -> usize {
        // SAFETY: the word is in the module's data.
        unsafe { self.word.read_volatile() }
    }

    /// # Safety
    /// `target` must do for every use that the module makes of the symbol, and the loader must have finished with
    /// the module.
    pub unsafe fn set(&self, target: usize) {
        let page = (self.word as usize & !(PAGE - 1)) as *mut c_void;
        // SAFETY: the caller's promise. The word is aligned, and its page is writable by then.
        unsafe {
            if !self.is_sealed
                || libc::syscall(libc::SYS_mprotect, page, PAGE, libc::PROT_READ | libc::PROT_WRITE) == 0
            {
                AtomicUsize::from_ptr(self.word).store(target, Relaxed);
            }
            if self.is_sealed {
                libc::syscall(libc::SYS_mprotect, page, PAGE, libc::PROT_READ);
            }
        }
    }
}

/// Those that are filled in as the module is loaded. Only they can be tested or copied.
pub fn addresses(module: &dl_phdr_info) -> impl Iterator<Item = Import> {
    // The relative ones come first, and name no symbol.
    in_table(module, DT_RELA, DT_RELASZ, entry(module, DT_RELACOUNT).unwrap_or_default())
}

/// Those too that only calls go through.
fn all(module: &dl_phdr_info) -> impl Iterator<Item = Import> {
    addresses(module).chain(in_table(module, DT_JMPREL, DT_PLTRELSZ, 0))
}

fn in_table(
    module: &dl_phdr_info,
    start: usize,
    size: usize,
    skipped: usize,
) -> impl Iterator<Item = Import> {
    let base = module.dlpi_addr as usize;
    let address = |tag| table(module, tag);
    let tables = || {
        let count = entry(module, size)? / size_of::<Elf64_Rela>();
        // SAFETY: the loader has read this table too.
        let relocations = unsafe { std::slice::from_raw_parts(address(start)? as *const Elf64_Rela, count) };
        Some((relocations.get(skipped..)?, address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)?))
    };
    tables().into_iter().flat_map(move |(relocations, symbols, names)| {
        relocations.iter().filter_map(move |relocation| {
            // SAFETY: as above, for the symbol that a relocation names. Number 0 is a blank one.
            let symbol = unsafe { &*symbols.add((relocation.r_info >> 32) as usize) };
            // With a value, the module's stub is the function's address for all, and a replacement would call itself.
            ((symbol.st_shndx, symbol.st_value) == (0, 0) && symbol.st_name != 0 && relocation.r_addend == 0)
                .then_some(())?;
            let word = base + relocation.r_offset as usize;
            let mut segments = modules::segments(module).iter();
            let is_data =
                |segment: &Elf64_Phdr| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W != 0;
            segments.find(|segment| is_data(segment) && span(module, segment).contains(&word))?;
            word.is_multiple_of(size_of::<usize>()).then(|| Import {
                name: (names + symbol.st_name as usize) as *const c_char,
                is_weak: symbol.st_info >> 4 == STB_WEAK,
                word: word as *mut usize,
                is_sealed: segment(module, libc::PT_GNU_RELRO)
                    .is_some_and(|sealed| (sealed.start / PAGE..sealed.end / PAGE).contains(&(word / PAGE))),
            })
        })
    })
}

/// Where the table lies that a tag of the dynamic section names.
pub fn table(module: &dl_phdr_info, tag: usize) -> Option<usize> {
    let base = module.dlpi_addr as usize;
    // The loader has added the base, except where the dynamic section is read-only.
    entry(module, tag).map(|value| if value < base { value + base } else { value })
}

fn entry(module: &dl_phdr_info, wanted: usize) -> Option<usize> {
    let section = segment(module, libc::PT_DYNAMIC)?;
    // SAFETY: a dynamic section is pairs of words, and the loader has read it too.
    let entries =
        unsafe { std::slice::from_raw_parts(section.start as *const [usize; 2], section.len() / 16) };
    entries.iter().take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted).map(|[_, value]| *value)
}

fn segment(module: &dl_phdr_info, kind: u32) -> Option<Range<usize>> {
    modules::segments(module)
        .iter()
        .find(|segment| segment.p_type == kind)
        .map(|segment| span(module, segment))
}

fn span(module: &dl_phdr_info, segment: &Elf64_Phdr) -> Range<usize> {
    let start = module.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
    start..start + segment.p_memsz as usize
}

/// Sends the calls to each named function to its replacement, but not ours, nor those of the library whose name
/// starts with `except`.
///
/// # Safety
/// Each replacement must have its function's type.
pub unsafe fn redirect(replacements: &[(&CStr, *const c_void)], except: &str) {
    let mut found = Vec::new();
    modules::each(|module| {
        let name = modules::file_name(module);
        if !name.starts_with(except.as_bytes()) && !modules::holds(module, redirect as *const c_void) {
            found.extend(all(module).filter_map(|import| {
                let (_, replacement) = replacements.iter().find(|(name, _)| *name == import.name())?;
                Some((import, *replacement))
            }));
        }
    });
    modules::wait_for_loader();
    // SAFETY: the caller's promise.
    found.iter().for_each(|(import, replacement)| unsafe { import.set(*replacement as usize) });
}
