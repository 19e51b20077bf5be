use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use fabtrace_record::{Process, Record};

use crate::folder;

pub const EXTENSION: &str = "jsonl";
const NAME_LIMIT: usize = 100;

/// Appends the record to the one file of its job and host.
///
/// A large job would swamp a shared file system with a file for each rank. A file for the whole job won't
/// do either: over NFS, appends from different hosts overwrite each other.
pub fn store(dir: &Path, record: &Record) -> io::Result<PathBuf> {
    append(dir, &record.process, EXTENSION, &line_of(record))
}

pub fn line_of(record: &Record) -> Vec<u8> {
    let mut line = serde_json::to_vec(record).unwrap_or_default();
    line.push(b'\n');
    line
}

/// As [`store`], for any line and kind of file.
pub fn append(dir: &Path, process: &Process, extension: &str, line: &[u8]) -> io::Result<PathBuf> {
    let part = |text: &Option<String>| -> String {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "-_.".contains(letter) { letter } else { '_' }
        };
        text.as_deref().unwrap_or("unknown").chars().take(NAME_LIMIT).map(safe).collect()
    };
    let path = dir.join(format!("{}.{}.{extension}", part(&process.job), part(&process.host)));
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let mut file = options.open(&path)?;
    // In a folder that others can write to, the name may have been taken to read our record.
    let found = file.metadata()?;
    if !found.is_file() || found.uid() != folder::user() && found.mode() & 0o022 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    file.write_all(line)?;
    Ok(path)
}
