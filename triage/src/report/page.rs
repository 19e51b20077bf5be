//! Lays text out for a terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
pub const CODE: Style = AnsiColor::Cyan.on_default();

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub struct Page {
    pub text: String,
    pub width: Option<usize>,
}

impl Page {
    pub fn new(width: Option<usize>) -> Self {
        Self { text: String::new(), width }
    }

    /// A line that is never wrapped, as a command must not be.
    pub fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "{line}");
    }

    pub fn heading(&mut self, title: impl Display) {
        self.line(format_args!("\n{}", styled(BOLD, title)));
    }

    /// `text` after `lead`, with its further lines indented as far.
    pub fn hanging(&mut self, lead: &str, text: &str) {
        let Some(width) = self.width else { return self.line(format_args!("{lead}{text}")) };
        let indent = " ".repeat(display_width(lead));
        let options = textwrap::Options::new(width)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.line(textwrap::fill(text, options));
    }
}
