//! Finds thousands of anchors in raw text at gigabytes a second, with tables that are quick to fill.
//!
//! An automaton over this many texts takes milliseconds to build and visits every byte. This hashes five bytes
//! at every fourth position instead: wherever an anchor's window of eight lies, one sample falls wholly inside it.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::anchor::{Anchor, WINDOW, holds_letter};

const STRIDE: usize = 4;
const SAMPLE: usize = WINDOW - STRIDE + 1;
/// Drops the bit that tells upper case from lower.
const NO_CASE: u64 = 0xDFDF_DFDF_DFDF_DFDF;
const SAMPLE_MASK: u64 = NO_CASE >> (8 * (WINDOW - SAMPLE));
/// Samples tested before one branch is taken on them all.
const BATCH: usize = 8;
const BUCKET_BITS: u32 = 14;
const END: u32 = u32::MAX;

/// The build script fills the tables for the built-in rules, so that a run touches only the pages it looks up.
pub struct Prefilter {
    pub anchors: Cow<'static, [Anchor]>,
    /// For each bucket, one bit for each hash in it: those of the samples, and those of the whole windows.
    pub filter: Cow<'static, [u64]>,
    /// Chains of entries, by the hashes of their windows. Entry `n` is that of anchor `n`.
    pub heads: Cow<'static, [u32]>,
    pub entries: Cow<'static, [Entry]>,
    pub skips_numbers: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The anchor's whole window, to pass over it without reading it.
    pub window: u64,
    pub next: u32,
}

type Filter = [u64; 1 << BUCKET_BITS];

fn load(bytes: &[u8]) -> u64 {
    let mut word = [0; WINDOW];
    match bytes.first_chunk() {
        Some(whole) => word = *whole,
        None => word[..bytes.len()].copy_from_slice(bytes),
    }
    u64::from_le_bytes(word)
}

fn hash(word: u64) -> u32 {
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}

fn bucket(hash: u32) -> usize {
    (hash >> (u32::BITS - BUCKET_BITS)) as usize
}

/// Its lowest bit tells whether the sample or window may be an anchor's.
fn mark(filter: &Filter, word: u64) -> u64 {
    let hash = hash(word);
    filter[bucket(hash)] >> (hash % 64)
}

impl Prefilter {
    pub fn new(anchors: Vec<Anchor>) -> Self {
        let mut filter = vec![0; 1 << BUCKET_BITS];
        let mut heads = vec![END; 1 << BUCKET_BITS];
        let mut entries = Vec::with_capacity(anchors.len());
        for anchor in &anchors {
            let window = load(&anchor.text[usize::from(anchor.window)..]) & NO_CASE;
            let samples = (0..STRIDE).map(|offset| window >> (8 * offset) & SAMPLE_MASK);
            for hash in samples.chain([window]).map(hash) {
                filter[bucket(hash)] |= 1 << (hash % 64);
            }
            let next = std::mem::replace(&mut heads[bucket(hash(window))], entries.len() as u32);
            entries.push(Entry { window, next });
        }
        let skips_numbers =
            anchors.iter().all(|anchor| holds_letter(&anchor.text[usize::from(anchor.window)..][..WINDOW]));
        Self {
            anchors: anchors.into(),
            filter: filter.into(),
            heads: heads.into(),
            entries: entries.into(),
            skips_numbers,
        }
    }

    /// An offset inside the first anchor in `text`, whatever its case. A line without one matches no rule alone.
    ///
    /// Most of a large log is tables of numbers. It passes over those, unless an anchor could lie in one.
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        self.search(
            text,
            |at| self.skips_numbers && is_amid_numbers(text, at),
            |at, _| ControlFlow::Break(at),
        )
        .break_value()
    }

    pub(super) fn each<B>(
        &self,
        text: &[u8],
        found: impl FnMut(usize, &Anchor) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.search(text, |_| false, found)
    }

    fn search<B>(
        &self,
        text: &[u8],
        skips_batch: impl Fn(usize) -> bool,
        mut found: impl FnMut(usize, &Anchor) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        // With its length in its type, a look-up needs no check of bounds.
        let filter: &Filter = self.filter[..].try_into().expect("it has a word for each bucket");
        let mut at = 0;
        while let Some(batch) = text[at..].first_chunk::<{ (BATCH - 1) * STRIDE + WINDOW }>() {
            if skips_batch(at) {
                at += BATCH * STRIDE;
                continue;
            }
            let marks: [u64; BATCH] =
                std::array::from_fn(|n| mark(filter, load(&batch[n * STRIDE..]) & SAMPLE_MASK));
            if marks.iter().fold(0, |any, mark| any | mark) & 1 != 0 {
                let mut passed = marks.iter().rev().fold(0, |bits, mark| bits << 1 | mark & 1);
                while passed != 0 {
                    self.confirm(filter, text, at + passed.trailing_zeros() as usize * STRIDE, &mut found)?;
                    passed &= passed - 1;
                }
            }
            at += BATCH * STRIDE;
        }
        (at..text.len()).step_by(STRIDE).try_for_each(|at| self.confirm(filter, text, at, &mut found))
    }

    fn confirm<B>(
        &self,
        filter: &Filter,
        text: &[u8],
        at: usize,
        found: &mut impl FnMut(usize, &Anchor) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        // Hundreds of anchors share a sample such as "initi", and few a whole window.
        for start in at.saturating_sub(STRIDE - 1)..=at {
            let Some(&bytes) = text[start..].first_chunk() else { break };
            let window = u64::from_le_bytes(bytes) & NO_CASE;
            if mark(filter, window) & 1 == 0 {
                continue;
            }
            let mut number = self.heads[bucket(hash(window))] as usize;
            while let Some(entry) = self.entries.get(number) {
                if entry.window == window && surrounds(&self.anchors[number], text, start) {
                    found(at, &self.anchors[number])?;
                }
                number = entry.next as usize;
            }
        }
        ControlFlow::Continue(())
    }
}

/// Whether no window that the batch at `at` samples holds a letter, other than an exponent's.
fn is_amid_numbers(text: &[u8], at: usize) -> bool {
    let around = at
        .checked_sub(WINDOW)
        .and_then(|start| text[start..].first_chunk::<{ BATCH * STRIDE + 2 * WINDOW }>());
    around.is_some_and(|bytes| !holds_letter(bytes))
}

/// Whether the rest of the anchor lies around its window.
fn surrounds(anchor: &Anchor, text: &[u8], window: usize) -> bool {
    let (before, from_window) = anchor.text().split_at(usize::from(anchor.window));
    continues(from_window[WINDOW..].iter(), text[window + WINDOW..].iter())
        && continues(before.iter().rev(), text[..window].iter().rev())
}

/// Whether raw text goes on as an anchor does. Where a wrap, padding or an escape interrupts it, it may.
fn continues<'a>(wanted: impl Iterator<Item = &'a u8>, mut text: impl Iterator<Item = &'a u8>) -> bool {
    let mut previous = 0;
    for &want in wanted {
        let Some(&byte) = text.next() else { return false };
        if byte.to_ascii_lowercase() != want {
            return byte.is_ascii_control()
                || matches!(byte, b'\\' | b'&')
                || previous == b' ' && byte == b' ';
        }
        previous = byte;
    }
    true
}
