//! A job's files in the folder of records.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The library starts the name of each file with its job's.
pub fn files_of(job: &str, folder: &Path) -> Vec<PathBuf> {
    let start = format!("{job}.");
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Output may hold secrets, so it is private to its owner, like the records.
pub fn store(folder: &Path, path: &Path, log: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(log)
}
