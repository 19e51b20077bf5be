//! The recorder of a running process.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use fabtrace_record::Record;
use serde::{Deserialize, Serialize};

use crate::cgroup::OomCounter;
use crate::folder;
use crate::ring::{self, Ring, WORDS};

pub const SIZE: usize = WORDS * size_of::<AtomicU64>();
/// With less than this free, `/dev/shm` is left to the MPI.
const ROOM: u64 = 16 << 20;
/// How long a dead process's recorder waits to be collected.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// What a collector can't learn once the process is gone.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub dir: OsString,
    pub parent: u32,
    pub oom: Option<OomCounter>,
    pub record: Record,
}

/// It is never unmapped, and a forked child doesn't have it.
pub struct Recorder {
    words: &'static [AtomicU64; WORDS],
    path: Option<PathBuf>,
    header: Mutex<Option<Header>>,
}

impl Recorder {
    /// `record` describes the process, and `dir` is where its record should go if it is killed. Where no file
    /// can be had, the recorder is plain memory.
    pub fn start(dir: Option<&Path>, record: Record) -> Option<Self> {
        for path in folder::older_than(KEPT_FOR).iter().filter(|path| folder::open_if_dead(path).is_some()) {
            fs::remove_file(path).ok();
        }
        let Some((dir, recorder)) = dir.and_then(|dir| Some((dir, Self::in_file()?))) else {
            return Some(Self {
                words: map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?,
                path: None,
                header: None.into(),
            });
        };
        let parent = std::os::unix::process::parent_id();
        let mut header = Header { dir: dir.into(), parent, oom: OomCounter::of_this_process(), record };
        recorder.put_header(&mut header);
        Some(Self { header: Some(header).into(), ..recorder })
    }

    /// Changes what the record will say of the process if it is killed.
    pub fn amend(&self, change: impl FnOnce(&mut Record)) {
        if let Ok(Some(header)) = self.header.try_lock().as_deref_mut() {
            change(&mut header.record);
            self.put_header(header);
        }
    }

    fn put_header(&self, header: &mut Header) {
        while !ring::put(self.ring().header(), header) {
            let variables = &mut header.record.environment;
            let Some(longest) = variables.iter().max_by_key(|(_, value)| value.len()) else { break };
            variables.remove(&longest.0.clone());
        }
    }

    fn in_file() -> Option<Self> {
        let path = has_room().then(folder::new_path)?;
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&path).ok()?;
        let words = lock_and_map(&file);
        if words.is_none() {
            fs::remove_file(&path).ok();
        }
        Some(Self { words: words?, path: Some(path), header: None.into() })
    }

    pub fn ring(&self) -> Ring<'static> {
        Ring(self.words)
    }

    /// From now on the recorder dies with the process.
    pub fn remove_file(&self) {
        self.path.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

fn has_room() -> bool {
    let (mut space, mut limit) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each call fills in its struct when it succeeds.
    unsafe {
        libc::statfs(folder::FOLDER.as_ptr(), space.as_mut_ptr()) == 0
            && space.assume_init().f_bavail.saturating_mul(space.assume_init().f_bsize as u64) >= ROOM
            // Growing a file past this limit would kill the process.
            && libc::getrlimit(libc::RLIMIT_FSIZE, limit.as_mut_ptr()) == 0
            && limit.assume_init().rlim_cur >= SIZE as u64
    }
}

/// The mapping keeps the lock, so the program never sees a descriptor of ours.
fn lock_and_map(file: &File) -> Option<&'static [AtomicU64; WORDS]> {
    file.try_lock().ok()?;
    // SAFETY: the call takes numbers. With its pages reserved, the file can't raise SIGBUS.
    let is_reserved = unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, SIZE as i64) } == 0;
    is_reserved.then(|| map(libc::MAP_SHARED, file.as_raw_fd()))?
}

fn map(flags: i32, descriptor: i32) -> Option<&'static [AtomicU64; WORDS]> {
    // SAFETY: a new mapping disturbs nothing, is zeroed and aligned, and stays for good.
    unsafe {
        let start =
            libc::mmap(std::ptr::null_mut(), SIZE, libc::PROT_READ | libc::PROT_WRITE, flags, descriptor, 0);
        (start != libc::MAP_FAILED).then(|| {
            libc::madvise(start, SIZE, libc::MADV_DONTFORK);
            &*start.cast()
        })
    }
}
