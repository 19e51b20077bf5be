//! One pass over a block of a large text, on several threads: where its known words are, and how many lines it has.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use memchr::{memchr_iter, memchr2, memrchr2};

use crate::rules::Prefilter;

/// What one thread takes at a time. It stays in the cache from the search to the count.
const SHARE: usize = 64 << 10;
/// More than this would only wait for the one that reads.
const MOST_THREADS: usize = 4;
/// How far to look for the end of a line.
pub const LINE_REACH: usize = 2 << 10;

/// A line's place in the block, and its shape.
type KnownLine = (Range<usize>, u64);

pub struct Survey<'a> {
    block: &'a [u8],
    shares: Vec<Share>,
}

struct Share {
    span: Range<usize>,
    lines: u64,
    known: Vec<KnownLine>,
}

impl<'a> Survey<'a> {
    /// Surveys `block[..end]`, and only counts if there is no prefilter.
    ///
    /// The calling thread runs `meanwhile` and then joins in. A thread beyond the number of cores would be put to
    /// sleep with a share in hand, and all would wait for it.
    pub fn of<T>(
        block: &'a [u8],
        end: usize,
        prefilter: Option<&Prefilter>,
        meanwhile: impl FnOnce() -> T,
    ) -> (Self, T) {
        let bounds: Vec<_> = (0..end).step_by(SHARE).map(|at| line_start(block, at)).chain([end]).collect();
        let slots: Vec<_> = bounds.windows(2).map(|pair| (pair[0]..pair[1], OnceLock::new())).collect();
        let taken = AtomicUsize::new(0);
        let work = || {
            while let Some((span, slot)) = slots.get(taken.fetch_add(1, Ordering::Relaxed)) {
                slot.get_or_init(|| Share {
                    known: prefilter
                        .map(|prefilter| search(prefilter, block, span.clone()))
                        .unwrap_or_default(),
                    lines: lines_in(&block[span.clone()]),
                    span: span.clone(),
                });
            }
        };
        let outcome = rayon::in_place_scope(|scope| {
            (1..rayon::current_num_threads().min(MOST_THREADS)).for_each(|_| scope.spawn(|_| work()));
            let outcome = meanwhile();
            work();
            outcome
        });
        (
            Self { block, shares: slots.into_iter().filter_map(|(_, slot)| slot.into_inner()).collect() },
            outcome,
        )
    }

    pub fn known_lines(&self) -> impl Iterator<Item = &KnownLine> {
        self.shares.iter().flat_map(|share| &share.known)
    }

    pub fn lines_before(&self, at: usize) -> u64 {
        let whole = &self.shares[..self.shares.partition_point(|share| share.span.end <= at)];
        let counted = whole.last().map_or(0, |share| share.span.end);
        whole.iter().map(|share| share.lines).sum::<u64>() + lines_in(&self.block[counted..at])
    }
}

fn search(prefilter: &Prefilter, block: &[u8], mut span: Range<usize>) -> Vec<KnownLine> {
    let mut lines = Vec::new();
    while let Some(found) =
        block.get(span.clone()).and_then(|rest| prefilter.find(rest)).map(|at| span.start + at)
    {
        let line = line_start(block, found)..line_end(block, found);
        span.start = line.end;
        lines.push((line.clone(), shape(&block[line])));
    }
    lines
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

pub fn line_start(block: &[u8], at: usize) -> usize {
    let from = at.saturating_sub(LINE_REACH);
    memrchr2(b'\n', b'\r', &block[from..at]).map_or(from, |found| from + found + 1)
}

pub fn line_end(block: &[u8], at: usize) -> usize {
    let (at, to) = (at.min(block.len()), block.len().min(at + LINE_REACH));
    let end = memchr2(b'\n', b'\r', &block[at..to]).map_or(to, |found| at + found + 1);
    end + usize::from(block[end.saturating_sub(1)..].starts_with(b"\r\n"))
}

fn lines_in(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
