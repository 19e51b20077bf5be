//! Memory that belongs to the application or is shared with a peer.
//!
//! Others may write to it at any time, so it is only ever copied or changed atomically: no other Rust
//! reference points into it.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use libc::iovec;

use crate::Region;
use crate::pieces::{Pieces, parts};

/// Contiguous bytes that can be copied from.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    start: *const u8,
    len: usize,
    owner: PhantomData<&'a [u8]>,
}

impl<'a> From<&'a [u8]> for Span<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), owner: PhantomData }
    }
}

impl Span<'_> {
    /// # Safety
    /// The bytes must be readable for the span's lifetime.
    #[inline(always)]
    pub(crate) unsafe fn new(start: *const u8, len: usize) -> Self {
        Self { start, len, owner: PhantomData }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.len
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len);
        // SAFETY: the span is readable, and the copy fills all of the new allocation.
        unsafe {
            ptr::copy_nonoverlapping(self.start, bytes.as_mut_ptr(), self.len);
            bytes.set_len(self.len);
        }
        bytes
    }
}

/// `ptr::copy`, without a call for a number or two.
///
/// # Safety
/// As for `ptr::copy`.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: as the caller promises. The two words cover the bytes, and are read before either is written.
    unsafe {
        if (8..=16).contains(&len) {
            let words = [0, len - 8].map(|at| (at, from.add(at).cast::<u64>().read_unaligned()));
            words.into_iter().for_each(|(at, word)| to.add(at).cast::<u64>().write_unaligned(word));
        } else {
            ptr::copy(from, to, len);
        }
    }
}

/// Bytes to send.
pub struct Source<'a>(Pieces, PhantomData<&'a [u8]>);

impl<'a> From<&'a [u8]> for Source<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self(
            Pieces::One(iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }),
            PhantomData,
        )
    }
}

impl Source<'_> {
    /// # Safety
    /// The pieces must stay readable until the source is dropped.
    #[inline(always)]
    pub unsafe fn new(pieces: &[iovec]) -> Self {
        Self(Pieces::new(pieces), PhantomData)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    pub fn slice(&self, range: Range<usize>) -> Source<'_> {
        Source(self.0.cut(range), PhantomData)
    }

    /// Where the bytes are, for a peer that copies them itself.
    pub fn regions(&self) -> impl Iterator<Item = Region> {
        self.0.regions(0..usize::MAX)
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size()];
        self.read(0, &mut bytes);
        bytes
    }

    /// Copies from `offset` on, until the source or `into` ends.
    #[inline(always)]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `into` is writable for the length of the range.
        unsafe { self.copy(offset..offset + into.len(), into.as_mut_ptr()) }
    }

    /// # Safety
    /// `to` must be writable for the length of `range`.
    #[inline(always)]
    pub(crate) unsafe fn copy(&self, range: Range<usize>, mut to: *mut u8) {
        if let Pieces::One(piece) = self.0
            && range.end <= piece.iov_len
        {
            // SAFETY: the range lies within the readable piece.
            return unsafe { copy(piece.iov_base.cast::<u8>().wrapping_add(range.start), to, range.len()) };
        }
        for part in self.parts(range) {
            // SAFETY: the parts are readable, and together no longer than the range.
            unsafe {
                ptr::copy(part.iov_base.cast(), to, part.iov_len);
                to = to.add(part.iov_len);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn parts(&self, range: Range<usize>) -> impl Iterator<Item = iovec> {
        self.0.parts(range)
    }
}

/// Room for bytes to be received.
pub struct Target(Pieces);

impl Target {
    /// # Safety
    /// The pieces must stay writable, and unused by Rust code, until the target and its splits are dropped.
    #[inline(always)]
    pub unsafe fn new(pieces: &[iovec]) -> Self {
        Self(Pieces::new(pieces))
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Where the first piece begins.
    #[inline(always)]
    pub fn address(&self) -> usize {
        match &self.0 {
            Pieces::One(piece) => piece.iov_base as usize,
            Pieces::Many(pieces) => pieces.first().map_or(0, |piece| piece.iov_base as usize),
        }
    }

    /// Where `range` lies, for a peer that fills it itself.
    pub fn regions(&self, range: Range<usize>) -> impl Iterator<Item = Region> {
        self.0.regions(range)
    }

    /// Copies `bytes` to `offset`, and drops those that don't fit.
    #[inline(always)]
    pub fn write(&mut self, offset: usize, bytes: Span) {
        let pieces = match &self.0 {
            Pieces::Many(pieces) => pieces,
            Pieces::One(piece) => {
                let (to, len) =
                    (piece.iov_base.cast::<u8>().wrapping_add(offset), piece.iov_len.saturating_sub(offset));
                // SAFETY: the span is readable, and the piece is writable for `len` from there.
                return unsafe { copy(bytes.start, to, bytes.len.min(len)) };
            }
        };
        let mut from = bytes.start;
        for part in parts(pieces, offset..offset.saturating_add(bytes.len)) {
            // SAFETY: the parts are writable, and together no longer than the readable span.
            unsafe {
                ptr::copy(from, part.iov_base.cast(), part.iov_len);
                from = from.add(part.iov_len);
            }
        }
    }

    /// Replaces the number of `width` bytes at `offset`, which is at most 8, and gives the old one. If it is aligned
    /// and in one piece, that is atomic for all who share the memory, and `change` may then run more than once.
    pub fn change_number(&mut self, offset: usize, width: usize, change: impl Fn(u64) -> u64) -> u64 {
        let range = offset..offset + width;
        let whole = self.0.parts(range.clone()).next().filter(|part| part.iov_len == width);
        let place = whole.map(|part| part.iov_base).filter(|place| place.addr().is_multiple_of(width));
        macro_rules! atomically {
            ($type:ident, $place:ident) => {{
                // SAFETY: the place is writable, aligned and of the type's size.
                let number = unsafe { $type::from_ptr($place.cast()) };
                let (Ok(old) | Err(old)) =
                    number.fetch_update(SeqCst, SeqCst, |old| Some(change(old.into()) as _));
                old.into()
            }};
        }
        match (place, width) {
            (Some(place), 1) => atomically!(AtomicU8, place),
            (Some(place), 2) => atomically!(AtomicU16, place),
            (Some(place), 4) => atomically!(AtomicU32, place),
            (Some(place), 8) => atomically!(AtomicU64, place),
            _ => {
                let mut old = [0; 8];
                Source(self.0.cut(range), PhantomData).read(0, &mut old[..width]);
                self.write(offset, change(u64::from_le_bytes(old)).to_le_bytes()[..width].into());
                u64::from_le_bytes(old)
            }
        }
    }

    /// Takes the first `len` bytes away, as a target of their own.
    pub fn split_front(&mut self, len: usize) -> Self {
        let front = match len {
            // An empty front still has an address.
            0 => Pieces::One(iovec { iov_base: self.address() as *mut _, iov_len: 0 }),
            _ => self.0.cut(0..len),
        };
        self.0 = self.0.cut(len..usize::MAX);
        Self(front)
    }

    #[inline(always)]
    pub(crate) fn parts(&mut self, range: Range<usize>) -> impl Iterator<Item = iovec> {
        self.0.parts(range)
    }
}
