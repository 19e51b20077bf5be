//! Core dumps. Each becomes the record that the library would have written.

mod calls;
mod complete;
mod dump;
mod environment;
mod first_fault;
mod layout;
mod modules;
mod notes;
mod space;
mod unpack;
mod witness;
mod x86_64;

#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::Result;

pub use self::complete::complete;
use self::dump::Dump;
use crate::evidence::Evidence;
use crate::symbols::{Search, map_regular_file};

/// `content` is the core, decompressed. It is read only if `path` can't simply be mapped.
///
/// Once all inputs are read and their frames named, [`complete`] must follow.
pub fn read(
    source: &str,
    path: Option<&Path>,
    content: impl Read,
    search: &Search,
    evidence: &mut Evidence,
) -> Result<()> {
    let modified =
        path.and_then(|path| path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok());
    let mapped = path.and_then(|path| map_regular_file(path).ok());
    let bytes = match mapped.filter(|bytes| bytes.starts_with(&object::elf::ELFMAG)) {
        Some(bytes) => bytes,
        None => {
            let unpacked = unpack::unpack(content)?;
            evidence.warnings.extend(unpacked.interruption.map(|reason| format!("{source}: {reason}")));
            unpacked.bytes
        }
    };
    let dumped_ns = modified.map(|since| since.as_nanos() as u64);
    witness::add(source, &Dump::parse(&bytes)?, search, dumped_ns, evidence);
    Ok(())
}
