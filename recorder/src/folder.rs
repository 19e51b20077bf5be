//! The recorders' files: `/dev/shm/fabtrace-UID-PID-NANOSECONDS`.

use std::ffi::CStr;
use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

pub const FOLDER: &CStr = c"/dev/shm";
const PATH: &str = "/dev/shm";

pub fn user() -> u32 {
    // SAFETY: the call takes nothing and can't fail.
    unsafe { libc::geteuid() }
}

fn prefix() -> String {
    format!("fabtrace-{}-", user())
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn new_path() -> PathBuf {
    Path::new(PATH).join(format!("{}{}-{}", prefix(), std::process::id(), now().as_nanos()))
}

/// This user's recorders that were started at least `age` ago.
pub fn older_than(age: Duration) -> Vec<PathBuf> {
    let (prefix, latest) = (prefix(), now().saturating_sub(age).as_nanos());
    let started = |name: &str| name.strip_prefix(&prefix)?.split_once('-')?.1.parse::<u128>().ok();
    let names = names().into_iter().filter(|name| started(name).is_some_and(|started| started <= latest));
    names.map(|name| Path::new(PATH).join(name)).collect()
}

/// Opens a recorder if its process is gone. A live one's mapping holds its lock.
pub fn open_if_dead(path: &Path) -> Option<File> {
    let file =
        OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    // Anyone can take a name here, and the file says where to write. An empty one is not locked yet.
    let found = file.metadata().ok()?;
    (found.is_file() && found.uid() == user() && found.len() > 0 && file.try_lock_shared().is_ok())
        .then_some(file)
}

/// `read_dir` would call `malloc`.
fn names() -> Vec<String> {
    const LENGTH_AT: usize = std::mem::offset_of!(libc::dirent64, d_reclen);
    const NAME_AT: usize = std::mem::offset_of!(libc::dirent64, d_name);
    let Ok(folder) = File::open(PATH) else { return Vec::new() };
    let (mut names, mut buffer) = (Vec::new(), vec![0_u8; 2 << 10]);
    let fill = |buffer: &mut [u8]| {
        // SAFETY: the kernel writes at most the length given.
        unsafe { libc::syscall(libc::SYS_getdents64, folder.as_raw_fd(), buffer.as_mut_ptr(), buffer.len()) }
    };
    while let filled @ 1.. = fill(&mut buffer) {
        let mut entries = &buffer[..filled as usize];
        while !entries.is_empty() {
            let (entry, rest) =
                entries.split_at(u16::from_ne_bytes([entries[LENGTH_AT], entries[LENGTH_AT + 1]]).into());
            names.extend(
                CStr::from_bytes_until_nul(&entry[NAME_AT..]).map(|name| name.to_string_lossy().into_owned()),
            );
            entries = rest;
        }
    }
    names
}
