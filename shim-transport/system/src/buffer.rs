//! Memory that belongs to the application or is shared with a peer.
//!
//! Others may write to it at any time, so it is only ever copied: no Rust reference points into it.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use libc::iovec;

use crate::Region;

/// The most pieces that one buffer has.
pub const MAX_PIECES: usize = 8;

/// Contiguous bytes that can be copied from.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    start: *const u8,
    len: usize,
    owner: PhantomData<&'a [u8]>,
}

impl<'a> From<&'a [u8]> for Span<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), owner: PhantomData }
    }
}

impl Span<'_> {
    /// # Safety
    /// The bytes must be readable for the span's lifetime.
    #[inline]
    pub(crate) unsafe fn new(start: *const u8, len: usize) -> Self {
        Self { start, len, owner: PhantomData }
    }

    #[inline]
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

enum Pieces {
    One(iovec),
    Many(Box<[iovec]>),
}

// SAFETY: the addresses are of memory that is lent to the buffer, whichever thread holds it.
unsafe impl Send for Pieces {}

impl Pieces {
    #[inline]
    fn new(pieces: &[iovec]) -> Self {
        assert!(pieces.len() <= MAX_PIECES);
        if let [one] = pieces { Self::One(*one) } else { Self::Many(pieces.into()) }
    }

    #[inline]
    fn all(&self) -> &[iovec] {
        match self {
            Self::One(piece) => std::slice::from_ref(piece),
            Self::Many(pieces) => pieces,
        }
    }

    #[inline]
    fn size(&self) -> usize {
        match self {
            Self::One(piece) => piece.iov_len,
            Self::Many(pieces) => pieces.iter().map(|piece| piece.iov_len).sum(),
        }
    }

    /// The non-empty parts that lie in `range`, which is cut at the buffer's end.
    #[inline]
    fn parts(&self, range: Range<usize>) -> impl Iterator<Item = iovec> {
        let (mut skip, mut left) = (range.start, range.len());
        self.all().iter().filter_map(move |piece| {
            let skipped = skip.min(piece.iov_len);
            let iov_len = left.min(piece.iov_len - skipped);
            skip -= skipped;
            left -= iov_len;
            (iov_len > 0).then(|| iovec { iov_base: piece.iov_base.wrapping_byte_add(skipped), iov_len })
        })
    }

    fn cut(&self, range: Range<usize>) -> Self {
        let vector: Vector = self.parts(range).collect();
        Self::new(&vector.parts[..vector.count])
    }

    fn regions(&self, range: Range<usize>) -> impl Iterator<Item = Region> {
        self.parts(range).map(|part| Region { address: part.iov_base as u64, len: part.iov_len as u64 })
    }
}

/// An argument for a vectored system call: a buffer's parts, and room for a header.
pub(crate) struct Vector {
    pub parts: [iovec; MAX_PIECES + 1],
    pub count: usize,
}

impl FromIterator<iovec> for Vector {
    fn from_iter<I: IntoIterator<Item = iovec>>(parts: I) -> Self {
        let mut vector = Self { parts: [iovec { iov_base: ptr::null_mut(), iov_len: 0 }; _], count: 0 };
        for (slot, part) in vector.parts.iter_mut().zip(parts) {
            *slot = part;
            vector.count += 1;
        }
        vector
    }
}

/// Bytes to send.
pub struct Source<'a>(Pieces, PhantomData<&'a [u8]>);

impl<'a> From<&'a [u8]> for Source<'a> {
    #[inline]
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
    #[inline]
    pub unsafe fn new(pieces: &[iovec]) -> Self {
        Self(Pieces::new(pieces), PhantomData)
    }

    #[inline]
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

    /// Copies from `offset` on, until the source or `into` ends.
    #[inline]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `into` is writable for the length of the range.
        unsafe { self.copy(offset..offset + into.len(), into.as_mut_ptr()) }
    }

    /// # Safety
    /// `to` must be writable for the length of `range`.
    #[inline]
    pub(crate) unsafe fn copy(&self, range: Range<usize>, mut to: *mut u8) {
        for part in self.parts(range) {
            // SAFETY: the parts are readable, and together no longer than the range.
            unsafe {
                ptr::copy(part.iov_base.cast(), to, part.iov_len);
                to = to.add(part.iov_len);
            }
        }
    }

    #[inline]
    pub(crate) fn parts(&self, range: Range<usize>) -> impl Iterator<Item = iovec> {
        self.0.parts(range)
    }
}

/// Room for bytes to be received.
pub struct Target(Pieces);

impl Target {
    /// # Safety
    /// The pieces must stay writable, and unused by Rust code, until the target and its splits are dropped.
    #[inline]
    pub unsafe fn new(pieces: &[iovec]) -> Self {
        Self(Pieces::new(pieces))
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Where the first piece begins.
    #[inline]
    pub fn address(&self) -> usize {
        self.0.all().first().map_or(0, |piece| piece.iov_base as usize)
    }

    /// Where `range` lies, for a peer that fills it itself.
    pub fn regions(&self, range: Range<usize>) -> impl Iterator<Item = Region> {
        self.0.regions(range)
    }

    /// Copies `bytes` to `offset`, and drops those that don't fit.
    #[inline]
    pub fn write(&mut self, offset: usize, bytes: Span) {
        let mut from = bytes.start;
        for part in self.parts(offset..offset.saturating_add(bytes.len)) {
            // SAFETY: the parts are writable, and together no longer than the readable span.
            unsafe {
                ptr::copy(from, part.iov_base.cast(), part.iov_len);
                from = from.add(part.iov_len);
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

    #[inline]
    pub(crate) fn parts(&mut self, range: Range<usize>) -> impl Iterator<Item = iovec> {
        self.0.parts(range)
    }
}
