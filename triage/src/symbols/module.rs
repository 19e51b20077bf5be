//! All that this machine has on one module.

use bstr::ByteSlice;
use fabtrace_record::Offset;
use fabtrace_record::owner::Owner;

use super::demangle::MAIN_PROGRAM;
use super::dwarf::{self, Place};
use super::{Absence, ElfFile, Search, Wanted, demangle, table};

/// A module's binary and debug files, each checked to be of the build that ran.
pub struct ModuleFiles {
    binary: Result<ElfFile, Absence>,
    debug: Option<ElfFile>,
    supplement: Option<ElfFile>,
    is_runtime: bool,
}

/// Machine code, from the start of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// Where `bytes` start. An instruction starts there too.
    pub start: Offset,
    pub bytes: Vec<u8>,
}

impl ModuleFiles {
    pub fn find(search: &Search, wanted: &Wanted) -> Self {
        Self::with_binary(search, wanted, search.binary(wanted))
    }

    /// For a file that is already in hand.
    pub fn of(search: &Search, binary: ElfFile) -> Self {
        let path = binary.path().to_string_lossy().into_owned();
        Self::with_binary(search, &Wanted { path: &path, ..Wanted::default() }, Ok(binary))
    }

    fn with_binary(search: &Search, wanted: &Wanted, binary: Result<ElfFile, Absence>) -> Self {
        let is_stripped = !binary.as_ref().is_ok_and(has_dwarf);
        let debug = is_stripped.then(|| search.debug_file(wanted, binary.as_ref().ok())).flatten();
        let is_runtime = Owner::of_module(wanted.path) == Owner::Runtime;
        let mut files = Self { binary, debug, supplement: None, is_runtime };
        files.supplement =
            files.with_dwarf().filter(|_| !is_runtime).and_then(|file| search.supplement(file));
        files
    }

    /// Why nothing is known of the module, if so.
    pub fn absence(&self) -> Option<&Absence> {
        self.binary.as_ref().err().filter(|_| self.debug.is_none())
    }

    /// The compilers that built it: DWARF's producers, which give flags too, then the `.comment` section.
    pub fn producers(&self) -> Vec<String> {
        let in_dwarf = self.with_dwarf().map(|file| dwarf::producers(file, self.supplement.as_ref()));
        let comment = self.files().find_map(|file| file.section(".comment")).unwrap_or_default();
        let comments = comment.split(|&byte| byte == 0).filter(|text| !text.is_empty());
        in_dwarf.into_iter().flatten().chain(comments.map(|text| text.to_str_lossy().into_owned())).collect()
    }

    /// The code up to `offset` and `after` bytes past it. x86 can be decoded only forwards, so it starts with
    /// the function, or at `offset` where no symbol tells that.
    pub fn code_around(&self, offset: Offset, after: usize) -> Option<Code> {
        let function = table::functions_at(&self.files().collect::<Vec<_>>(), &[offset]).pop()?;
        let start = function.map_or(offset, |function| function.start);
        let bytes = self.binary.as_ref().ok()?.loaded_at(start)?;
        let length = usize::try_from(offset.0 - start.0).ok()?.saturating_add(after);
        Some(Code { start, bytes: bytes[..length.min(bytes.len())].to_vec() })
    }

    /// The places of each of `sites`, which ascend. Each has one at least, the innermost first.
    pub(super) fn places(&self, sites: &[Offset]) -> Vec<Vec<Place>> {
        // Blame passes through a runtime to its caller, so nobody needs its lines, and inflating libc's DWARF
        // would take longer than all the rest of a diagnosis.
        let mut places = match self.with_dwarf().filter(|_| !self.is_runtime) {
            Some(file) => dwarf::places(file, self.supplement.as_ref(), sites),
            None => vec![Vec::new(); sites.len()],
        };
        let mini =
            self.binary.as_ref().ok().filter(|_| self.debug.is_none()).and_then(table::mini_debug_info);
        let files: Vec<_> = self.files().chain(&mini).collect();
        for (places, function) in places.iter_mut().zip(table::functions_at(&files, sites)) {
            // A symbol has the public name, and its scope, where DWARF may have neither.
            let outermost = places.pop().unwrap_or_default();
            let symbol = function.map(|function| demangle(function.symbol));
            let function =
                symbol.clone().filter(|name| name != MAIN_PROGRAM).or(outermost.function).or(symbol);
            places.push(Place { function, ..outermost });
        }
        places
    }

    /// The binary and the debug file, as far as they were found.
    pub fn files(&self) -> impl Iterator<Item = &ElfFile> {
        self.binary.iter().chain(&self.debug)
    }

    fn with_dwarf(&self) -> Option<&ElfFile> {
        self.files().find(|file| has_dwarf(file))
    }
}

fn has_dwarf(file: &ElfFile) -> bool {
    file.has_section(".debug_info")
}
