//! A line as its program wrote it.

use super::prefix::{self, Labels, Writer};
use crate::evidence::Quote;

const QUOTE_LIMIT: usize = 400;

#[derive(Clone, Debug)]
pub struct Line {
    /// Counted from 1, as in `Numbering`. Several lines share one if their writers interleaved.
    pub number: u64,
    /// Without markup and prefixes, but with the process's own tag.
    pub text: String,
    /// The prefix that was learned from the text, if any.
    pub margin: String,
    body_at: usize,
    /// The body in lower case, byte for byte.
    pub lower: String,
    pub writer: Writer,
    /// The number of the test that printed it, under `ctest -V`.
    pub test: Option<u32>,
    /// pytest has marked it as what a test raised.
    pub is_raised: bool,
    /// How many times a mail has quoted it.
    pub depth: usize,
    /// How many characters the line had in the file.
    pub width: usize,
}

impl Line {
    pub fn new(number: u64, text: &str, labels: Labels, width: usize) -> Self {
        let (mut writer, body) = prefix::tag(text.trim_start()).unwrap_or((Writer::default(), text));
        writer.rank = writer.rank.or(labels.rank);
        let (body_at, lower) = (text.len() - body.len(), body.trim().to_ascii_lowercase());
        Self {
            number,
            text: text.to_owned(),
            margin: String::new(),
            body_at,
            lower,
            writer,
            test: labels.test,
            is_raised: labels.is_raised,
            depth: labels.depth,
            width,
        }
    }

    /// The words after the process's tag.
    pub fn body(&self) -> &str {
        self.text[self.body_at..].trim()
    }

    /// Whether it has nothing but numbers, as most lines of a solver's output do.
    pub fn is_numbers(&self) -> bool {
        self.writer.pid.is_none()
            && self.lower.bytes().all(|byte| byte.is_ascii_digit() || b" \t.+-ed,".contains(&byte))
    }

    /// Whether it is a statement that would print something, as in quoted source code, a diff, a job script or its trace.
    pub fn is_code(&self) -> bool {
        const PRINTS: [&str; 15] = [
            "trap ",
            "return \"",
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
            if is_conditional {
                self.lower.contains(print)
            } else {
                self.lower.trim_start_matches(['+', ' ']).starts_with(print)
            }
        };
        let is_label = self.body().starts_with("case ")
            && self.lower.ends_with(':')
            && self.lower.split(' ').count() == 2;
        is_label || PRINTS.iter().any(prints) && self.lower.contains(['"', '\''])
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
        Self {
            text,
            margin: self.margin.clone(),
            lower,
            writer: self.writer.clone(),
            width: next.width,
            ..*self
        }
    }
}
