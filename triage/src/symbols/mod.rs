//! Names, inlined frames and source lines, from the binaries and debug files on this machine.
//!
//! A file is believed only if it is the build that ran: a wrong name is worse than none.

mod callers;
mod debuginfod;
mod demangle;
mod dwarf;
mod elf;
mod module;
mod search;
mod stacks;
mod table;

use std::collections::BTreeSet;

pub use self::callers::{name_callers, name_producers};
pub use self::demangle::demangle;
pub use self::elf::{ElfFile, map_regular_file};
pub use self::module::{Code, ModuleFiles};
pub use self::search::{Absence, Search, Wanted};
pub use self::stacks::name_frames;

/// One warning for the modules that were rebuilt and one for those that are gone, given their paths and what
/// is lost with them.
pub fn absence_warnings(absences: &[(String, Absence)], loss: &str) -> Vec<String> {
    const LISTED: usize = 4;
    let (mut rebuilt, mut missing) = (BTreeSet::new(), BTreeSet::new());
    for (path, absence) in absences {
        match absence {
            Absence::Rebuilt(file) => rebuilt.insert(file.display().to_string()),
            Absence::Missing => missing.insert(path.clone()),
        };
    }
    let warning = |(paths, state): (BTreeSet<String>, &str)| {
        let mut list = paths.iter().take(LISTED).cloned().reduce(|list, path| format!("{list}, {path}"))?;
        if paths.len() > LISTED {
            list += &format!(" and {} more", paths.len() - LISTED);
        }
        Some(format!("{state}: {list}; give the job's own files with --exe or --sysroot for {loss}"))
    };
    [
        (rebuilt, "rebuilt or replaced since the job ran, so not trusted"),
        (missing, "not found on this machine"),
    ]
    .into_iter()
    .filter_map(warning)
    .collect()
}
