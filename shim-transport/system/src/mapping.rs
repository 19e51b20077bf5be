use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;

use rustix::fs::{self, FallocateFlags, Mode, OFlags};

use crate::{Source, Span};

/// Memory shared with one other process.
pub struct Mapping {
    start: *mut u8,
    len: usize,
    words: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// Makes a zeroed segment in /dev/shm. It never has a name, so it goes with its last user.
    /// Its pages are reserved now, so that a full file system is an error here and no SIGBUS later.
    pub fn create(len: usize) -> io::Result<(Self, OwnedFd)> {
        let flags = OFlags::TMPFILE | OFlags::EXCL | OFlags::RDWR | OFlags::CLOEXEC;
        let file = fs::open("/dev/shm", flags, Mode::RUSR | Mode::WUSR)?;
        rustix::io::retry_on_intr(|| fs::fallocate(&file, FallocateFlags::empty(), 0, len as u64))?;
        Ok((Self::open(&file)?, file))
    }

    pub fn open(file: &OwnedFd) -> io::Result<Self> {
        let len = fs::fstat(file)?.st_size as usize;
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_POPULATE);
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len, access, flags, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { start: start.cast(), len, words: len / 8 })
        }
    }

    pub fn size(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.start.wrapping_add(offset)
    }

    /// The word that holds the byte at `offset`.
    #[inline(always)]
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        let index = offset / 8;
        assert!(index < self.words);
        // SAFETY: the word is aligned, and mapped while `self` lives. The mapping isn't `Sync`, so no
        // thread of this process races with it.
        unsafe { AtomicU64::from_ptr(self.start.cast::<u64>().add(index)) }
    }

    #[inline(always)]
    pub fn span(&self, offset: usize, len: usize) -> Span<'_> {
        // SAFETY: `at` checks that the bytes are mapped, as they are while `self` lives.
        unsafe { Span::new(self.at(offset, len), len) }
    }

    /// Copies `range` of `source` to `offset`.
    #[inline(always)]
    pub fn write(&mut self, offset: usize, source: &Source, range: Range<usize>) {
        let to = self.at(offset, range.len());
        // SAFETY: `at` checks that the bytes are mapped, and they are writable.
        unsafe { source.copy(range, to) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping's own range, and no borrow of it is left.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}
