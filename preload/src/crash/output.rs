//! Where the lines and the record go.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use fabtrace_record::{Process, Record, summary};

use crate::{process, settings};

/// A reader that has stopped reading must not cost us the record.
const STDERR_PATIENCE_MS: i32 = 300;
const NAME_LIMIT: usize = 100;

/// One write, so that the lines of different ranks don't mix.
pub fn print(line: &str) {
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: both calls get the true length of what they are given.
    unsafe {
        if process::has_stderr() && libc::poll(&raw mut stderr, 1, STDERR_PATIENCE_MS) == 1 {
            libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        }
    }
}

pub fn say(process: &Process, text: &str) {
    print(&format!("{}{}\n", summary::tag(process), text.replace(char::is_control, "?")));
}

/// Appends the record to the one file of its job and host.
///
/// A large job would swamp a shared file system with a file for each rank. A file for the whole job won't
/// do either: over NFS, appends from different hosts overwrite each other.
pub fn store(record: &Record) -> io::Result<PathBuf> {
    append(&record.process, "jsonl", &line_of(record))
}

fn line_of(record: &Record) -> Vec<u8> {
    let mut line = serde_json::to_vec(record).unwrap_or_default();
    line.push(b'\n');
    line
}

pub(super) fn send_and_exit(pipe: i32, record: &Record) {
    // SAFETY: the process is a trial copy, which owns the pipe and must run nothing more of the program's.
    unsafe {
        File::from_raw_fd(pipe).write_all(&line_of(record)).ok();
        libc::syscall(libc::SYS_exit_group, 0);
    }
}

pub fn append(process: &Process, extension: &str, line: &[u8]) -> io::Result<PathBuf> {
    let dir = settings::get().dir().ok_or(io::ErrorKind::InvalidFilename).map_err(io::Error::from)?;
    let part = |text: &Option<String>| -> String {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "-_.".contains(letter) { letter } else { '_' }
        };
        text.as_deref().unwrap_or("unknown").chars().take(NAME_LIMIT).map(safe).collect()
    };
    let path = dir.join(format!("{}.{}.{extension}", part(&process.job), part(&process.host)));
    let append = || {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut options = OpenOptions::new();
        options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let mut file = with_a_descriptor(|| options.open(&path))?;
        // In a folder that others can write to, the name may have been taken to read our record.
        let found = file.metadata()?;
        // SAFETY: the call takes nothing and can't fail.
        if !found.is_file() || found.uid() != unsafe { libc::geteuid() } && found.mode() & 0o022 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        file.write_all(line)
    };
    // The kind alone, since `strerror` takes the locale's lock.
    append().map_err(|error| io::Error::other(format!("{}: {}", dir.display(), error.kind())))?;
    Ok(path)
}

/// Runs `open`, making room for one more descriptor if the process has used them all.
pub fn with_a_descriptor<T>(mut open: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    match open() {
        Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {}
        result => return result,
    }
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls read and write `limit`, or take a number.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit);
        if limit.rlim_cur < limit.rlim_max {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_cur + 1, ..limit });
            let result = open();
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
            return result;
        }
        // Only a process that is sure to die can spare one of its own.
        if super::DYING.is_set() || super::REPORTED.is_set() {
            libc::close(limit.rlim_cur.saturating_sub(1).try_into().unwrap_or(-1));
        }
    }
    open()
}
