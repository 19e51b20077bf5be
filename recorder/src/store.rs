use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fabtrace_record::{Process, Record, launch};

use crate::folder;

pub const EXTENSION: &str = "jsonl";
const NAME_LIMIT: usize = 100;
/// A job of up to so many hosts has a file for each, and a larger one has so many files for all.
pub const FILE_LIMIT: u32 = 256;
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_millis(3);

/// Appends the record to the file of its job and host.
///
/// A large job would swamp a shared file system with a file for each rank. A file for the whole job won't
/// do either: over NFS, appends from different hosts overwrite each other unless they queue for a lock.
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
    let is_shared = process.hosts.is_some_and(|hosts| hosts > FILE_LIMIT);
    let group = || format!("hosts-{:03}", launch::hash(&part(&process.host)) % u64::from(FILE_LIMIT));
    let owner = if is_shared { group() } else { part(&process.host) };
    let path = dir.join(format!("{}.{owner}.{extension}", part(&process.job)));
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let mut file = options.open(&path)?;
    // In a folder that others can write to, the name may have been taken to read our record.
    let found = file.metadata()?;
    if !found.is_file() || found.uid() != folder::user() && found.mode() & 0o022 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    if is_shared {
        take_turn(&file);
    }
    file.write_all(line)?;
    Ok(path)
}

/// NFS learns a file's true length as it grants a lock, and sends the data before it gives the lock up. Lustre is
/// often mounted without locks, and needs none to append.
fn take_turn(file: &File) {
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < LOCK_PATIENCE {
        std::thread::sleep(LOCK_RETRY);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use super::*;

    fn process(rank: u32, size: u32, per_host: u32) -> Process {
        let variables = [("RANK", rank), ("SIZE", size), ("LOCAL_SIZE", per_host)]
            .map(|(name, value)| (format!("OMPI_COMM_WORLD_{name}"), value.to_string()));
        Process { host: Some(format!("node{:05}", rank / per_host)), ..launch::identify(&variables.into()) }
    }

    #[test]
    fn ten_thousand_ranks_make_few_files_on_few_hosts_or_many() {
        const SIZE: u32 = 10_000;
        for (per_host, expected) in [(100, 100), (40, 250), (4, FILE_LIMIT), (1, FILE_LIMIT)] {
            let dir = tempfile::tempdir().unwrap();
            let write = |rank| {
                store(dir.path(), &Record { process: process(rank, SIZE, per_host), ..Record::default() })
            };
            std::thread::scope(|scope| {
                for first in 0..4 {
                    scope.spawn(move || {
                        (first..SIZE).step_by(4).try_for_each(|rank| write(rank).map(drop)).unwrap()
                    });
                }
            });
            let files: Vec<_> = fs::read_dir(&dir)
                .unwrap()
                .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
                .collect();
            let rank = |line| fabtrace_record::read(line).unwrap().record.process.rank.unwrap();
            let ranks: BTreeSet<_> = files.iter().flat_map(|text| text.lines().map(rank)).collect();
            assert_eq!((files.len() as u32, ranks.len() as u32), (expected, SIZE), "{per_host} to a host");
        }
    }

    #[test]
    fn a_shared_file_is_written_in_turn_but_a_stuck_holder_loses_no_record() {
        let (dir, process) = (tempfile::tempdir().unwrap(), process(0, 1000, 1));
        let path = append(dir.path(), &process, EXTENSION, b"1").unwrap();
        let holder = File::open(&path).unwrap();
        holder.lock().unwrap();
        let start = Instant::now();
        append(dir.path(), &process, EXTENSION, b"2").unwrap();
        assert!(start.elapsed() >= LOCK_PATIENCE && fs::read(path).unwrap() == b"12");
    }
}
