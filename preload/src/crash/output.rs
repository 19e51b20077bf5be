//! Where the lines and the record go.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};

use fabtrace_record::{Ending, Process, Record, summary};
use fabtrace_recorder::{EXTENSION, line_of};

use super::state::{DYING, REPORTED};
use crate::{process, recorder, settings};

/// A reader that has stopped reading must not cost us the record.
const STDERR_PATIENCE_MS: i32 = 300;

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

/// Whether what is printed goes anywhere. Programs often send all ranks but one to `/dev/null`.
pub fn is_heard() -> bool {
    process::has_stderr()
        && std::fs::read_link("/proc/self/fd/2").is_ok_and(|path| path != Path::new("/dev/null"))
}

pub fn say(process: &Process, text: &str) {
    print(&format!("{}{}\n", summary::tag(process), text.replace(char::is_control, "?")));
}

/// Writes this process's own record. Its last makes its flight recorder's file needless.
pub fn store(record: &Record) -> io::Result<PathBuf> {
    let stored = append(&record.process, EXTENSION, &line_of(record));
    // Not sooner: the launcher may kill the process at any moment.
    if record.ending != Some(Ending::Running) {
        recorder::retire();
    }
    stored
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
    // The kind alone, since `strerror` takes the locale's lock.
    with_a_descriptor(|| fabtrace_recorder::append(dir, process, extension, line))
        .map_err(|error| io::Error::other(format!("{}: {}", dir.display(), error.kind())))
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
        if DYING.is_set() || REPORTED.is_set() {
            libc::close(limit.rlim_cur.saturating_sub(1).try_into().unwrap_or(-1));
        }
    }
    open()
}
