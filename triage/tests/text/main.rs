//! `triage` on text: the fixtures of each cause, backtrace formats, input as people keep it, and its limits.

mod backtraces;
mod bystanders;
mod causes;
mod circumstances;
mod comparisons;
mod details;
mod endings;
mod framing;
mod harnesses;
mod keeping;
mod limits;
mod records;
mod remedies;
mod reports;
mod signs_of_life;
mod speakers;
mod stacks;
mod surroundings;
mod threads;
mod transcripts;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fabtrace_triage::evidence::Evidence;
use fabtrace_triage::finding::{Diagnosis, Finding};
use fabtrace_triage::readers::text::Reader;
use fabtrace_triage::verdict;

static READER: LazyLock<Reader> = LazyLock::new(Reader::default);

fn read(text: impl AsRef<[u8]>) -> Evidence {
    let mut evidence = Evidence::default();
    READER.read("log", text.as_ref(), &mut evidence).unwrap();
    evidence
}

fn diagnose(text: impl AsRef<[u8]>) -> Diagnosis {
    verdict::diagnose(&read(text))
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// Takes `CAUSE/NAME`.
fn fixture(name: &str) -> String {
    fs::read_to_string(folder().join(name).with_extension("txt")).unwrap()
}

fn verdict_of(name: &str) -> Finding {
    diagnose(fixture(name)).verdict
}

/// The name of every fixture, sorted.
fn fixtures() -> Vec<String> {
    let files = walkdir::WalkDir::new(folder()).min_depth(2).sort_by_file_name();
    let name = |path: &Path| path.strip_prefix(folder()).unwrap().with_extension("").display().to_string();
    files.into_iter().map(|file| name(file.unwrap().path())).collect()
}
