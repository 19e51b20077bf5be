//! What links say to each other. Numbers are little-endian.

use fabtrace_transport_system::{MAX_PIECES, Region, Span};

use crate::operation::{Failure, Label};
use crate::ring::Header;

/// A rendezvous is named by its sender's `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A whole message, as the payload.
    Eager {
        label: Label,
        wants_ack: bool,
    },
    /// A message that stays with its sender until it is matched. The payload is its [`Extent`].
    Announce {
        label: Label,
    },
    /// Asks for the [`Extent`] in the payload, as chunks.
    Request,
    /// Offers the sender a part of the copying: whoever takes `ticket` first does the [`Extent`].
    Share {
        ticket: u64,
    },
    /// The sender has copied its share.
    Written {
        id: u64,
        len: u64,
    },
    Chunk {
        id: u64,
        offset: u64,
    },
    /// The receiver needs the sender's buffer no more.
    Done {
        id: u64,
    },
    /// The oldest eager message that wanted this has arrived.
    Ack,
    /// Allows this many more bytes of eager messages.
    Credit {
        bytes: u64,
    },
    /// A piece of a write to a window, as the payload.
    Put {
        key: u64,
        address: u64,
    },
    /// Asks for a piece of a window. The payload is its length, in four bytes.
    Get {
        key: u64,
        address: u64,
    },
    /// An atomic update of a window. The payload is its request.
    Update {
        key: u64,
        address: u64,
    },
    /// Answers a `Get`, or an update that fetches. A refusal has no payload.
    Got {
        len: u64,
    },
    /// Ends a read, a write or an update.
    Settle {
        data: Option<u64>,
    },
    Settled {
        denied: bool,
    },
    /// The endpoint closes in good order.
    Goodbye,
}

const TAGGED: u16 = 1 << 8;
const HAS_DATA: u16 = 1 << 9;
const WANTS_ACK: u16 = 1 << 10;

#[inline(always)]
fn label(Header { kind, words: [a, b], .. }: Header) -> Label {
    Label { tag: (kind & TAGGED != 0).then_some(a), data: (kind & HAS_DATA != 0).then_some(b) }
}

impl Frame {
    #[inline(always)]
    pub fn header(self, payload: usize) -> Header {
        let flag = |set: bool, flag: u16| if set { flag } else { 0 };
        let labelled = |kind: u16, Label { tag, data }| {
            (
                kind | flag(tag.is_some(), TAGGED) | flag(data.is_some(), HAS_DATA),
                [tag.unwrap_or(0), data.unwrap_or(0)],
            )
        };
        let (kind, words) = match self {
            Self::Eager { label, wants_ack } => labelled(1 | flag(wants_ack, WANTS_ACK), label),
            Self::Announce { label } => labelled(2, label),
            Self::Request => (3, [0, 0]),
            Self::Share { ticket } => (4, [ticket, 0]),
            Self::Written { id, len } => (5, [id, len]),
            Self::Chunk { id, offset } => (6, [id, offset]),
            Self::Done { id } => (7, [id, 0]),
            Self::Ack => (8, [0, 0]),
            Self::Credit { bytes } => (9, [bytes, 0]),
            Self::Goodbye => (10, [0, 0]),
            Self::Put { key, address } => (11, [key, address]),
            Self::Get { key, address } => (12, [key, address]),
            Self::Got { len } => (13, [len, 0]),
            Self::Settle { data } => labelled(14, Label { tag: None, data }),
            Self::Settled { denied } => (15, [denied.into(), 0]),
            Self::Update { key, address } => (16, [key, address]),
        };
        Header { kind, len: payload as u32, words }
    }

    /// The label of an eager message that wants no acknowledgement, which nearly every frame is.
    #[inline(always)]
    pub fn plain_eager(header: Header) -> Option<Label> {
        (header.kind & !(TAGGED | HAS_DATA) == 1).then(|| label(header))
    }

    pub fn parse(header @ Header { kind, words: [a, b], .. }: Header) -> Result<Self, Failure> {
        let label = label(header);
        Ok(match kind as u8 {
            1 => Self::Eager { label, wants_ack: kind & WANTS_ACK != 0 },
            2 => Self::Announce { label },
            3 => Self::Request,
            4 => Self::Share { ticket: a },
            5 => Self::Written { id: a, len: b },
            6 => Self::Chunk { id: a, offset: b },
            7 => Self::Done { id: a },
            8 => Self::Ack,
            9 => Self::Credit { bytes: a },
            10 => Self::Goodbye,
            11 => Self::Put { key: a, address: b },
            12 => Self::Get { key: a, address: b },
            13 => Self::Got { len: a },
            14 => Self::Settle { data: label.data },
            15 => Self::Settled { denied: a != 0 },
            16 => Self::Update { key: a, address: b },
            _ => return Err(Failure::Garbled),
        })
    }
}

/// A range of a rendezvous message and, for a single copy, where it lies in the speaker's memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Extent {
    pub id: u64,
    pub range: std::ops::Range<usize>,
    pub regions: Vec<Region>,
}

impl Extent {
    pub fn to_bytes(&self) -> Vec<u8> {
        let regions = self.regions.iter().flat_map(|region| [region.address, region.len]);
        let words = [self.id, self.range.start as u64, self.range.end as u64].into_iter().chain(regions);
        let mut bytes = Vec::with_capacity(24 + 16 * self.regions.len());
        words.for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
        bytes
    }

    pub fn parse(payload: Span) -> Result<Self, Failure> {
        let bytes = payload.to_vec();
        let ([id, start, end, regions @ ..], []) = bytes.as_chunks::<8>() else {
            return Err(Failure::Garbled);
        };
        let word = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes);
        if word(start) > word(end) || regions.len() > 2 * MAX_PIECES {
            return Err(Failure::Garbled);
        }
        let regions =
            regions.as_chunks().0.iter().map(|[at, len]| Region { address: word(at), len: word(len) });
        Ok(Self { id: word(id), range: word(start) as usize..word(end) as usize, regions: regions.collect() })
    }
}
