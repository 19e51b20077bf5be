//! Function names from symbol tables.

use std::io::Read;

use fabtrace_record::Offset;
use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};

use super::ElfFile;

const MINI_DEBUG_INFO_LIMIT: u64 = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Function<'a> {
    pub symbol: &'a str,
    pub start: Offset,
    is_local: bool,
}

impl Function<'_> {
    /// Of several aliases, the one that a caller would write ranks lowest: `MPI_Init`, not `PMPI_Init`.
    fn rank(&self) -> impl Ord {
        let is_in_capitals = !self.symbol.contains(char::is_lowercase);
        (self.is_local, self.symbol.starts_with('_'), is_in_capitals, self.symbol.len(), self.symbol)
    }
}

/// The function around each of `sites`, which ascend. One pass over the tables is faster than sorting them.
pub(super) fn functions_at<'a>(files: &[&'a ElfFile], sites: &[Offset]) -> Vec<Option<Function<'a>>> {
    let mut found: Vec<Option<Function>> = vec![None; sites.len()];
    for object in files.iter().map(|file| file.object()) {
        for table in [object.elf_symbol_table(), object.elf_dynamic_symbol_table()] {
            let is_function = |symbol: &&elf::Sym64<LE>| {
                matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC) && !symbol.is_undefined(LE)
            };
            for symbol in table.iter().filter(is_function) {
                let start = Offset(symbol.st_value(LE));
                let first = sites.partition_point(|&site| site < start);
                let covered = sites[first..].iter().take_while(|site| site.0 - start.0 < symbol.st_size(LE));
                for best in &mut found[first..first + covered.count()] {
                    let Ok(Ok(name)) = symbol.name(LE, table.strings()).map(str::from_utf8) else { break };
                    let function = Function { symbol: name, start, is_local: symbol.is_local() };
                    if !name.is_empty() && best.is_none_or(|best| function.rank() < best.rank()) {
                        *best = Some(function);
                    }
                }
            }
        }
    }
    found
}

/// The compressed symbol table that Red Hat's and SUSE's stripped binaries carry.
pub(super) fn mini_debug_info(binary: &ElfFile) -> Option<ElfFile> {
    let compressed = binary.section(".gnu_debugdata")?;
    let mut bytes = Vec::new();
    lzma_rust2::XzReader::new(&*compressed, false)
        .take(MINI_DEBUG_INFO_LIMIT)
        .read_to_end(&mut bytes)
        .ok()?;
    ElfFile::new(binary.path(), bytes).ok()
}
