//! Which ELF files the process had loaded, and where.

use std::path::Path;

use fabtrace_record::image::Image;
use fabtrace_record::launch::Environment;
use fabtrace_record::{Address, Memory};
use object::elf;

use super::dump::Dump;
use super::notes::MappedFile;

const PAGE: u64 = 4096;
const PATH_LIMIT: usize = 4096;
/// A damaged list may be a loop.
const MODULE_LIMIT: usize = 8192;

#[derive(Clone, Debug)]
pub(super) struct Placement {
    pub path: String,
    pub start: Address,
    /// As far as it is known to reach without its headers.
    pub end: Address,
    pub is_executable: bool,
}

/// The files of the core's file table that are laid out as the loader does it, not as `mmap` of data is.
pub(super) fn by_file_table(dump: &Dump) -> Vec<Placement> {
    let entry = dump.notes.auxiliary(libc::AT_ENTRY);
    let mut placements = Vec::new();
    for run in
        dump.notes.files.chunk_by(|one, next| one.path == next.path && !is_loaded_again(dump, one, next))
    {
        let [first, .., last] = run else { continue };
        // gdb gives no segment, and so no permissions, for most code.
        let may_be_code = |at| dump.segment_at(at).is_none_or(|segment| segment.flags & elf::PF_X != 0);
        let may_be_elf = dump.array(first.range.start).is_none_or(|magic| magic == elf::ELFMAG);
        if first.starts_file && may_be_elf && run.iter().any(|file| may_be_code(file.range.start)) {
            let (start, end) = (first.range.start, last.range.end);
            let is_executable = entry.is_some_and(|entry| (start..end).contains(&entry));
            placements.push(Placement { path: first.path.clone(), start, end, is_executable });
        }
    }
    placements.truncate(MODULE_LIMIT);
    placements
}

/// Handlers that print a backtrace map a binary a second time, perhaps right before the first. But lld puts
/// several segments of a small library in its first page, each with other permissions than the last.
fn is_loaded_again(dump: &Dump, one: &MappedFile, next: &MappedFile) -> bool {
    let flags = |file: &MappedFile| dump.segment_at(file.range.start).map(|segment| segment.flags);
    next.starts_file && (!one.starts_file || one.range.end != next.range.start || flags(one) == flags(next))
}

/// For a core without a file table. Its program headers are in its first page.
pub(super) fn executable(dump: &Dump, variables: &Environment) -> Option<Placement> {
    let start = Address(dump.notes.auxiliary(libc::AT_PHDR)?.0 & !(PAGE - 1));
    let path = dump.notes.auxiliary(libc::AT_EXECFN).and_then(|at| dump.string(at, PATH_LIMIT));
    let path = path.map_or_else(|| "the program".to_owned(), |path| absolute(&path, variables));
    Some(Placement { path, start, end: dump.segment_at(start)?.range.end, is_executable: true })
}

/// The libraries in the loader's own list, for a core without a file table.
pub(super) fn by_link_map(
    memory: &impl Memory,
    executable: &Image,
    variables: &Environment,
) -> Vec<Placement> {
    // A `link_map` starts with its bias, its path, its dynamic section and the next one.
    let field =
        |entry: Address, index: u64| memory.u64(entry.plus(8 * index)).filter(|&word| word != 0).map(Address);
    let first = executable.loader_state().and_then(|state| field(state, 1));
    let placement = |entry| {
        let path = memory.string(field(entry, 1)?, PATH_LIMIT).filter(|path| path.contains('/'))?;
        let (start, end) = (field(entry, 0)?, field(entry, 2)?);
        Some(Placement { path: absolute(&path, variables), start, end, is_executable: false })
    };
    let entries = std::iter::successors(first, |&entry| field(entry, 3)).take(MODULE_LIMIT);
    let mut placements: Vec<_> = entries.filter_map(placement).collect();
    placements.sort_by_key(|placement| placement.start);
    placements.dedup_by_key(|placement| placement.start);
    placements
}

fn absolute(path: &str, variables: &Environment) -> String {
    let joined = Path::new(variables.get("PWD").map_or("", String::as_str)).join(path);
    joined.components().as_path().to_string_lossy().replace("/./", "/")
}
