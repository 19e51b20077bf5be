//! Addresses and lengths that make up a buffer. Nothing here touches the bytes.

use std::ops::Range;
use std::ptr;

use libc::iovec;

use crate::Region;

/// The most pieces that one buffer has.
pub const MAX_PIECES: usize = 8;

/// The non-empty parts that lie in `range`, which is cut at the end of the pieces.
pub(crate) fn parts(pieces: &[iovec], range: Range<usize>) -> impl Iterator<Item = iovec> {
    let (mut skip, mut left) = (range.start, range.len());
    pieces.iter().filter_map(move |piece| {
        let skipped = skip.min(piece.iov_len);
        let iov_len = left.min(piece.iov_len - skipped);
        skip -= skipped;
        left -= iov_len;
        (iov_len > 0).then(|| iovec { iov_base: piece.iov_base.wrapping_byte_add(skipped), iov_len })
    })
}

pub(crate) enum Pieces {
    One(iovec),
    Many(Box<[iovec]>),
}

// SAFETY: the addresses are of memory that is lent to the buffer, whichever thread holds it.
unsafe impl Send for Pieces {}

impl Pieces {
    #[inline(always)]
    pub fn new(pieces: &[iovec]) -> Self {
        assert!(pieces.len() <= MAX_PIECES);
        if let [one] = pieces { Self::One(*one) } else { Self::Many(pieces.into()) }
    }

    #[inline(always)]
    fn all(&self) -> &[iovec] {
        match self {
            Self::One(piece) => std::slice::from_ref(piece),
            Self::Many(pieces) => pieces,
        }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        match self {
            Self::One(piece) => piece.iov_len,
            Self::Many(pieces) => pieces.iter().map(|piece| piece.iov_len).sum(),
        }
    }

    #[inline(always)]
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = iovec> {
        parts(self.all(), range)
    }

    pub fn cut(&self, range: Range<usize>) -> Self {
        let vector: Vector = self.parts(range).collect();
        Self::new(&vector.parts[..vector.count])
    }

    pub fn regions(&self, range: Range<usize>) -> impl Iterator<Item = Region> {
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
