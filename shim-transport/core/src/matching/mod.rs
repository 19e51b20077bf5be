//! Pairs messages with receives: always the oldest that fits.
//!
//! A queue is a plain list for as long as matches are found near its front, as nearly all are. Once a
//! search would go further, the list's tail moves to ordered maps, which cost a logarithm and no scan.

mod list;
mod posted;
mod unexpected;

pub use posted::Posted;
pub use unexpected::Unexpected;

/// How far a list is searched, and how much of it stays when its tail moves.
const SEARCHED: usize = 64;
const KEPT: usize = 8;

/// An endpoint's number for one of its peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PeerId(pub u32);

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub source: PeerId,
    pub tag: u64,
}

/// What a receive accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub source: Option<PeerId>,
    pub tag: u64,
    /// Bits of the tag that don't count.
    pub ignore: u64,
}

/// The parts of an envelope that a pattern looks at. An MPI uses only a handful of shapes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    directed: bool,
    ignore: u64,
}

/// Equal for a pattern and an envelope, seen through the pattern's shape, exactly when they match.
type Key = (u64, Option<PeerId>);

impl Shape {
    fn key(self, envelope: Envelope) -> Key {
        (envelope.tag & !self.ignore, self.directed.then_some(envelope.source))
    }
}

impl Pattern {
    #[inline(always)]
    fn accepts(&self, envelope: Envelope) -> bool {
        (self.tag ^ envelope.tag) & !self.ignore == 0
            && self.source.is_none_or(|source| source == envelope.source)
    }

    fn shape(&self) -> Shape {
        Shape { directed: self.source.is_some(), ignore: self.ignore }
    }

    fn key(&self) -> Key {
        (self.tag & !self.ignore, self.source)
    }
}
