//! A queue from one process to another.
//!
//! Each record begins with a cell of half a cache line: a header of three words, then one of payload.
//! The reader polls the cell itself, so a short message moves one line, and two in a row share that.
//! A payload may run on to the end of its line. Longer ones lie in a circle of bytes behind the cells.
//! The ring hands out offsets, and its users copy the payloads.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

const LINE: usize = 64;
const CELL: usize = LINE / 2;
const HEADER: usize = 24;
/// The longest payload that can share its header's line.
pub const INLINE: usize = LINE - HEADER;
/// The reader's two counts, on a pair of lines of their own, since CPUs fetch lines in pairs.
const COUNTS: usize = 2 * LINE;
/// How far a writer claims ahead. With more, the reader takes the lines back before they are used.
const CLAIMED_CELLS: usize = 16;

/// Shared memory as atomic words at byte offsets, all zero at first.
pub trait Words {
    fn load(&self, offset: usize, order: Ordering) -> u64;
    fn store(&self, offset: usize, value: u64, order: Ordering);
}

/// What precedes a payload, in a ring or on a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: u16,
    pub len: u32,
    pub words: [u64; 2],
}

impl Header {
    /// Bits 16 to 31 of the first word are zero.
    #[inline(always)]
    pub(crate) fn pack(self) -> [u64; 3] {
        [u64::from(self.kind) | u64::from(self.len) << 32, self.words[0], self.words[1]]
    }

    #[inline(always)]
    pub(crate) fn unpack([first, a, b]: [u64; 3]) -> Self {
        Self { kind: first as u16, len: (first >> 32) as u32, words: [a, b] }
    }
}

/// Where a ring lies. `cells` and `bytes` are powers of two.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub start: usize,
    pub cells: usize,
    pub bytes: usize,
}

impl Geometry {
    pub const fn end(&self) -> usize {
        self.circle() + self.bytes
    }

    /// Any payload up to this fits an empty ring, wherever the last one ended.
    #[inline(always)]
    pub fn max_payload(&self) -> usize {
        self.bytes / 2
    }

    #[inline(always)]
    const fn circle(&self) -> usize {
        self.start + COUNTS + self.cells * CELL
    }

    #[inline(always)]
    fn cell(&self, at: Position) -> usize {
        self.start + COUNTS + (at.cells & (self.cells - 1)) * CELL
    }

    #[inline(always)]
    fn released(&self, memory: &impl Words) -> Position {
        // Acquire, each for its own area: the reader's copies end before we overwrite their source.
        let count = |offset| memory.load(offset, Acquire) as usize;
        Position { cells: count(self.start), bytes: count(self.start + 8) }
    }

    /// Differs from lap to lap, and on the first lap from fresh memory.
    #[inline(always)]
    fn stamp(&self, at: Position) -> u64 {
        if at.cells & self.cells == 0 { 1 << 16 } else { 2 << 16 }
    }

    /// Where the payload of the record at `at` lies, and where the next record is. No payload wraps.
    #[inline(always)]
    fn place(&self, at: Position, len: usize) -> Slot {
        let cells = at.cells + 1;
        if len <= CELL - HEADER || (len <= INLINE && at.cells.is_multiple_of(2)) {
            let cells = cells + usize::from(len > CELL - HEADER);
            return Slot { payload: self.cell(at) + HEADER, next: Position { cells, ..at } };
        }
        let to_end = self.bytes - (at.bytes & (self.bytes - 1));
        let begin = if len > to_end { at.bytes + to_end } else { at.bytes };
        let next = Position { cells, bytes: begin + len.next_multiple_of(LINE) };
        Slot { payload: self.circle() + (begin & (self.bytes - 1)), next }
    }
}

/// Totals since the ring was made.
#[derive(Clone, Copy, Default)]
struct Position {
    cells: usize,
    bytes: usize,
}

/// One record's place, from `reserve` to `publish`, or from `peek` to `pass`.
pub struct Slot {
    pub payload: usize,
    next: Position,
}

pub struct Writer {
    geometry: Geometry,
    written: Position,
    /// What the reader had released when we last looked, which we do only when we seem full.
    released: Position,
    /// Where the last line that was claimed begins, in cells.
    claimed: usize,
}

impl Writer {
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, written: Position::default(), released: Position::default(), claimed: 0 }
    }

    pub fn max_payload(&self) -> usize {
        self.geometry.max_payload()
    }

    #[inline(always)]
    pub fn reserve(&mut self, memory: &impl Words, len: usize) -> Option<Slot> {
        let Geometry { cells, bytes, .. } = self.geometry;
        let slot = self.geometry.place(self.written, len);
        // The writer takes a line only when all of it is free.
        let fits = |released: Position| {
            slot.next.cells.next_multiple_of(2).wrapping_sub(released.cells) <= cells
                && slot.next.bytes.wrapping_sub(released.bytes) <= bytes
        };
        self.has_room(memory, fits).then_some(slot)
    }

    /// Whether what the reader has released is `enough`.
    #[inline(always)]
    fn has_room(&mut self, memory: &impl Words, enough: impl Fn(Position) -> bool) -> bool {
        if !enough(self.released) {
            self.released = self.geometry.released(memory);
        }
        enough(self.released)
    }

    /// Stores into the next few lines, unless that was done already.
    ///
    /// The reader's cache holds them, from the last lap or because it reads ahead. Stores in quick succession win
    /// them back together, while each record's own store would wait for its line alone. It is for streams only:
    /// the reader must then fetch a line just to find it empty, which would delay an answer.
    #[inline(always)]
    pub fn claim_ahead(&mut self, memory: &impl Words) {
        if self.written.cells >= self.claimed {
            self.claim(memory);
        }
    }

    #[inline(never)]
    fn claim(&mut self, memory: &impl Words) {
        let next_line = self.written.cells.next_multiple_of(2);
        self.claimed = next_line + CLAIMED_CELLS.min(self.geometry.cells / 4).next_multiple_of(2);
        let (end, cells) = (self.claimed + 2, self.geometry.cells);
        if self.has_room(memory, |released| end.wrapping_sub(released.cells) <= cells) {
            // The reader polls the very next line, and would only take it again.
            for cells in (next_line + 2..=self.claimed).step_by(2) {
                memory.store(self.geometry.cell(Position { cells, bytes: 0 }) + 8, 0, Relaxed);
            }
        }
    }

    #[inline(always)]
    pub fn publish(&mut self, memory: &impl Words, slot: Slot, header: Header) {
        let (cell, [first, a, b]) = (self.geometry.cell(self.written), header.pack());
        if !slot.next.cells.is_multiple_of(2) {
            // The reader looks there next, and an old payload might pass for a stamp.
            memory.store(cell + CELL, 0, Relaxed);
        }
        memory.store(cell + 8, a, Relaxed);
        memory.store(cell + 16, b, Relaxed);
        // Release: whoever sees the stamp sees the rest of the header, and the payload.
        memory.store(cell, first | self.geometry.stamp(self.written), Release);
        self.written = slot.next;
    }
}

/// The writer claimed a payload that the ring can't hold.
#[derive(Debug)]
pub struct Corrupt;

pub struct Reader {
    geometry: Geometry,
    read: Position,
}

impl Reader {
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, read: Position::default() }
    }

    /// The first word of the next record, once that is there.
    #[inline(always)]
    fn first_word(&self, memory: &impl Words) -> Option<u64> {
        // Acquire: pairs with `publish`.
        let first = memory.load(self.geometry.cell(self.read), Acquire);
        (first & 0xffff_0000 == self.geometry.stamp(self.read)).then_some(first)
    }

    #[inline(always)]
    pub fn is_empty(&self, memory: &impl Words) -> bool {
        self.first_word(memory).is_none()
    }

    #[inline(always)]
    pub fn peek(&self, memory: &impl Words) -> Result<Option<(Header, Slot)>, Corrupt> {
        let cell = self.geometry.cell(self.read);
        let Some(first) = self.first_word(memory) else { return Ok(None) };
        let header = Header::unpack([first, memory.load(cell + 8, Relaxed), memory.load(cell + 16, Relaxed)]);
        if header.len as usize > self.geometry.max_payload() {
            return Err(Corrupt);
        }
        Ok(Some((header, self.geometry.place(self.read, header.len as usize))))
    }

    #[inline(always)]
    pub fn pass(&mut self, slot: Slot) {
        self.read = slot.next;
    }

    /// Gives the writer the room of the records that were passed.
    #[inline(always)]
    pub fn release(&self, memory: &impl Words) {
        // Release: pairs with `reserve`.
        memory.store(self.geometry.start + 8, self.read.bytes as u64, Release);
        memory.store(self.geometry.start, self.read.cells as u64, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    impl Words for Vec<Cell<u64>> {
        fn load(&self, offset: usize, _: Ordering) -> u64 {
            self[offset / 8].get()
        }

        fn store(&self, offset: usize, value: u64, _: Ordering) {
            self[offset / 8].set(value);
        }
    }

    #[test]
    fn an_old_payload_is_never_taken_for_a_record() {
        let ring = Geometry { start: 0, cells: 4, bytes: 256 };
        let (memory, mut writer, mut reader) =
            (vec![Cell::new(0); ring.end() / 8], Writer::new(ring), Reader::new(ring));
        for (number, len) in (0..200).zip([INLINE, INLINE, 8, 0, 16, 8, 128].into_iter().cycle()) {
            let (slot, header) = (
                writer.reserve(&memory, len).unwrap(),
                Header { kind: 1, len: len as u32, words: [number, 0] },
            );
            (0..len / 8)
                .for_each(|word| memory.store(slot.payload + 8 * word, (1 + number % 2) << 16, Relaxed));
            writer.publish(&memory, slot, header);
            let (got, slot) = reader.peek(&memory).unwrap().unwrap();
            assert_eq!(got, header);
            reader.pass(slot);
            reader.release(&memory);
            assert!(reader.peek(&memory).unwrap().is_none());
        }
    }

    #[test]
    fn claiming_spares_every_unread_record() {
        let ring = Geometry { start: 0, cells: 64, bytes: 256 };
        let (memory, mut writer, mut reader) =
            (vec![Cell::new(0); ring.end() / 8], Writer::new(ring), Reader::new(ring));
        let (mut written, mut read) = (1.., 1..);
        // The ring is filled and drained by amounts that fall on every place in it.
        for round in 0..500 {
            for len in [8, 8, INLINE, 0, 8].into_iter().cycle().take(round % 71) {
                let Some(slot) = writer.reserve(&memory, len) else { break };
                writer.publish(
                    &memory,
                    slot,
                    Header { kind: 1, len: len as u32, words: [written.next().unwrap(); 2] },
                );
                writer.claim_ahead(&memory);
            }
            for _ in 0..round % 67 {
                let Some((header, slot)) = reader.peek(&memory).unwrap() else { break };
                assert_eq!(header.words, [read.next().unwrap(); 2]);
                reader.pass(slot);
            }
            reader.release(&memory);
        }
        assert!(read.start > 5000 && writer.claimed > 5000);
    }
}
