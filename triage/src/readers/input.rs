//! A file or stream to read, and what its first bytes say that it is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anstream::adapter::strip_str;
use bstr::ByteSlice;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use tempfile::NamedTempFile;

use super::compression::{Bounded, Compression};

/// How much of an input decides its format.
const HEAD_BYTES: u64 = 4096;
/// Of a compressed text. A core has a limit of its own.
const UNPACKED_GIBIBYTES: u64 = 32;
const BUFFER_BYTES: usize = 64 << 10;
/// How much of a line is shown as context, or searched for names.
const LINE_BYTES: u64 = 4096;

#[derive(Debug)]
pub enum Input {
    Stdin,
    File(PathBuf),
    /// A pipe's content, under the pipe's name.
    Copy(String, NamedTempFile),
}

impl Input {
    /// What a report calls it.
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "stdin".to_owned(),
            Self::File(path) => path.display().to_string(),
            Self::Copy(name, _) => name.clone(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdin => None,
            Self::File(path) => Some(path),
            Self::Copy(_, file) => Some(file.path()),
        }
    }

    /// Makes it fit to be read twice.
    pub fn keep(&mut self) -> io::Result<()> {
        if !self.path().is_some_and(Path::is_file) {
            let (mut bytes, mut copy) = (self.bytes()?, NamedTempFile::new()?);
            io::copy(&mut bytes, &mut copy)?;
            *self = Self::Copy(self.name(), copy);
        }
        Ok(())
    }

    /// The lines of a text without their colours, as far as it can be read. A record or core has none.
    pub fn log_lines(&self) -> impl Iterator<Item = String> + use<> {
        let content =
            self.open(&ProgressBar::hidden()).ok().filter(|content| content.format() == Format::Text);
        let mut text = content.map(Content::into_text);
        std::iter::from_fn(move || {
            let (text, mut line) = (text.as_mut()?, Vec::new());
            text.take(LINE_BYTES).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
            let is_cut = !line.ends_with(b"\n") && text.skip_until(b'\n').ok()? > 1;
            Some(format!("{}{}", strip_str(&line.trim_end().to_str_lossy()), if is_cut { "…" } else { "" }))
        })
    }

    fn bytes(&self) -> io::Result<Box<dyn Read>> {
        Ok(match self.path() {
            None => Box::new(io::stdin()),
            Some(path) => Box::new(File::open(path)?),
        })
    }

    /// Its content, with any compression undone.
    pub(super) fn open(&self, progress: &ProgressBar) -> io::Result<Content> {
        let content = Content::of(Box::new(progress.wrap_read(self.bytes()?)))?;
        let Some(compression) = Compression::of(&content.head) else { return Ok(content) };
        let mut content = Content::of(compression.undo(content.into_reader()))?;
        if content.format() != Format::Core {
            content.rest = Box::new(Bounded::new(content.rest, UNPACKED_GIBIBYTES));
        }
        Ok(content)
    }
}

/// A stream whose start has been looked at.
pub(super) struct Content {
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Content {
    fn of(mut rest: Box<dyn Read>) -> io::Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    pub fn into_reader(self) -> impl BufRead {
        BufReader::with_capacity(BUFFER_BYTES, Cursor::new(self.head).chain(self.rest))
    }

    /// As UTF-8, without a byte-order mark.
    pub fn into_text(self) -> impl BufRead {
        BufReader::with_capacity(BUFFER_BYTES, decoded(self.into_reader()))
    }

    /// The start of its text, past any white space.
    pub fn opening(&self) -> String {
        let mut text = Vec::new();
        // Reading from memory can't fail.
        let _ = decoded(self.head.as_slice()).read_to_end(&mut text);
        text.trim_start().to_str_lossy().into_owned()
    }

    pub fn format(&self) -> Format {
        const ET_CORE: [&[u8]; 2] = [&[4, 0], &[0, 4]];
        let head = self.head.as_slice();
        if head.starts_with(b"\x7fELF") {
            let is_core = head.get(16..18).is_some_and(|kind| ET_CORE.contains(&kind));
            return if is_core { Format::Core } else { Format::Program };
        }
        let text = self.opening();
        if fabtrace_record::is_record(&text) {
            Format::Records
        } else if text.is_empty() && (head.len() as u64) < HEAD_BYTES {
            Format::Empty
        } else {
            Format::Text
        }
    }
}

pub(super) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Empty,
    Records,
    Core,
    /// An ELF file that is no core.
    Program,
    Text,
}
