//! What the fuzzers check, and the samples that they start from. This API is internal.
//!
//! The programs in `targets/` only hand these to libFuzzer, so the usual lints and tests cover all else.

pub mod core;
pub mod log;
pub mod record;
mod report;
pub mod rules;
pub mod wire;

use std::fs;
use std::path::{Path, PathBuf};

pub struct Target {
    name: &'static str,
    seeds: fn() -> Vec<Vec<u8>>,
    /// Panics on a fault.
    pub check: fn(&[u8]),
}

impl Target {
    /// Puts the seeds where cargo-fuzz looks for them.
    pub fn sow(&self) {
        let corpus = project("fuzz/corpus").join(self.name);
        fs::create_dir_all(&corpus).unwrap();
        for (number, seed) in (self.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The content of each file under a folder of the project.
fn texts_under(folder: &str) -> impl Iterator<Item = String> {
    let entries = walkdir::WalkDir::new(project(folder)).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|file| fs::read_to_string(file.path()).unwrap())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_seeds_and_passes_on_them(target: Target) {
        const TRIED: usize = 16;
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{}", target.name);
        seeds.iter().step_by(seeds.len().div_ceil(TRIED)).for_each(|seed| (target.check)(seed));
    }

    #[test]
    fn the_targets_that_need_no_core() {
        [log::TARGET, record::TARGET, rules::TARGET, wire::TARGET]
            .into_iter()
            .for_each(has_seeds_and_passes_on_them);
    }

    #[test]
    #[ignore = "needs the kernel's cores"]
    fn the_core_target() {
        has_seeds_and_passes_on_them(core::TARGET);
    }
}
