//! Streams an input of any size, and picks the passages that are worth reading.
//!
//! A small input is one passage. Of a large one they are the start, the end, and the surroundings of each line
//! that holds a known word.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr_iter, memchr2, memrchr2};
use rayon::prelude::*;

use crate::rules::Prefilter;

const KIB: usize = 1024;
/// An input up to this size is read whole.
const BLOCK: usize = 1024 * KIB;
/// What one thread searches at a time.
const SHARE: usize = 64 * KIB;
const HEAD: usize = 64 * KIB;
const TAIL: usize = 64 * KIB;
const BEFORE: usize = KIB / 2;
/// Enough for a help text or a backtrace.
const AFTER: usize = 8 * KIB;
/// How far to look for the end of a line.
const LINE_REACH: usize = 2 * KIB;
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
    let mut buffer = Vec::new();
    input.by_ref().take(BLOCK as u64 + 1).read_to_end(&mut buffer)?;
    if buffer.len() <= BLOCK {
        read(1, &buffer);
        return Ok(Skipped::default());
    }
    // Fewer, larger blocks wake the threads less often.
    let first = buffer.len();
    buffer.resize(4 * BLOCK, 0);
    let mut held = 0..first + fill(&mut input, &mut buffer[first..])?;
    let mut next = vec![0; buffer.len()];
    let mut picker =
        Picker { prefilter: prefilter(), seen: HashMap::new(), spent: 0, skipped: Skipped::default() };
    let mut line = 1;
    let mut wanted = Vec::new();
    add(&mut wanted, 0..line_end(&buffer, HEAD));
    loop {
        let (block, is_last) = (&buffer[held.clone()], held.end < buffer.len());
        let tail = line_start(block, block.len().saturating_sub(TAIL));
        // The next block is read while this one is searched.
        let fetched = rayon::in_place_scope(|scope| {
            scope.spawn(|_| picker.pick(block, tail, &mut wanted));
            if is_last { Ok(0) } else { fill(&mut input, &mut next[CARRY..]) }
        })?;
        if is_last {
            add(&mut wanted, tail..block.len());
        }
        let mut counted = 0;
        for passage in wanted.drain(..) {
            line += lines_in(&block[counted..passage.start]);
            read(line, &block[passage.clone()]);
            line += lines_in(&block[passage.clone()]);
            counted = passage.end;
        }
        if is_last {
            return Ok(picker.skipped);
        }
        if picker.spent > BUDGET {
            picker.skipped.from_line.get_or_insert(line);
        }
        // The tail waits for the next block, since it may turn out to be the input's end.
        let done = tail.max(counted);
        line += lines_in(&block[counted..done]);
        held = CARRY - block[done..].len()..CARRY + fetched;
        next[held.start..CARRY].copy_from_slice(&block[done..]);
        std::mem::swap(&mut buffer, &mut next);
    }
}

struct Picker<'a> {
    prefilter: &'a Prefilter,
    seen: HashMap<u64, u32>,
    spent: usize,
    skipped: Skipped,
}

impl Picker<'_> {
    /// Adds the passages around the known words in `block[..end]`.
    fn pick(&mut self, block: &[u8], end: usize, wanted: &mut Vec<Range<usize>>) {
        if self.spent > BUDGET {
            return;
        }
        let bounds: Vec<_> = (0..end).step_by(SHARE).map(|at| line_start(block, at)).chain([end]).collect();
        let shares: Vec<_> = bounds
            .par_windows(2)
            .map(|share| known_lines(self.prefilter, block, share[0]..share[1]))
            .collect();
        for (line, shape) in shares.into_iter().flatten() {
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

/// The lines within `share` that hold a known word, each with its shape.
fn known_lines(prefilter: &Prefilter, block: &[u8], mut share: Range<usize>) -> Vec<(Range<usize>, u64)> {
    let mut lines = Vec::new();
    while let Some(found) =
        block.get(share.clone()).and_then(|rest| prefilter.find(rest)).map(|at| share.start + at)
    {
        let line = line_start(block, found)..line_end(block, found);
        share.start = line.end;
        lines.push((line.clone(), shape(&block[line])));
    }
    lines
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

/// A hash that ignores numbers, but for a short one at the end, which may be an errno or a signal.
fn shape(line: &[u8]) -> u64 {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(FNV_PRIME);
    let words =
        line.iter().fold(0, |hash, byte| if byte.is_ascii_hexdigit() { hash } else { step(hash, byte) });
    let last_word = line.trim_ascii_end().rsplit(|byte| *byte == b' ').next().unwrap_or_default();
    if last_word.len() <= 3 { last_word.iter().fold(words, step) } else { words }
}

fn line_start(block: &[u8], at: usize) -> usize {
    let from = at.saturating_sub(LINE_REACH);
    memrchr2(b'\n', b'\r', &block[from..at]).map_or(from, |found| from + found + 1)
}

fn line_end(block: &[u8], at: usize) -> usize {
    let (at, to) = (at.min(block.len()), block.len().min(at + LINE_REACH));
    let end = memchr2(b'\n', b'\r', &block[at..to]).map_or(to, |found| at + found + 1);
    end + usize::from(block[end.saturating_sub(1)..].starts_with(b"\r\n"))
}

fn lines_in(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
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
