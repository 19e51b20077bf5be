//! A segment with a ring for each direction. The socket that brought it stays, to tell of the peer's death.

use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use fabtrace_transport_system::{Mapping, Process, Socket, Source};

use super::Listener;
use crate::frame::Frame;
use crate::operation::Failure;
use crate::ring::{Geometry, INLINE, Reader, Words, Writer};

/// The bytes of a ring's circle: for an endpoint's first peers, and for those of a crowded node.
const CIRCLES: [usize; 2] = [256 << 10, 32 << 10];
/// Each side has a line at the segment's start, with these words.
const SIDE: usize = 64;
const OWN_ADDRESS: usize = 0;
const TICKET: usize = 8;
const GOODBYE: usize = 16;
/// Up to this, copying in and out of the ring beats a system call that copies once.
pub const TWO_COPIES_WIN: usize = 8 << 10;
const FRAMES_PER_READ: usize = 64;

impl Words for Mapping {
    #[inline(always)]
    fn load(&self, offset: usize, order: Ordering) -> u64 {
        self.word(offset).load(order)
    }

    #[inline(always)]
    fn store(&self, offset: usize, value: u64, order: Ordering) {
        self.word(offset).store(value, order);
    }
}

fn rings(bytes: usize) -> [Geometry; 2] {
    let first = Geometry { start: 2 * SIDE, cells: (bytes / 128).min(512), bytes };
    [first, Geometry { start: first.end(), ..first }]
}

enum Attach {
    Untried(Process),
    Works(Process),
    Denied,
}

pub struct SharedWire {
    memory: Mapping,
    reader: Reader,
    writer: Writer,
    pub(super) eager_limit: usize,
    pub(super) socket: Socket,
    /// 0 for the side that made the segment, 1 for the other.
    side: usize,
    attach: Attach,
    tickets: u64,
}

impl SharedWire {
    /// Gives the segment too, to be sent to the peer. `peer` is absent if single copies are unwanted.
    pub fn create(socket: Socket, peer: Option<Process>, crowded: bool) -> io::Result<(Self, OwnedFd)> {
        let rings = rings(CIRCLES[usize::from(crowded)]);
        let (memory, file) = Mapping::create(rings[1].end())?;
        Ok((Self::new(memory, rings, 0, socket, peer), file))
    }

    pub fn join(socket: Socket, peer: Option<Process>, file: &OwnedFd) -> Option<Self> {
        let memory = Mapping::open(file).ok()?;
        let rings = CIRCLES.map(rings).into_iter().find(|rings| rings[1].end() == memory.size())?;
        Some(Self::new(memory, rings, 1, socket, peer))
    }

    fn new(
        memory: Mapping,
        rings: [Geometry; 2],
        side: usize,
        socket: Socket,
        peer: Option<Process>,
    ) -> Self {
        let own = memory.word(side * SIDE + OWN_ADDRESS);
        own.store(own.as_ptr() as u64, Relaxed);
        let (writer, reader) = (Writer::new(rings[side]), Reader::new(rings[1 - side]));
        let eager_limit = (32 << 10).min(writer.max_payload());
        let attach = peer.map_or(Attach::Denied, Attach::Untried);
        Self { memory, reader, writer, eager_limit, socket, side, attach, tickets: 0 }
    }

    #[inline(always)]
    pub fn write(&mut self, frame: Frame, source: &Source, range: Range<usize>) -> bool {
        let len = range.len();
        let Some(slot) = self.writer.reserve(&self.memory, len) else { return false };
        self.memory.write(slot.payload, source, range);
        self.writer.publish(&self.memory, slot, frame.header(len));
        true
    }

    #[inline(always)]
    pub fn claim_ahead(&mut self) {
        self.writer.claim_ahead(&self.memory);
    }

    /// Chunks are a small part of the ring, so that both sides copy at once.
    pub(super) fn write_chunk(&mut self, id: u64, source: &Source, range: Range<usize>) -> usize {
        let len = range.len().min(self.writer.max_payload() / 4);
        let frame = Frame::Chunk { id, offset: range.start as u64 };
        if self.write(frame, source, range.start..range.start + len) { len } else { 0 }
    }

    #[inline(always)]
    pub fn is_quiet(&self) -> bool {
        self.reader.is_empty(&self.memory)
    }

    #[inline(always)]
    pub(super) fn read(&mut self, listener: &mut impl Listener) -> Result<bool, Failure> {
        let mut count = 0;
        while count < FRAMES_PER_READ
            && let Some((header, slot)) = self.reader.peek(&self.memory).map_err(|_| Failure::Garbled)?
        {
            listener.frame(header, self.memory.span(slot.payload, header.len as usize))?;
            self.reader.pass(slot);
            // The writer may be waiting for the room of a long one.
            if header.len as usize > INLINE {
                self.reader.release(&self.memory);
            }
            count += 1;
        }
        self.reader.release(&self.memory);
        Ok(count > 0)
    }

    pub fn peer_is_alive(&self) -> bool {
        self.socket.receive(&mut [0]).is_ok()
    }

    /// A word rather than a frame, since the ring may be full.
    pub fn say_goodbye(&self) {
        self.memory.store(self.side * SIDE + GOODBYE, 1, Release);
    }

    pub fn peer_said_goodbye(&self) -> bool {
        self.memory.load((1 - self.side) * SIDE + GOODBYE, Acquire) != 0
    }

    /// The peer, if its memory is within reach. The first call reads a word whose value is known,
    /// since a process id or an address can mean something else in a container or under an emulator.
    pub fn attached(&mut self) -> Option<Process> {
        if let Attach::Untried(peer) = self.attach {
            let address = self.memory.load((1 - self.side) * SIDE + OWN_ADDRESS, Relaxed);
            if address == 0 {
                // The peer hasn't joined yet.
                return None;
            }
            let works = peer.read_word(address).is_ok_and(|word| word == address);
            self.attach = if works { Attach::Works(peer) } else { Attach::Denied };
        }
        if let Attach::Works(peer) = self.attach { Some(peer) } else { None }
    }

    /// Puts out a ticket that exactly one side can take. It guards no memory, so it needs no ordering
    /// beyond that of the frame which tells of it.
    pub fn issue_ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.memory.store(self.side * SIDE + TICKET, self.tickets, Relaxed);
        self.tickets
    }

    pub fn take_own_ticket(&self, ticket: u64) -> bool {
        self.take(self.side, ticket)
    }

    pub fn take_peers_ticket(&self, ticket: u64) -> bool {
        self.take(1 - self.side, ticket)
    }

    fn take(&self, side: usize, ticket: u64) -> bool {
        self.memory.word(side * SIDE + TICKET).compare_exchange(ticket, 0, Relaxed, Relaxed).is_ok()
    }
}
