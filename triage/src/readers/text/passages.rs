//! Streams an input of any size, and picks the passages that are worth reading.
//!
//! A small input is one passage. Of a large one they are the start, the end, and the surroundings of each line
//! that holds a known word.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use memmap2::MmapMut;

use super::survey::{LINE_REACH, Survey, line_end, line_start};
use crate::rules::Prefilter;

const KIB: usize = 1024;
/// An input up to this size is read whole.
const BLOCK: usize = 1024 * KIB;
const HEAD: usize = 64 * KIB;
const TAIL: usize = 64 * KIB;
const BEFORE: usize = KIB / 2;
/// Enough for a help text or a backtrace.
const AFTER: usize = 8 * KIB;
/// The most that one block hands on to the next.
const CARRY: usize = TAIL + LINE_REACH;
/// Of lines that differ only in their numbers, so many are read with their surroundings, and so many at all.
const REPEATS_IN_CONTEXT: u32 = 8;
pub const REPEATS: u32 = 1024;
/// The most that is read between the start and the end.
pub const BUDGET: usize = 16 * 1024 * KIB;

/// What was passed over, though it held known words.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    pub repeats: u64,
    /// The line at which the budget ran out.
    pub from_line: Option<u64>,
}

/// Calls `read` with the number of each passage's first line, and its bytes.
pub fn each<'a>(
    mut input: impl Read,
    prefilter: impl FnOnce() -> &'a Prefilter,
    mut read: impl FnMut(u64, &[u8]),
) -> io::Result<Skipped> {
    let mut start = Vec::new();
    input.by_ref().take(BLOCK as u64 + 1).read_to_end(&mut start)?;
    if start.len() <= BLOCK {
        read(1, &start);
        return Ok(Skipped::default());
    }
    // Fewer, larger blocks wake the threads less often. A `Vec` this large starts 16 bytes into a page, and some of
    // AMD's processors copy from the page cache to such a place at a quarter of the speed.
    let (mut buffer, mut next) = (MmapMut::map_anon(4 * BLOCK)?, MmapMut::map_anon(4 * BLOCK)?);
    let mut held = 0..fill(&mut start.as_slice().chain(&mut input), &mut buffer)?;
    let (prefilter, mut picker) = (prefilter(), Picker::default());
    let mut line = 1;
    let mut wanted = Vec::new();
    add(&mut wanted, 0..line_end(&buffer, HEAD));
    loop {
        let (block, is_last) = (&buffer[held.clone()], held.end < buffer.len());
        let tail = line_start(block, block.len().saturating_sub(TAIL));
        let prefilter = Some(prefilter).filter(|_| picker.spent <= BUDGET);
        let fetch = || if is_last { Ok(0) } else { fill(&mut input, &mut next[CARRY..]) };
        let (survey, fetched) = Survey::of(block, tail, prefilter, fetch);
        let fetched = fetched?;
        picker.pick(block, &survey, &mut wanted);
        if is_last {
            add(&mut wanted, tail..block.len());
        }
        let mut done = tail;
        for passage in wanted.drain(..) {
            done = done.max(passage.end);
            read(line + survey.lines_before(passage.start), &block[passage]);
        }
        if is_last {
            return Ok(picker.skipped);
        }
        // The tail waits for the next block, since it may turn out to be the input's end.
        line += survey.lines_before(done);
        if picker.spent > BUDGET {
            picker.skipped.from_line.get_or_insert(line);
        }
        held = CARRY - block[done..].len()..CARRY + fetched;
        next[held.start..CARRY].copy_from_slice(&block[done..]);
        std::mem::swap(&mut buffer, &mut next);
    }
}

#[derive(Default)]
struct Picker {
    seen: HashMap<u64, u32>,
    spent: usize,
    skipped: Skipped,
}

impl Picker {
    /// Adds the passages around the block's known words.
    fn pick(&mut self, block: &[u8], survey: &Survey, wanted: &mut Vec<Range<usize>>) {
        for (line, shape) in survey.known_lines().cloned() {
            let count = self.seen.entry(shape).or_default();
            *count = count.saturating_add(1);
            if *count <= REPEATS_IN_CONTEXT {
                let start = line_start(block, line.start.saturating_sub(BEFORE));
                self.spent += add(wanted, start..line_end(block, line.end + AFTER));
            } else if *count <= REPEATS {
                self.spent += add(wanted, line);
            } else {
                self.skipped.repeats += 1;
            }
        }
    }
}

/// Returns how many bytes are newly wanted.
fn add(wanted: &mut Vec<Range<usize>>, mut passage: Range<usize>) -> usize {
    let mut known = 0;
    while let Some(last) = wanted.pop_if(|last| last.end >= passage.start) {
        known += last.len();
        passage = last.start.min(passage.start)..last.end.max(passage.end);
    }
    let added = passage.len() - known;
    wanted.push(passage);
    added
}

/// Stops short only at the end of the input.
fn fill(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}

/// Ends at the first error and keeps it for later, so that a damaged archive still gives what came before.
pub struct UntilError<R> {
    input: R,
    error: Option<io::Error>,
}

impl<R> UntilError<R> {
    pub fn new(input: R) -> Self {
        Self { input, error: None }
    }

    pub fn finish(self) -> io::Result<()> {
        self.error.map_or(Ok(()), Err)
    }
}

impl<R: Read> Read for UntilError<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.error.is_none() {
            match self.input.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.error = Some(error),
                count => return count,
            }
        }
        Ok(0)
    }
}
