//! From the bytes of a passage to lines as their programs wrote them.

use bstr::ByteSlice;

use super::markup;
use super::prefix::{self, Writer};
use crate::evidence::Quote;

/// A longer line is read in pieces.
const PIECE: usize = 8 * 1024;
const BREAK_LIMIT: usize = 1 << 19;
const QUOTE_LIMIT: usize = 400;

#[derive(Clone, Debug)]
pub struct Line {
    /// Counted from 1, as in `Evidence::line_breaks`. Several lines share one if their writers interleaved.
    pub number: u64,
    /// Without markup and prefixes, but with the process's own tag.
    pub text: String,
    body_at: usize,
    /// The body in lower case, byte for byte.
    pub lower: String,
    pub writer: Writer,
    /// How many characters the line had in the file.
    pub width: usize,
}

impl Line {
    /// The words after the process's tag.
    pub fn body(&self) -> &str {
        self.text[self.body_at..].trim()
    }

    /// Whether it has nothing but numbers, as most lines of a solver's output do.
    pub fn is_numbers(&self) -> bool {
        self.writer.pid.is_none()
            && self.lower.bytes().all(|byte| byte.is_ascii_digit() || b" \t.+-ed,".contains(&byte))
    }

    /// Whether it is a statement that would print something, as in quoted source code or a job script.
    pub fn is_code(&self) -> bool {
        const PRINTS: [&str; 13] = [
            "printf(",
            "fprintf(",
            "perror(",
            "puts(",
            "print(",
            "print *",
            "print*",
            "write(",
            "write (",
            "echo ",
            "std::cout",
            "std::cerr",
            "throw ",
        ];
        let is_conditional = self.lower.starts_with("if (") || self.lower.starts_with("if(");
        let prints = |print: &&str| {
            if is_conditional { self.lower.contains(print) } else { self.lower.starts_with(print) }
        };
        PRINTS.iter().any(prints) && self.lower.contains(['"', '\''])
    }

    pub fn quote(&self, source: &str) -> Quote {
        let text = self.text.trim();
        let kept = &text[..text.floor_char_boundary(QUOTE_LIMIT)];
        let text = if kept.len() < text.len() { format!("{kept} [...]") } else { kept.to_owned() };
        Quote { source: source.to_owned(), line: Some(self.number), text }
    }

    /// The line that results if `next` is the rest of this one.
    pub fn joined(&self, glue: &str, next: &Self) -> Self {
        let text = [self.text.trim_end(), glue, next.body()].concat();
        let lower = text[self.body_at..].trim().to_ascii_lowercase();
        Self { text, lower, writer: self.writer.clone(), width: next.width, ..*self }
    }
}

#[derive(Default)]
pub struct Splitter {
    is_under_ctest: bool,
    /// Whether a test has failed in the Test Anything Protocol, which quotes its output as a script's comments look.
    is_under_tap: bool,
    /// The numbers of the lines that began within a line of the file.
    pub breaks: Vec<u64>,
}

impl Splitter {
    pub fn lines(&mut self, first_number: u64, passage: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for (in_file, raw) in (first_number..).zip(passage.lines()) {
            // A progress bar redraws its line after `\r`, and some editors end every line so.
            let mut pieces =
                raw.split_str("\r").flat_map(unescaped_lines).flat_map(|part| part.chunks(PIECE));
            let first = pieces.next().unwrap_or_default();
            self.add(in_file + self.breaks.len() as u64, &first.to_str_lossy(), &mut lines);
            for piece in pieces {
                if self.breaks.len() < BREAK_LIMIT {
                    self.breaks.push(in_file + self.breaks.len() as u64 + 1);
                }
                self.add(in_file + self.breaks.len() as u64, &piece.to_str_lossy(), &mut lines);
            }
        }
        lines
    }

    fn add(&mut self, number: u64, raw: &str, lines: &mut Vec<Line>) {
        let plain = markup::plain(raw);
        self.is_under_ctest |=
            plain.contains(": Test command: ") || plain.contains(": Test timeout computed");
        let (mut rest, mut rank) = prefix::strip(&plain, self.is_under_ctest);
        self.is_under_tap |= rest.trim_start().starts_with("not ok ");
        let quoted = ["#\t", "#    "].iter().find_map(|mark| rest.trim_start().strip_prefix(mark));
        if let Some(quoted) = quoted.filter(|_| self.is_under_tap) {
            (rest, rank) = prefix::strip(quoted, false);
        }
        loop {
            let (text, following) = rest.split_at(interruption(rest).unwrap_or(rest.len()));
            let (mut writer, body) = prefix::tag(text.trim_start()).unwrap_or((Writer::default(), text));
            writer.rank = writer.rank.or(rank);
            let (body_at, lower) = (text.len() - body.len(), body.trim().to_ascii_lowercase());
            lines.push(Line {
                number,
                text: text.to_owned(),
                body_at,
                lower,
                writer,
                width: plain.chars().count(),
            });
            if following.is_empty() {
                return;
            }
            (rest, rank) = prefix::strip(following, false);
        }
    }
}

/// Python's bytes and JSON's strings hold a child's whole output on one line, with `\n` for its line ends.
fn unescaped_lines(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    const LINE_END: &str = r"\n";
    const OPENINGS: [&str; 6] = ["=b'", " b'", "=b\"", " b\"", "\": \"", "\":\""];
    let is_output = line.find_iter(LINE_END).nth(1).is_some()
        && OPENINGS.iter().any(|opening| line.contains_str(opening));
    line.splitn_str(if is_output { usize::MAX } else { 1 }, LINE_END)
}

/// Where another process broke into the line.
fn interruption(text: &str) -> Option<usize> {
    let start = text.len() - text.trim_start().len();
    text.match_indices('[').map(|(at, _)| at).filter(|at| *at > start).find(|&at| {
        let is_crash_report = |(_, body): (Writer, &str)| {
            [" ***", " [ ", " [1", " [2", " Signal", " Failing", " Caught"]
                .iter()
                .any(|start| body.starts_with(start))
        };
        let label = text[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let follows_bracket = text[..at].trim_end().ends_with(']') && text.trim_start().starts_with('[');
        label.starts_with("]<std")
            || prefix::tag(&text[at..]).is_some_and(|tag| follows_bracket || is_crash_report(tag))
    })
}
