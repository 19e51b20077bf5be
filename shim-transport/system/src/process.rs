//! Cross-memory attach: copies straight between two processes.

use std::io;
use std::ops::Range;

use libc::{c_long, iovec};

use crate::pieces::{Vector, parts};
use crate::{Source, Target};

/// Bytes in some process's address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub address: u64,
    pub len: u64,
}

#[derive(Clone, Copy)]
pub struct Process(pub(crate) libc::pid_t);

impl Process {
    /// Fills `range` of `target` from the same range of the other process's `regions`.
    pub fn read(self, regions: &[Region], target: &mut Target, range: Range<usize>) -> io::Result<()> {
        let start = range.start;
        let local = |range| target.parts(range).collect();
        self.copy(libc::SYS_process_vm_readv, local, range, regions, start)
    }

    /// Fills the other process's `regions` from `range` of `source`.
    pub fn write(self, regions: &[Region], source: &Source, range: Range<usize>) -> io::Result<()> {
        self.copy(libc::SYS_process_vm_writev, |range| source.parts(range).collect(), range, regions, 0)
    }

    pub fn read_word(self, address: u64) -> io::Result<u64> {
        let mut word = 0u64;
        // SAFETY: `word` outlives the target, and isn't touched until that is dropped.
        let mut target = unsafe { Target::new(&[iovec { iov_base: (&raw mut word).cast(), iov_len: 8 }]) };
        self.read(&[Region { address, len: 8 }], &mut target, 0..8)?;
        drop(target);
        Ok(word)
    }

    /// Repeats `call`, which moves at most 2 GiB, starting `skip` bytes into `regions`.
    fn copy(
        self,
        call: c_long,
        mut local: impl FnMut(Range<usize>) -> Vector,
        mut range: Range<usize>,
        regions: &[Region],
        mut skip: usize,
    ) -> io::Result<()> {
        while !range.is_empty() {
            let (here, there) = (local(range.clone()), beyond(regions, skip));
            // SAFETY: the local parts come from a source when they are read, and from a target when
            // they are written. The kernel checks the remote ones.
            let moved = unsafe {
                libc::syscall(
                    call,
                    self.0,
                    here.parts.as_ptr(),
                    here.count,
                    there.parts.as_ptr(),
                    there.count,
                    0usize,
                )
            };
            match moved {
                ..0 => return Err(io::Error::last_os_error()),
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => (range.start, skip) = (range.start + moved as usize, skip + moved as usize),
            }
        }
        Ok(())
    }
}

fn beyond(regions: &[Region], skip: usize) -> Vector {
    let all: Vector =
        regions.iter().map(|it| iovec { iov_base: it.address as *mut _, iov_len: it.len as usize }).collect();
    parts(&all.parts, skip..usize::MAX).collect()
}
