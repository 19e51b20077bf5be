//! Carries frames in order, both ways, between two endpoints.

mod shared;
mod stream;

use std::ops::Range;

use fabtrace_transport_system::{Socket, Source, Span, Target};
pub use shared::SharedWire;
pub use stream::{Scratch, StreamWire, parse};

use crate::frame::Frame;
use crate::operation::Failure;
use crate::ring::Header;

/// Takes what a wire reads.
pub trait Listener {
    fn frame(&mut self, header: Header, payload: Span) -> Result<(), Failure>;

    /// Lets `fill` put bytes of `range` straight into rendezvous `id`. Both give the count.
    fn fill(
        &mut self,
        id: u64,
        range: Range<usize>,
        fill: impl FnOnce(&mut Target) -> Result<usize, Failure>,
    ) -> Result<usize, Failure>;
}

pub enum Wire {
    Shared(SharedWire),
    Stream(StreamWire),
}

impl Wire {
    pub fn socket(&self) -> &Socket {
        match self {
            Self::Shared(wire) => &wire.socket,
            Self::Stream(wire) => &wire.socket,
        }
    }

    /// The longest payload of any frame but a chunk.
    #[inline(always)]
    pub fn eager_limit(&self) -> usize {
        match self {
            Self::Shared(wire) => wire.eager_limit,
            Self::Stream(_) => stream::EAGER_LIMIT,
        }
    }

    /// Whether a message of `len` bytes is best sent at once.
    pub fn suits_eager(&mut self, len: usize) -> bool {
        len <= self.eager_limit()
            && match self {
                Self::Shared(wire) => len <= shared::TWO_COPIES_WIN || wire.attached().is_none(),
                Self::Stream(_) => true,
            }
    }

    /// Takes the whole frame, or none of it.
    #[inline(always)]
    pub fn write(&mut self, frame: Frame, payload: &Source) -> bool {
        match self {
            Self::Shared(wire) => wire.write(frame, payload, 0..payload.size()),
            Self::Stream(wire) => wire.write(frame.header(payload.size()), payload),
        }
    }

    /// Takes the start of `range`, and says how much. The next call must go on from there.
    pub fn write_chunk(&mut self, id: u64, source: &Source, range: Range<usize>) -> usize {
        match self {
            Self::Shared(wire) => wire.write_chunk(id, source, range),
            Self::Stream(wire) => wire.write_chunk(id, source, range),
        }
    }

    /// Whether all that was taken will reach the peer with no more help from this process.
    #[inline(always)]
    pub fn flush(&mut self) -> bool {
        match self {
            Self::Shared(_) => true,
            Self::Stream(wire) => wire.flush(),
        }
    }

    /// Whether a read is known to be in vain.
    #[inline(always)]
    pub fn is_quiet(&self) -> bool {
        match self {
            Self::Shared(wire) => wire.is_quiet(),
            Self::Stream(_) => false,
        }
    }

    /// Reads a bounded amount, and says whether there was any.
    #[inline(always)]
    pub fn read(&mut self, scratch: &mut Scratch, listener: &mut impl Listener) -> Result<bool, Failure> {
        match self {
            Self::Shared(wire) => wire.read(listener),
            Self::Stream(wire) => wire.read(scratch, listener),
        }
    }
}
