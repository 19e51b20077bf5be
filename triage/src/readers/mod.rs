//! Readers turn inputs into evidence. They know formats, and no causes.

mod compression;
pub mod core;
pub mod inputs;
pub mod record;
pub mod text;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::ByteSlice;

use self::compression::Compression;
use crate::evidence::Evidence;
use crate::symbols::Search;

/// How much of an input decides its format.
const HEAD_BYTES: u64 = 4096;
const BUFFER_BYTES: usize = 64 << 10;

/// What the readers need besides their input.
pub struct Options {
    pub search: Search,
    pub text: text::Reader,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Stdin,
    File(PathBuf),
}

impl Input {
    /// What a report calls it.
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "stdin".to_owned(),
            Self::File(path) => path.display().to_string(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdin => None,
            Self::File(path) => Some(path),
        }
    }

    /// Its content, with any compression undone.
    fn open(&self) -> io::Result<Content> {
        let content = Content::of(match self {
            Self::Stdin => Box::new(io::stdin()),
            Self::File(path) => Box::new(File::open(path)?),
        })?;
        if let Some(compression) = Compression::of(&content.head) {
            return Content::of(compression.undo(content.into_reader()));
        }
        Ok(content)
    }
}

/// A stream whose start has been looked at.
struct Content {
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Content {
    fn of(mut rest: Box<dyn Read>) -> io::Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    fn into_reader(self) -> impl BufRead {
        BufReader::with_capacity(BUFFER_BYTES, Cursor::new(self.head).chain(self.rest))
    }

    fn format(&self) -> Format {
        const ET_CORE: [&[u8]; 2] = [&[4, 0], &[0, 4]];
        let head = self.head.as_slice();
        if head.starts_with(b"\x7fELF") {
            let is_core = head.get(16..18).is_some_and(|kind| ET_CORE.contains(&kind));
            return if is_core { Format::Core } else { Format::Program };
        }
        let text = head.to_str_lossy();
        let text = text.trim_start_matches('\u{feff}');
        if fabtrace_record::is_record(text) {
            Format::Records
        } else if text.trim().is_empty() && (head.len() as u64) < HEAD_BYTES {
            Format::Empty
        } else {
            Format::Text
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Empty,
    Records,
    Core,
    /// An ELF file that is no core.
    Program,
    Text,
}

/// Adds what `input` says to `evidence`. What was read before an error stays there.
pub fn read(input: &Input, options: &Options, evidence: &mut Evidence) -> Result<()> {
    let content = input.open()?;
    match content.format() {
        Format::Empty => bail!("it is empty"),
        Format::Program => bail!(
            "it is a program or library, which `fabtrace check` examines; with a core, give it as --exe"
        ),
        Format::Records => record::read(&input.name(), content.into_reader(), evidence),
        Format::Core => {
            core::read(&input.name(), input.path(), content.into_reader(), &options.search, evidence)
        }
        Format::Text => read_text(&input.name(), content.into_reader(), options, evidence),
    }
}

pub fn read_text(
    source: &str,
    input: impl BufRead,
    options: &Options,
    evidence: &mut Evidence,
) -> Result<()> {
    Ok(options.text.read(source, input, evidence)?)
}
