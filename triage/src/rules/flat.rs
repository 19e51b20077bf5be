//! Text as patterns see it: one byte between words, whatever the spacing and wrapping were.

use std::ops::{Range, RangeInclusive};

/// Mail and help texts wrap within these columns.
const WRAP_COLUMNS: RangeInclusive<usize> = 62..=80;

pub struct Flat {
    /// The words, with one space between them.
    pub spaced: String,
    /// The same in lower case, with `\r` where a line was probably wrapped and `\n` where one ended.
    pub folded: Vec<u8>,
    /// The offset and number of each line that is not blank.
    lines: Vec<(usize, usize)>,
}

impl Flat {
    pub fn new<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut flat = Self { spaced: String::new(), folded: Vec::new(), lines: Vec::new() };
        let mut wraps = Vec::new();
        let mut previous = "";
        for (number, line) in lines.into_iter().enumerate() {
            let line = line.trim_end();
            if !line.is_empty() {
                wraps.push(is_wrap(previous, line));
                flat.lines.push((flat.spaced.len(), number));
                for word in line.split_whitespace() {
                    flat.spaced.push_str(word);
                    flat.spaced.push(' ');
                }
            }
            previous = line;
        }
        flat.spaced.pop();
        flat.folded = flat.spaced.as_bytes().to_ascii_lowercase();
        for (&(start, _), wrap) in flat.lines.iter().zip(wraps).skip(1) {
            flat.folded[start - 1] = if wrap { b'\r' } else { b'\n' };
        }
        flat
    }

    fn index_at(&self, offset: usize) -> usize {
        self.lines.partition_point(|&(start, _)| start <= offset).saturating_sub(1)
    }

    /// The numbers of the lines that a span touches.
    pub fn line_numbers(&self, span: &Range<usize>) -> Range<usize> {
        let number_at = |offset| self.lines[self.index_at(offset)].1;
        number_at(span.start)..number_at(span.end.saturating_sub(1).max(span.start)) + 1
    }

    /// A span widened to the ends of its lines and of the lines wrapped from them, by `most` bytes at most.
    pub fn whole_lines(&self, span: Range<usize>, most: usize) -> Range<usize> {
        let span = span.start..span.end.min(self.folded.len());
        let (low, high) = (span.start.saturating_sub(most), self.folded.len().min(span.end + most));
        let start = memchr::memrchr(b'\n', &self.folded[low..span.start]).map_or(low, |at| low + at + 1);
        let end = memchr::memchr(b'\n', &self.folded[span.end..high]).map_or(high, |at| span.end + at);
        start..end
    }
}

/// A line was wrapped if the next word would not have fitted, and that word does not open a new message.
fn is_wrap(line: &str, next: &str) -> bool {
    let word = next.split(' ').next().unwrap_or_default();
    let is_narrow = |line: &str| line.len() <= *WRAP_COLUMNS.end() || !line.contains(' ');
    !line.is_empty()
        && is_narrow(line)
        && is_narrow(next)
        && line.len() + word.len() >= *WRAP_COLUMNS.start()
        && !word.is_empty()
        && !word.starts_with(['[', '=', '#'])
        && !word.starts_with("---")
        && !(word.ends_with(':') && next[word.len()..].starts_with(" error"))
        && line.split(' ').next() != Some(word)
}
