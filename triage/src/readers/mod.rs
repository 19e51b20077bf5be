//! Readers turn inputs into evidence. They know formats, and no causes.

mod compression;
pub mod core;
mod input;
pub mod inputs;
pub mod record;
pub mod text;

use std::io::BufRead;

use anyhow::{Result, bail};
use indicatif::ProgressBar;

use self::input::Format;
pub use self::input::Input;
use crate::evidence::Evidence;
use crate::symbols::Search;

/// What the readers need besides their input.
pub struct Options {
    pub search: Search,
    pub text: text::Reader,
    /// Counts the bytes read.
    pub progress: ProgressBar,
}

impl Options {
    /// With the built-in rules, and binaries where the inputs say that they are.
    pub fn new(progress: ProgressBar) -> Self {
        Self { search: Search::from_environment(), text: text::Reader::default(), progress }
    }
}

/// Adds what `input` says to `evidence`. What was read before an error stays there.
pub fn read(input: &Input, options: &Options, evidence: &mut Evidence) -> Result<()> {
    let content = input.open(&options.progress)?;
    match content.format() {
        Format::Empty => bail!("it is empty"),
        Format::Program => bail!(
            "it is a program or library, which `fabtrace check` examines; with a core, give it as --exe"
        ),
        Format::Records => record::read(&input.name(), content.into_text(), evidence),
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
