//! Frames on a TCP connection: a header of three words, then the payload.

use std::io;
use std::ops::Range;

use fabtrace_transport_system::{Socket, Source};

use super::Listener;
use crate::frame::Frame;
use crate::operation::Failure;
use crate::ring::Header;

pub const EAGER_LIMIT: usize = 128 << 10;
const HEADER: usize = 24;
/// Other frames can pass only between chunks.
const CHUNK: usize = 4 << 20;
/// Up to this, copying a frame together is cheaper than a vectored send.
const SHORT_FRAME: usize = 256;
/// What is read without knowing where it belongs. The rest of a chunk goes straight to its buffer.
const BLIND_READ: usize = 16 << 10;

/// Room to read into, shared by an endpoint's wires so that a quiet one holds no buffer.
#[derive(Default)]
pub struct Scratch(Vec<u8>);

pub struct StreamWire {
    pub(super) socket: Socket,
    /// The end of a frame that the socket didn't take.
    unsent: Vec<u8>,
    /// The bytes that the chunk being written still lacks.
    chunk_owed: usize,
    /// The start of a frame whose end hasn't come.
    unparsed: Vec<u8>,
    /// What is still to come of the chunk being read.
    chunk_due: (u64, Range<usize>),
    /// A failed write is reported by `read`, once that has all that the peer sent.
    broken: Option<Failure>,
}

fn encode(header: Header) -> [u8; HEADER] {
    let mut bytes = [0; HEADER];
    bytes.copy_from_slice(header.pack().map(u64::to_le_bytes).as_flattened());
    bytes
}

fn decode(bytes: &[u8]) -> Option<Header> {
    let words: &[[u8; 8]; 3] = bytes.as_chunks().0.first_chunk()?;
    Some(Header::unpack(words.map(u64::from_le_bytes)))
}

impl StreamWire {
    pub fn new(socket: Socket) -> Self {
        Self {
            socket,
            unsent: Vec::new(),
            chunk_owed: 0,
            unparsed: Vec::new(),
            chunk_due: (0, 0..0),
            broken: None,
        }
    }

    fn sent(&mut self, result: io::Result<usize>) -> usize {
        result.unwrap_or_else(|error| {
            self.broken.get_or_insert(error.into());
            0
        })
    }

    pub(super) fn flush(&mut self) -> bool {
        if !self.unsent.is_empty() {
            let sent = self.sent(self.socket.send(&self.unsent));
            self.unsent = self.unsent.split_off(sent);
        }
        self.unsent.is_empty()
    }

    #[inline(never)]
    pub(super) fn write(&mut self, header: Header, payload: &Source) -> bool {
        if self.chunk_owed > 0 || !self.flush() {
            return false;
        }
        let (header, len) = (encode(header), HEADER + payload.size());
        let join = |whole: &mut [u8]| {
            whole[..HEADER].copy_from_slice(&header);
            payload.read(0, &mut whole[HEADER..]);
        };
        let sent = self.sent(match [0; SHORT_FRAME].get_mut(..len) {
            Some(whole) => {
                join(whole);
                self.socket.send(whole)
            }
            None => self.socket.send_from(&header, payload, 0..payload.size()),
        });
        if (1..len).contains(&sent) {
            let mut whole = vec![0; len];
            join(&mut whole);
            self.unsent = whole.split_off(sent);
        }
        sent > 0
    }

    pub(super) fn write_chunk(
        &mut self,
        id: u64,
        source: &Source,
        Range { start, end }: Range<usize>,
    ) -> usize {
        if !self.flush() {
            return 0;
        }
        let (len, header) = match self.chunk_owed {
            0 => {
                let len = CHUNK.min(end - start);
                (len, &encode(Frame::Chunk { id, offset: start as u64 }.header(len))[..])
            }
            owed => (owed, &[][..]),
        };
        let sent = self.sent(self.socket.send_from(header, source, start..start + len));
        let taken = sent.saturating_sub(header.len());
        if sent > 0 {
            self.unsent.extend(header.iter().skip(sent));
            self.chunk_owed = len - taken;
        }
        taken
    }

    #[inline(never)]
    pub(super) fn read(
        &mut self,
        scratch: &mut Scratch,
        listener: &mut impl Listener,
    ) -> Result<bool, Failure> {
        let result = if self.chunk_due.1.is_empty() {
            self.read_frames(scratch, listener)
        } else {
            let (id, range) = self.chunk_due.clone();
            let count =
                listener.fill(id, range.clone(), |target| Ok(self.socket.receive_into(target, range)?));
            count.inspect(|count| self.chunk_due.1.start += count)
        };
        match result {
            Ok(0) => self.broken.map_or(Ok(false), Err),
            Ok(_) => Ok(true),
            Err(failure) => Err(self.broken.unwrap_or(failure)),
        }
    }

    pub fn is_within_chunk(&self) -> bool {
        self.chunk_owed > 0
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    fn read_frames(
        &mut self,
        Scratch(room): &mut Scratch,
        listener: &mut impl Listener,
    ) -> Result<usize, Failure> {
        room.resize(HEADER + EAGER_LIMIT + BLIND_READ, 0);
        let kept = self.unparsed.len();
        let known = decode(&self.unparsed).map_or(kept, |header| HEADER + header.len as usize);
        let count = self.socket.receive(&mut room[kept..known + BLIND_READ])?;
        if kept + count < known || count == 0 {
            self.unparsed.extend_from_slice(&room[kept..kept + count]);
            return Ok(count);
        }
        room[..kept].copy_from_slice(&self.unparsed);
        self.unparsed = parse(&room[..kept + count], &mut self.chunk_due, listener)?.to_vec();
        Ok(count)
    }
}

/// Gives back the bytes of an unfinished frame.
pub fn parse<'a>(
    mut bytes: &'a [u8],
    chunk_due: &mut (u64, Range<usize>),
    listener: &mut impl Listener,
) -> Result<&'a [u8], Failure> {
    while let Some(header) = decode(bytes) {
        let (frame, len) = (Frame::parse(header)?, header.len as usize);
        let (payload, rest) = bytes[HEADER..].split_at(len.min(bytes.len() - HEADER));
        if let Frame::Chunk { id, offset } = frame {
            let end = (offset as usize).checked_add(len).ok_or(Failure::Garbled)?;
            *chunk_due = (id, offset as usize + payload.len()..end);
        } else if len > EAGER_LIMIT {
            return Err(Failure::Garbled);
        } else if payload.len() < len {
            break;
        }
        listener.frame(header, payload.into())?;
        bytes = rest;
    }
    Ok(bytes)
}
