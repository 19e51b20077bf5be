//! What a file asks of the loader, and what it offers to others.

use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::Parsed;

#[derive(Debug, Default)]
pub struct Links {
    pub is_executable: bool,
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// `-z nodefaultlib`
    pub skips_system_folders: bool,
    /// Whether functions are bound at start-up, not at their first call.
    pub binds_now: bool,
    pub imports: Vec<Import>,
    pub exports: Vec<Export>,
    /// Pairs of a library and a symbol version that it must define.
    pub versions_needed: Vec<(String, String)>,
    pub versions_defined: Vec<String>,
}

#[derive(Debug)]
pub struct Import {
    pub name: String,
    pub version: Option<String>,
    pub is_weak: bool,
    pub is_function: bool,
}

#[derive(Debug)]
pub struct Export {
    pub name: String,
    pub version: Option<String>,
    pub address: u64,
    pub kind: ExportKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportKind {
    Function,
    /// An IFUNC: the loader calls it to choose the real function.
    Resolver,
    Data,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Links {
    pub(super) fn read(file: &Parsed) -> object::Result<Self> {
        let mut links = Self::default();
        for segment in file.elf_program_headers() {
            if let Some(path) = segment.interpreter(LE, file.data())? {
                links.interpreter = Some(text(path));
            }
        }
        links.is_executable = links.interpreter.is_some() || file.elf_header().e_type(LE) == elf::ET_EXEC;
        links.read_dynamic(file)?;
        links.read_symbols(file)?;
        links.read_versions(file)?;
        Ok(links)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.exports.iter().any(|export| export.name == name)
    }

    fn read_dynamic(&mut self, file: &Parsed) -> object::Result<()> {
        let sections = file.elf_section_table();
        let Some((entries, strings)) = sections.dynamic(LE, file.data())? else { return Ok(()) };
        let strings = sections.strings(LE, file.data(), strings)?;
        for entry in entries {
            let string = || entry.string(LE, strings).map(text);
            let has = |flag: u32| entry.d_val(LE) & u64::from(flag) != 0;
            match entry.tag32(LE) {
                Some(elf::DT_NULL) => break,
                Some(elf::DT_NEEDED) => self.needed.push(string()?),
                Some(elf::DT_SONAME) => self.soname = Some(string()?),
                Some(elf::DT_RPATH) => self.rpath = Some(string()?),
                Some(elf::DT_RUNPATH) => self.runpath = Some(string()?),
                Some(elf::DT_FLAGS) => self.binds_now |= has(elf::DF_BIND_NOW),
                Some(elf::DT_FLAGS_1) => {
                    self.skips_system_folders = has(elf::DF_1_NODEFLIB);
                    self.binds_now |= has(elf::DF_1_NOW);
                    self.is_executable |= has(elf::DF_1_PIE);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_symbols(&mut self, file: &Parsed) -> object::Result<()> {
        let table = file.elf_dynamic_symbol_table();
        let versions = file.elf_section_table().versions(LE, file.data())?.unwrap_or_default();
        for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            let version = versions.version(versions.version_index(LE, index)).ok().flatten();
            let version = version.map(|version| text(version.name()));
            let name = text(table.symbol_name(LE, symbol)?);
            let kind = match symbol.st_type() {
                elf::STT_FUNC => ExportKind::Function,
                elf::STT_GNU_IFUNC => ExportKind::Resolver,
                _ => ExportKind::Data,
            };
            if symbol.is_undefined(LE) {
                let is_function = symbol.st_type() != elf::STT_OBJECT;
                self.imports.push(Import { name, version, is_weak: symbol.is_weak(), is_function });
            } else {
                self.exports.push(Export { name, version, address: symbol.st_value(LE), kind });
            }
        }
        Ok(())
    }

    fn read_versions(&mut self, file: &Parsed) -> object::Result<()> {
        let (sections, data) = (file.elf_section_table(), file.data());
        if let Some((mut libraries, strings)) = sections.gnu_verneed(LE, data)? {
            let strings = sections.strings(LE, data, strings)?;
            while let Some((library, mut versions)) = libraries.next()? {
                while let Some(version) = versions.next()? {
                    if version.vna_flags.get(LE) & elf::VER_FLG_WEAK == 0 {
                        let pair = (text(library.file(LE, strings)?), text(version.name(LE, strings)?));
                        self.versions_needed.push(pair);
                    }
                }
            }
        }
        if let Some((mut versions, strings)) = sections.gnu_verdef(LE, data)? {
            let strings = sections.strings(LE, data, strings)?;
            while let Some((_, mut names)) = versions.next()? {
                if let Some(name) = names.next()? {
                    self.versions_defined.push(text(name.name(LE, strings)?));
                }
            }
        }
        Ok(())
    }
}
